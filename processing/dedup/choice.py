"""Which of several copies to keep."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ChoiceParameters:
    """Set by judgement: smaller differences than these are too slight to decide the choice."""

    min_content: float = 0.9  # Of the most picture that any copy has inside its frame.
    max_area: float = 1.12  # Of the least area, with the frame, among those.
    min_length: float = 0.6  # Of the longest file among those.


CHOICE = ChoiceParameters()


def best_copy(
    contents: Sequence[float],
    pixels: Sequence[int],
    lengths: Sequence[int],
    greys: Sequence[bool] | None = None,
) -> int:
    """The index of the first copy in colour with most picture, least frame and light compression.

    `contents` counts each copy's pixels inside any frame, `pixels` all, and `lengths` its bytes.
    """
    content, area, length = np.array([contents, pixels, lengths], float)
    is_best = np.ones(len(content), bool) if greys is None or all(greys) else ~np.array(greys)
    is_best &= content >= CHOICE.min_content * content[is_best].max()
    is_best &= area <= CHOICE.max_area * area[is_best].min()
    is_best &= length >= CHOICE.min_length * length[is_best].max()
    return int(is_best.argmax())
