"""What a name means, as phrases for an image-text model and as senses in the lexicon."""

from collections.abc import Sequence
from dataclasses import dataclass

from processing.ranking.lexicon import load_lexicon, plain

_ATTRIBUTES = frozenset(
    """black blue brown golden gray green grey orange pink purple red silver white yellow
    ceramic glass leather metal paper plastic stone wooden""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Concept:
    text: str
    word: str  # Its base form in the lexicon, or else the text.
    phrases: list[str]  # A picture that fits any of these is right.
    senses: list[int]
    main_senses: list[int]
    head: str | None  # The broader term that the name itself contains.
    is_familiar: bool  # The model surely knows it, so a picture that does not fit it is wrong.
    is_described: bool
    sense_phrase: str | None  # The name with the definition of its pinned sense.
    definition: str | None
    other_senses: list[str]  # Their definitions.
    exclusions: list[str]

    def all_phrases(self) -> list[str]:
        optional = filter(None, [self.head, self.sense_phrase, self.definition])
        return [self.text, *self.phrases, *optional, *self.other_senses, *self.exclusions]


def concept_of(
    name: str,
    description: str | None = None,
    exclusions: Sequence[str] = (),
    sense: str | None = None,
    definition: str | None = None,
    other_definitions: Sequence[str] = (),
) -> Concept:
    """`sense` is a pinned one, as WordNet names it."""
    lexicon, text = load_lexicon(), plain(name)
    word = lexicon.base_form(text)
    head = None if word in lexicon.vocabulary else lexicon.head(text)
    # The model knows colours and materials beside any familiar thing. "Spanish" it may not.
    is_plain_phrase = head in lexicon.vocabulary and text.split()[0] in _ATTRIBUTES
    senses, main_senses = lexicon.senses(word or ""), lexicon.main_senses(word or "")
    if sense:
        number = lexicon.sense_named(sense)
        senses = main_senses = [] if number is None else [number]
    sense_phrase = f"{text}, {definition}" if definition else None
    phrases = list(dict.fromkeys(filter(None, [text, word, sense_phrase])))
    if description:
        phrases = [f"{text}, {plain(description)}", plain(description)]
    has_familiar_sense = not set(main_senses).isdisjoint(lexicon.vocabulary.values())
    # "Toy" under "car" means a toy car as much as a toy.
    excluded = [plain(exclusion) for exclusion in exclusions]
    excluded += [f"{phrase} {text}" for phrase in excluded if (word or text) not in phrase]
    return Concept(
        text,
        word or text,
        phrases,
        senses,
        main_senses,
        head if head in lexicon.vocabulary else None,
        is_familiar=bool(description or sense or has_familiar_sense)
        or word in lexicon.vocabulary
        or is_plain_phrase,
        is_described=bool(description),
        sense_phrase=sense_phrase,
        definition=definition,
        other_senses=list(other_definitions),
        exclusions=excluded,
    )


def prompt_for(phrase: str) -> str:
    """The caption that stands for a phrase. It names no medium, so drawings fit it too."""
    return phrase if phrase.startswith(("a ", "an ", "the ")) else f"a {phrase}"
