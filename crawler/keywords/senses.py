"""Choose the sense of a name that means an everyday object."""

import math
import re
from functools import lru_cache

from cluster.errors import InputError
from crawler.keywords.wordnet import Nouns, Synset
from processing.text.words import stems

_KIND_SCORES = {
    "artifact": 0.0,
    "animal": 0.0,
    "food": 0.0,
    "plant": -0.7,
    "object": -1.0,
    "body": -1.0,
}
_CLEAR_MARGIN = 0.5  # Chosen on the tuning names of benchmarks/senses.py.
_SYNSET_NAME = re.compile(r".+\.n\.\d+")


def senses_of(wordnet: Nouns, name: str) -> list[Synset]:
    """The senses of the name as written, or else of its singular."""
    lemma = "_".join(name.lower().split())
    senses = wordnet.synsets(lemma, "n")
    exact = [sense for sense in senses if lemma in map(str.lower, sense.lemma_names())]
    return exact if any(map(is_thing, exact)) else list(senses)


def everyday_sense(wordnet: Nouns, name: str) -> Synset | None:
    """The name's most familiar sense that is a thing.

    None where WordNet lacks the name, or where people rarely mean a thing by it.
    """
    ranked = _ranked_things(wordnet, name)
    return ranked[0][1] if ranked else None


def is_clear_choice(wordnet: Nouns, name: str) -> bool:
    """Whether the everyday sense is well ahead of every other thing of that name.

    It is not for "tank", which is a vehicle about as often as a vessel.
    """
    scores = [score for score, _ in _ranked_things(wordnet, name)]
    return len(scores) < 2 or scores[0] - scores[1] >= _CLEAR_MARGIN


@lru_cache(maxsize=50_000)
def _ranked_things(wordnet: Nouns, name: str) -> list[tuple[float, Synset]]:
    """The name's senses that are things, with their scores, best first."""
    senses = senses_of(wordnet, name)
    things = [sense for sense in senses if is_thing(sense)]
    if not things:
        return []
    forms = {"_".join(name.lower().split())}
    forms |= set(wordnet._morphy(next(iter(forms)), "n"))

    def uses(sense: Synset) -> int:
        return sum(lemma.count() for lemma in sense.lemmas() if lemma.name().lower() in forms)

    def score(sense: Synset) -> float:
        # Familiar things are often mentioned, come in many kinds, and go by this name first.
        return (
            _KIND_SCORES[sense.lexname()]
            + math.log1p(uses(sense))
            + 0.5 * math.log1p(len(kinds_of(sense)))
            + 1.0 * (sense.lemma_names()[0].lower() in forms)
            - 0.6 * bool(sense.part_holonyms() and sense.lexname() != "food")
            - 0.1 * things.index(sense)
        )

    ranked = sorted(((score(sense), sense) for sense in things), key=lambda pair: -pair[0])
    if len(senses) > 1 and max(map(uses, senses)) >= 20 * (uses(ranked[0][1]) + 1):
        return []  # "man" is seldom a chess piece.
    return ranked


def pinned_sense(wordnet: Nouns, name: str, pin: str) -> Synset:
    """The sense given as WordNet names it (`crane.n.05`), or by words that describe it (`bird`)."""
    senses = senses_of(wordnet, name)
    if _SYNSET_NAME.fullmatch(pin.lower()):
        lemma, _, number = pin.lower().rpartition(".n.")
        matches = wordnet.synsets(lemma, "n")[int(number) - 1 : int(number)]
    else:
        wanted = set(stems(pin))
        matches = [sense for sense in senses if wanted and wanted <= description_of(sense, 20)]
    if not matches:
        choices = "".join(f"\n  {sense.name()}: {sense.definition()}" for sense in senses)
        raise InputError(
            f"{name!r} has no sense {pin!r}. WordNet has:{choices}"
            if senses
            else f"{name!r} has no sense {pin!r}: WordNet lacks it. Give its keywords instead."
        )
    usual = everyday_sense(wordnet, name)
    return usual if usual in matches else next(filter(is_thing, matches), matches[0])


def meant_sense(
    wordnet: Nouns, name: str, pin: str | None, description: str | None
) -> Synset | None:
    """The pinned sense, or the one that shares most words with the description, or the everyday.

    None if a description fits no sense, as it may then mean something that WordNet lacks.
    """
    if pin:
        return pinned_sense(wordnet, name, pin)
    usual = everyday_sense(wordnet, name)
    clues = set(stems(description or "")) - set(stems(name))
    if not clues:
        return usual
    things = filter(is_thing, senses_of(wordnet, name))
    overlaps = {sense: len(clues & description_of(sense, 20)) for sense in things}
    best = max(overlaps, key=lambda sense: (overlaps[sense], sense == usual), default=None)
    return best if best and overlaps[best] else None


def kinds_of(sense: Synset) -> list[Synset]:
    """Hyponyms down to three levels, in a fixed order."""
    found, level = set(), {sense}
    for _ in range(3):
        level = {kind for parent in level for kind in parent.hyponyms()}
        found |= level
    return sorted(found)


def description_of(sense: Synset, levels: int) -> set[str]:
    """The stems of a sense's definition, its names, and the names of its broader terms."""
    names, level = list(sense.lemma_names()), {sense}
    for _ in range(levels):
        level = {broader for narrower in level for broader in narrower.hypernyms()}
        names += [name for broader in level for name in broader.lemma_names()]
    return set(stems(" ".join([sense.definition(), *names])))


def is_thing(sense: Synset) -> bool:
    """Whether the sense is a class of things with a shape, and not an act or an individual."""
    return sense.lexname() in _KIND_SCORES and not sense.instance_hypernyms()
