"""Discrete contour evolution: the vertices that matter most to an outline's look."""

import numpy as np

from processing.arrays import Integers, Points
from processing.compiling import compiled


@compiled
def salient_vertices(points: Points, count: int) -> Integers:
    """Removes the least relevant vertex of a closed polygon until `count` are left."""
    total = len(points)
    before, after = np.roll(np.arange(total), 1), np.roll(np.arange(total), -1)
    relevance = np.array([_relevance(points, before[it], it, after[it]) for it in range(total)])
    for _ in range(total - count):
        least = relevance.argmin()
        relevance[least] = np.inf
        after[before[least]], before[after[least]] = after[least], before[least]
        for it in (before[least], after[least]):
            relevance[it] = _relevance(points, before[it], it, after[it])
    return np.flatnonzero(relevance < np.inf)


@compiled
def _relevance(points: Points, before: int, vertex: int, after: int) -> float:
    """The turning angle, times the two sides' product over their sum."""
    x, y = points[vertex, 0], points[vertex, 1]
    first = complex(x - points[before, 0], y - points[before, 1])
    second = complex(points[after, 0] - x, points[after, 1] - y)
    turn = abs(np.angle(second * first.conjugate()))
    return turn * abs(first) * abs(second) / (abs(first) + abs(second) + 1e-12)
