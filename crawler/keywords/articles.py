"""The kinds of a thing that its Wikipedia article mentions."""

import itertools
import re
from collections import Counter
from typing import TypedDict

from processing.text.words import STOP_WORDS, stem, stems, words

# Words that come before a noun in prose without naming a kind of it.
_NOT_KINDS = frozenset(
    """basic called common different earliest early first good known large larger largest modern
    new often oldest several similar simple single small smaller standard term three traditional
    typical use used uses using various word""".split()  # noqa: SIM905
)


class Article(TypedDict):
    """What Wikipedia's article under a name says, cut down to what expansion needs."""

    opening: list[str]  # stems
    phrases: dict[str, int]  # "rocking chair": how often


def read_article(name: str, text: str) -> Article:
    """The opening of an article's text, and its compounds that end in the name."""
    name = re.sub(r" \([^()]*\)$", "", name)
    head = words(name)[-1] if words(name) else ""
    phrases: Counter[str] = Counter()
    for clause in re.split(r"[^\w' -]|'s\b", text.lower() if head else ""):
        tokens = clause.split()
        for before, word in itertools.pairwise(tokens):
            names_a_kind = len(before) > 2 and before not in STOP_WORDS and before not in _NOT_KINDS
            if names_a_kind and before.replace("-", "").isalpha() and stem(word) == stem(head):
                phrases[f"{before} {name.lower().split()[-1]}"] += 1
        phrases.update(re.findall(rf"\b(\w{{3,}}{head})s?\b", clause))  # As in "armchair".
    return Article(opening=stems(text[:400]), phrases=dict(phrases.most_common(40)))
