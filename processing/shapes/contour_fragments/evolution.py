"""Discrete contour evolution (DCE) of Latecki and Lakamper: an outline's salient vertices."""

import numpy as np

from processing.arrays import Integers, Points
from processing.compiling import compiled


@compiled
def salient_vertices(points: Points, count: int) -> Integers:
    """The indices of the `count` vertices that remain as the least relevant are removed."""
    total = len(points)
    before, after = np.roll(np.arange(total), 1), np.roll(np.arange(total), -1)
    relevance = np.array([_relevance(points, before[n], n, after[n]) for n in range(total)])
    for _ in range(total - count):
        least = relevance.argmin()
        relevance[least] = np.inf
        after[before[least]], before[after[least]] = after[least], before[least]
        for vertex in (before[least], after[least]):
            relevance[vertex] = _relevance(points, before[vertex], vertex, after[vertex])
    return np.flatnonzero(relevance < np.inf)


@compiled
def _relevance(points: Points, before: int, vertex: int, after: int) -> float:
    """The turning angle, times the two sides' product over their sum."""
    x, y = points[vertex, 0], points[vertex, 1]
    first = complex(x - points[before, 0], y - points[before, 1])
    second = complex(points[after, 0] - x, points[after, 1] - y)
    turn = abs(np.angle(second * first.conjugate()))
    return turn * abs(first) * abs(second) / (abs(first) + abs(second) + 1e-12)
