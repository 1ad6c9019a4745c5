"""A work's title from the captions of its photos: keywords by tf-idf, then the whole phrase."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from processing.retrieval.naming.cleaning import Token, word_runs
from processing.text.words import STOP_WORDS

_MAX_WORDS = 9
_ARTICLES = {"the", "a", "an", "le", "la", "les", "el", "il", "der", "die", "das"}
_NUMBERS = {"one", "two", "three"}  # Stop words elsewhere, but they begin many titles.
_PLACING = {"at", "in", "near", "outside", "inside", "from", "to", "visiting"}
_SMALL = (STOP_WORDS - _NUMBERS) | _ARTICLES | _PLACING | {"de", "du", "del", "et"}
# What people say about any sculpture. A large collection shows this by itself, and a small cannot.
_ABOUT_ANY = frozenset(
    """art artist artwork bronze called close copy detail entitled exhibit exhibition famous
    gallery garden gardens granite image marble museum park photo photograph picture sculptor
    sculpture sculptures statue steel stone titled view work""".split()  # noqa: SIM905
)

Phrase = tuple[str, ...]


@dataclass(frozen=True)
class TitleParameters:
    """Chosen on the paper's example and on the training forms of `benchmarks/captions.py`."""

    prior_captions: int = 200  # Smooths the idf of a small collection,
    captions_per_use: int = 300  # in which any word is assumed to occur this seldom.
    generic_word: float = 0.15  # Times the idf of a word that is said of any sculpture.
    further_words: float = 0.25  # Times the idf of a phrase's second and third rarest words.
    support_power: float = 0.3  # Of the number of captions that hold the phrase.
    least_merit: float = 0.5
    continuation_share: float = 0.6  # Of a phrase's captions, in which a longer one must occur.
    article_share: float = 0.75
    single_case: float = 0.1  # Times the count of a spelling that is all in one case.
    # The rest multiply a phrase's weight, for what it holds and for where it stands.
    place_name: float = 0.35
    after_preposition: float = 0.3
    filler_word: float = 0.6
    lower_case_word: float = 0.6
    lower_case_run: float = 0.9
    beside_capital: float = 0.3
    near_capital: float = 0.5
    soft_edge: float = 0.8
    no_edge: float = 0.4


_TITLE = TitleParameters()


@dataclass(frozen=True)
class WordCounts:
    """In how many of a collection's captions each word occurs. Rare words may be left out."""

    captions: int
    counts: Mapping[str, int]

    @classmethod
    def of(cls, captions: Sequence[str]) -> "WordCounts":
        found = Counter(
            key
            for caption in captions
            for key in {t.key for run in word_runs(caption) for t in run}
        )
        return cls(len(captions), {key: n for key, n in found.most_common(20_000) if n > 1})

    def idf(self, key: str, own: int) -> float:
        """A word's inverse document frequency, without its `own` occurrences in the matches."""
        if key in _SMALL or key.isdigit():
            return 0
        others = max(self.counts.get(key, 0) - own, 0)
        rarity = math.log(
            (self.captions + _TITLE.prior_captions)
            / (others + 1 + self.captions / _TITLE.captions_per_use)
        )
        return rarity * (_TITLE.generic_word if key in _ABOUT_ANY else 1)


@dataclass
class _Uses:
    by_caption: dict[int, float] = field(default_factory=dict)
    spellings: Counter[str] = field(default_factory=Counter)


def keywords(captions: Sequence[str], creator: str | None, counts: WordCounts) -> list[str]:
    """The words of the captions, ranked by tf-idf."""
    found = _frequencies(word_runs(caption, creator) for caption in captions)
    ranked = sorted(found, key=lambda key: -found[key] * counts.idf(key, found[key]))
    return [key for key in ranked if counts.idf(key, found[key]) > 0]


def title_of(captions: Sequence[str], creator: str | None, counts: WordCounts) -> str | None:
    """The phrase that best carries the keywords. Each caption is all the text of one photo."""
    cleaned = [word_runs(caption, creator) for caption in captions]
    found, uses = _frequencies(cleaned), defaultdict[Phrase, _Uses](_Uses)
    for number, runs in enumerate(cleaned):
        for tokens, fit in (scored for run in runs for scored in _phrases(run)):
            use = uses[tuple(token.key for token in tokens)]
            use.by_caption[number] = max(use.by_caption.get(number, 0), fit)
            use.spellings[" ".join(token.text for token in tokens)] += 1

    placed = {key for runs in cleaned for run in runs for key in _place_words(run)}

    def merit(phrase: Phrase) -> float:
        rarities = sorted((counts.idf(key, found[key]) for key in set(phrase)), reverse=True)
        weight = rarities[0] + _TITLE.further_words * sum(rarities[1:3])
        # Words that most captions do without are comment, and not title.
        support = len(uses[phrase].by_caption)
        whole = min(support / found[key] for key in phrase if key not in _SMALL) ** 0.5
        weight *= _TITLE.place_name if phrase[0] in placed else 1
        return (
            weight * whole * sum(uses[phrase].by_caption.values()) * support**_TITLE.support_power
        )

    best = max(uses, key=merit, default=None)
    if best is None or merit(best) < _TITLE.least_merit:
        return None
    # What nearly always follows it belongs to it, as in "Bird in Space".
    least = max(2, _TITLE.continuation_share * len(uses[best].by_caption))
    longer = [
        phrase
        for phrase in uses
        if phrase[: len(best)] == best and len(uses[phrase].by_caption) >= least
    ]
    best = max(
        (phrase for phrase in longer if _may_continue(phrase[len(best) :])), key=len, default=best
    )
    title = _spelling(uses[best].spellings)
    articles = Counter(
        run[at].text
        for runs in cleaned
        for run in runs
        for at in range(len(run))
        if run[at].key in _ARTICLES
        and tuple(token.key for token in run[at + 1 : at + 1 + len(best)]) == best
    )
    # An article belongs to the title if it is usual, or is written with a capital.
    for article, count in Counter(word.title() for word in articles.elements()).most_common(1):
        if (count + articles[article]) / uses[best].spellings.total() > _TITLE.article_share:
            return f"{article} {title}"
    return title


def _may_continue(words: Phrase) -> bool:
    is_place = (_PLACING - {"in"}) & set(words) or "in" in words[1:] or words[:2] == ("in", "the")
    return not is_place and (not words or words[0] in _SMALL)


def _place_words(run: list[Token]) -> Iterator[str]:
    """The first word that is not small after each "at", "near" and the like."""
    for at, token in enumerate(run):
        if token.key in _PLACING - {"to", "in", "from"}:
            yield next((later.key for later in run[at + 1 :] if later.key not in _SMALL), "")


def _frequencies(cleaned: Iterable[list[list[Token]]]) -> Counter[str]:
    return Counter(
        key for runs in cleaned for key in dict.fromkeys(t.key for run in runs for t in run)
    )


def _phrases(run: list[Token]) -> Iterator[tuple[list[Token], float]]:
    """Each stretch that could be a title, and how much it looks like one where it stands."""

    def edge_weight(at: int, step: int) -> float:
        """How likely a phrase is to end before `at`, going in the direction of `step`."""
        while step < 0 <= at and run[at].key in _ARTICLES:
            at -= 1
        if not 0 <= at < len(run):
            return 1
        beyond = at
        while 0 <= beyond < len(run) and run[beyond].key in _SMALL - _PLACING:
            beyond += step
        goes_on = 0 <= beyond < len(run) and run[beyond].text[0].isupper()
        if goes_on and run[beyond].key not in _PLACING | _ABOUT_ANY:
            return _TITLE.beside_capital if beyond == at else _TITLE.near_capital
        return (
            _TITLE.soft_edge
            if run[at].key in _SMALL | _ABOUT_ANY or run[at - step].text[0].isupper()
            else _TITLE.no_edge
        )

    is_place = False
    for start, first in enumerate(run):
        is_place |= first.key in _PLACING
        for end in range(start + 1, min(start + _MAX_WORDS, len(run)) + 1):
            tokens = run[start:end]
            if first.key in _SMALL or tokens[-1].key in _SMALL:
                continue
            fit = (
                edge_weight(start - 1, -1)
                * edge_weight(end, 1)
                * (_TITLE.after_preposition if is_place else 1)
            )
            fit *= _TITLE.filler_word ** sum(token.key in _PLACING | _ABOUT_ANY for token in tokens)
            in_lower_case = sum(
                token.text.islower() and token.key not in _SMALL for token in tokens
            )
            fit *= (
                _TITLE.lower_case_run
                if all(token.text.islower() for token in run)
                else _TITLE.lower_case_word
            ) ** in_lower_case
            yield tokens, fit


def _spelling(spellings: Counter[str]) -> str:
    """The most frequent spelling, with mixed case preferred, or else in title case."""
    best = max(
        spellings,
        key=lambda text: (
            spellings[text] * (_TITLE.single_case if text.islower() or text.isupper() else 1)
        ),
    )
    if not (best.islower() or (best.isupper() and len(best) > 4)):
        return best
    return " ".join(
        word if word in _SMALL else word[0].upper() + word[1:] for word in best.lower().split()
    )
