"""The sum of each cluster's points, which a round updates only for those that change cluster."""

import numpy as np

from processing.arrays import Floats, Integers
from processing.clustering.kernels import move_points, spread_about


class RunningSums:
    """Sums are kept in whole numbers, so moving points in and out of them leaves no trace."""

    def __init__(self, points: Floats, count: int) -> None:
        self._points, self.count = points, count
        self._origin = points[:: max(1, len(points) // 4000)].mean(axis=0)
        self._energy, largest = spread_about(points, self._origin)
        self._scale = 2.0 ** np.floor(30 - np.log2(max(largest, 1e-15)) / 2)
        self._labels = np.full(len(points), -1, np.int32)
        self._sums = np.zeros((count, points.shape[1]), np.int64)
        self._counts = np.zeros(count, np.int64)

    def totals(self, labels: Integers, centres: Floats) -> tuple[Floats, Integers, float]:
        """The sum and count of each centre's points, and the sum of their squared distances."""
        state = self._origin, self._scale, self._sums, self._counts
        move_points(self._points, self._labels, labels, *state)
        self._labels = labels
        sums, counts = self._sums / self._scale, self._counts.copy()
        centred = centres.astype(float) - self._origin
        cost = self._energy + ((counts[:, None] * centred - 2 * sums) * centred).sum()
        return sums + counts[:, None] * self._origin.astype(float), counts, max(float(cost), 0.0)
