"""Whether a Wikipedia article is about the sense of a name that is meant."""

import re

from crawler.keywords.senses import description_of, kinds_of, senses_of
from crawler.keywords.wordnet import Nouns, Synset
from processing.text.words import name_stems, stems

_QUALIFIER = re.compile(r" \(([^()]*)\)$")
_DEFINING_VERB = re.compile(r"\b(is|are|was|were)\b")


def opening_fits(wordnet: Nouns, name: str, sense: Synset, opening: list[str]) -> bool:
    """Whether an article's opening stems fit this sense no worse than another (simplified Lesk).

    The article "Glass" is about the material, so it does not fit the drinking vessel.
    """
    overlaps = _overlaps(wordnet, name, sense, opening)
    return overlaps[sense] >= max(overlaps.values())


def result_fits(wordnet: Nouns, name: str, sense: Synset, title: str, opening: str) -> bool:
    """Whether a search result is about the sense, one of its kinds, or a list of them."""
    qualifier = _QUALIFIER.search(title)
    subject = _QUALIFIER.sub("", title).removeprefix("List of ")
    if qualifier and not set(stems(qualifier[1])) & description_of(sense, 20):
        return False  # "Hammer (film)"
    known = set(senses_of(wordnet, subject))
    is_name = name_stems(subject) == name_stems(name)
    if known and not is_name and not known & {sense, *kinds_of(sense)}:
        return False  # "Water hammer"
    overlaps = _overlaps(wordnet, name, sense, stems(opening))
    # One shared word may be chance, unless the title is the bare name and so gives no other clue.
    if overlaps[sense] + (not is_name) < max(overlaps.values()):
        return False
    if is_name or title.startswith("List of "):
        return set(name_stems(name)) <= set(name_stems(subject))
    # A kind is defined in the sense's words, or as one of the name: "A maul is a hammer that".
    definition = set(name_stems(_DEFINING_VERB.split(opening, 1)[-1][:80]))
    is_defined_so = not opening or overlaps[sense] > 0 or set(name_stems(name)) <= definition
    if known:
        return len(known) == 1 or is_defined_so
    # Titles are in sentence case, so a capital on the last word marks a person or a work.
    *modifiers, head = subject.split() or [""]
    is_proper = bool(modifiers) and head[:1].isupper()
    return is_defined_so and not is_proper and name_stems(head)[-1:] == name_stems(name)[-1:]


def _overlaps(wordnet: Nouns, name: str, sense: Synset, opening: list[str]) -> dict[Synset, int]:
    evidence = set(opening) - set(name_stems(name))
    senses = (sense, *senses_of(wordnet, name))
    return {other: len(evidence & description_of(other, 3)) for other in senses}
