"""Which of several copies to keep."""

from collections.abc import Sequence

import numpy as np


def best_copy(contents: Sequence[float], pixels: Sequence[int], lengths: Sequence[int]) -> int:
    """The first of those with the most picture, the least frame, and no heavy compression."""
    content, area, length = (np.array(it, float) for it in (contents, pixels, lengths))
    is_best = content >= 0.9 * content.max()
    is_best &= area <= 1.12 * area[is_best].min()
    is_best &= length >= 0.6 * length[is_best].max()
    return int(is_best.argmax())
