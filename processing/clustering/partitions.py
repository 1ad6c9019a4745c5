"""The share of k-means that runs where the points are. Only small results leave a partition."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

import numpy as np

from processing.arrays import Floats, Integers
from processing.clustering.nearest import nearest

if TYPE_CHECKING:
    from processing.clustering.quantised import QuantisedPoints
    from processing.clustering.running_sums import RunningSums

T = TypeVar("T")

_WORTH_QUANTISING = 30_000_000  # Multiplications in a round.


class Totals(NamedTuple):
    sums: Floats  # k x d
    counts: Integers
    cost: float  # The sum of squared distances to the centres.

    def plus(self, other: "Totals") -> "Totals":
        return Totals(self.sums + other.sums, self.counts + other.counts, self.cost + other.cost)


class Partition:
    """Some of the points, n x d, with the steps of k-means that need them.

    Its state only saves time: a partition that is made anew midway gives the same answers.
    """

    def __init__(self, points: Floats, number: int = 0) -> None:
        self.points = np.ascontiguousarray(points, np.float32)
        if self.points.ndim != 2 or not np.isfinite(self.points.sum()):
            raise ValueError("k-means needs a matrix of finite numbers")
        self._number = number
        self._quantised: QuantisedPoints | None = None
        self._sums: RunningSums | None = None
        self._seen = 0
        self._closest = np.zeros(len(points), np.int64)
        self._distances = np.full(len(points), np.inf, np.float32)

    def size(self) -> int:
        return len(self.points)

    def first_candidate(self, seed: int) -> Floats:
        self._seen = 0
        self._distances[:] = np.inf
        return self.points[self._random(seed, 0).permutation(len(self.points))[:1]]

    def candidate_cost(self, candidates: Floats) -> float:
        """The sum of squared distances to the candidates, which may only have been added to."""
        if len(candidates) > self._seen and len(self.points):
            closest, distances = self._nearest(candidates[self._seen :])
            is_closer = distances < self._distances
            self._closest[is_closer] = closest[is_closer] + self._seen
            self._distances[is_closer] = distances[is_closer]
            self._seen = len(candidates)
        return float(self._distances.sum(dtype=float))

    def draw_candidates(
        self, candidates: Floats, rate: float, seed: int, seeding_round: int
    ) -> Floats:
        self.candidate_cost(candidates)
        return self.points[
            self._random(seed, seeding_round).random(len(self.points)) < rate * self._distances
        ]

    def candidate_weights(self, candidates: Floats) -> Integers:
        self.candidate_cost(candidates)
        return np.bincount(self._closest, minlength=len(candidates))

    def totals(self, centres: Floats) -> Totals:
        if quantised := self._quantised_for(centres):
            from processing.clustering.running_sums import RunningSums

            if not self._sums or self._sums.count != len(centres):
                self._sums = RunningSums(self.points, len(centres))
            return Totals(*self._sums.totals(quantised.nearest(centres), centres))
        labels, distances = nearest(self.points, centres)
        sums = np.stack([np.bincount(labels, axis, len(centres)) for axis in self.points.T], axis=1)
        return Totals(sums, np.bincount(labels, minlength=len(centres)), distances.sum(dtype=float))

    def farthest(self, centres: Floats, count: int) -> tuple[Floats, Floats]:
        """The points farthest from their centres, and their squared distances."""
        _, distances = self._nearest(centres)
        worst = np.argsort(-distances, kind="stable")[:count]
        return self.points[worst], distances[worst]

    def _nearest(self, centres: Floats) -> tuple[Integers, Floats]:
        if quantised := self._quantised_for(centres):
            labels = quantised.nearest(centres)
            return labels, quantised.squared_distances(centres, labels)
        return nearest(self.points, centres)

    def _quantised_for(self, centres: Floats) -> "QuantisedPoints | None":
        """The points in 8 bits, if the work is worth loading numba and ONNX for."""
        if self.points.size * len(centres) < _WORTH_QUANTISING:
            return None
        from processing.clustering.quantised import QuantisedPoints

        self._quantised = self._quantised or QuantisedPoints(self.points)
        return self._quantised

    def _random(self, seed: int, seeding_round: int) -> np.random.Generator:
        return np.random.default_rng([seed, self._number, seeding_round])


class PartitionMap(Protocol):
    def __call__(self, method: Callable[..., T], *arguments: Any) -> list[T]:
        """`method(partition, *arguments)` for each partition, in a fixed order."""


def serial_map(parts: Sequence[Floats]) -> PartitionMap:
    partitions = [Partition(points, number) for number, points in enumerate(parts)]

    def over_partitions(method: Callable[..., T], *arguments: Any) -> list[T]:
        return [method(partition, *arguments) for partition in partitions]

    return over_partitions
