"""Which of several copies to keep."""

from collections.abc import Sequence

import cv2
import numpy as np

from processing.arrays import Pixels


def content_share(rgb: Pixels) -> float:
    """The share of the image that is left inside any frames and margins."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    size = grey.size
    for _ in range(2):
        corner = int(grey[0, 0])
        x, y, width, height = cv2.boundingRect(
            255 - cv2.inRange(grey, np.array(corner - 20), np.array(corner + 20))
        )
        if min(width, height) <= 4 or width * height == grey.size:
            break
        grey = grey[y + 2 : y + height - 2, x + 2 : x + width - 2]  # Past the frame's soft edge.
    return grey.size / size


def best_copy(contents: Sequence[float], pixels: Sequence[int], lengths: Sequence[int]) -> int:
    """The first of those with the most picture, the least frame, and no heavy compression."""
    content, area, length = (np.array(it, float) for it in (contents, pixels, lengths))
    is_best = content >= 0.9 * content.max()
    is_best &= area <= 1.12 * area[is_best].min()
    is_best &= length >= 0.6 * length[is_best].max()
    return int(is_best.argmax())
