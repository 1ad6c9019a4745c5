"""The nearest centre of each point, by matrix products."""

import numpy as np

from processing.arrays import Floats, Integers

_BLOCK_VALUES = 1 << 18


def nearest(points: Floats, centres: Floats) -> tuple[Integers, Floats]:
    """Each point's nearest centre, and its squared distance."""
    # Far from the origin, the products would lose the differences to rounding.
    origin = centres.mean(axis=0, dtype=np.float32)
    shifted = centres.astype(np.float32) - origin
    half_norms = np.einsum("ij,ij->i", shifted, shifted) / 2
    labels, distances = np.empty(len(points), np.int64), np.empty(len(points), np.float32)
    rows = max(256, _BLOCK_VALUES // len(centres))
    for start in range(0, len(points), rows):
        block = points[start : start + rows] - origin
        best = labels[start : start + rows] = (block @ shifted.T - half_norms).argmax(axis=1)
        block -= shifted[best]
        distances[start : start + rows] = np.einsum("ij,ij->i", block, block)
    return labels, distances
