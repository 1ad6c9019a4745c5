"""Grade captions that mention a name, and keep the best few of an endless stream of them.

A grade is a log odds in small whole steps. It adds the text model's evidence from the file name,
title and tags to that of how the caption speaks of the name.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from processing.arrays import Flags, Floats, Integers
from processing.compiling import compiled
from processing.ranking.text import Mentions, text_log_odds
from processing.text.phrases import Matches

OTHER_TEXTS = ("file_name", "title", "tags")
ABSENT, SILENT, MENTIONS = range(3)  # What one of those texts says of the name.
_GRADES, _STEP, _LOWEST = 256, 0.02, -3.0


@dataclass(frozen=True)
class CaptionParameters:
    """In log odds. Like the text model's, they are set from experience and not fitted."""

    other_words: float = -0.25  # For the logarithm of their number: a short caption is about it.
    modifier: float = -0.7
    aside: float = -0.5


CAPTIONS = CaptionParameters()


def wording_log_odds(matches: Matches) -> Floats:
    return (
        CAPTIONS.other_words * np.log(np.maximum(matches.lengths, 2))
        + CAPTIONS.modifier * matches.is_modifier
        + CAPTIONS.aside * matches.is_aside
    )


def grades_of(wording: Floats, others: Mapping[str, Integers | int]) -> Integers:
    """`others` has `ABSENT`, `SILENT` or `MENTIONS` for those `OTHER_TEXTS` that the list has."""
    text = _text_model()[tuple(others.get(feature, ABSENT) for feature in OTHER_TEXTS)]
    return np.clip((wording + text - _LOWEST) / _STEP, 0, _GRADES - 1).astype(np.int16)


@cache
def _text_model() -> Floats:
    """Its log odds for a caption that mentions the name, in each state of the `OTHER_TEXTS`."""
    mentions, texts = Mentions("name"), {ABSENT: None, SILENT: "other", MENTIONS: "name"}
    rows = (
        {"caption": "name", **dict(zip(OTHER_TEXTS, states, strict=True))}
        for states in product(texts.values(), repeat=len(OTHER_TEXTS))
    )
    return np.reshape([text_log_odds(row, mentions) for row in rows], [3] * len(OTHER_TEXTS))


class BestSoFar:
    """Tells which candidates are among their owner's `size` best as they arrive.

    Of equals, the earlier is the better. It holds only a histogram of each owner's grades.
    """

    def __init__(self, owners: int, size: int) -> None:
        self.least = np.zeros(owners, np.int16)  # The lowest grade that each owner still admits.
        self._counts = np.zeros((owners, _GRADES), np.int32)
        self._room = np.full(owners, size, np.int32)

    def admit(self, owners: Integers, grades: Integers) -> Flags:
        return _admit(owners, grades, self.least, self._counts, self._room)

    def may_hold(self, owners: Integers, grades: Integers) -> Flags:
        """For candidates that were admitted, false where enough better ones have come since."""
        return grades + 1 >= self.least[owners]


@compiled
def _admit(
    owners: Integers, grades: Integers, least: Integers, counts: Integers, room: Integers
) -> Flags:
    is_admitted = np.zeros(len(owners), np.bool_)
    for at, owner in enumerate(owners):
        if grades[at] >= least[owner]:
            is_admitted[at] = True
            counts[owner, grades[at]] += 1
            room[owner] -= 1
            while not room[owner]:
                room[owner] += counts[owner, least[owner]]
                least[owner] += 1
    return is_admitted
