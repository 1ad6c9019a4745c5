"""k-means on an engine. Points stay on their workers, and only sums and counts travel."""

import operator
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np

from cluster.engine import Engine, Worker, WorkerLost
from cluster.errors import ImgleanError
from processing.arrays import Floats
from processing.clustering.kmeans import Clustering, kmeans
from processing.clustering.partitions import Partition, serial_map

T = TypeVar("T")
Loader = Callable[[], Floats]  # Reads one partition's points from the store.

_WORTH_DISTRIBUTING = 200_000_000  # Multiplications in a round.
_LOSSES = 5  # In one step.

_held: dict[tuple[str, int], Partition] = {}  # In each worker.


def distributed_kmeans(
    engine: Engine, loaders: Sequence[Loader], k: int, *, values: int, **options: Any
) -> Clustering:
    """Run k-means over partitions of points, on the workers if the data is large.

    `values` is about how many numbers the points hold, and the options are those of `kmeans`.
    The result is the same with any engine, worker count or loss of workers.
    """
    if values * k < _WORTH_DISTRIBUTING:
        return kmeans(serial_map(engine.map(operator.call, loaders)), k, **options)
    partitions = _RemotePartitions(engine, loaders)
    try:
        return kmeans(partitions, k, **options)
    finally:
        partitions.release()


def joined(loaders: Sequence[Loader], most: int = 8) -> list[Loader]:
    """Join loaders into fewer. Each partition sends the driver k x d sums in every round."""
    return [partial(_stacked, loaders[start::most]) for start in range(min(most, len(loaders)))]


def _stacked(loaders: Sequence[Loader]) -> Floats:
    return np.concatenate([load() for load in loaders])


class _RemotePartitions:
    def __init__(self, engine: Engine, loaders: Sequence[Loader]) -> None:
        self._engine, self._loaders = engine, loaders
        self._job = uuid.uuid4().hex
        self._owners: dict[int, Worker] = {}

    def __call__(self, method: Callable[..., T], *arguments: Any) -> list[T]:
        results: dict[int, T] = {}
        for _ in range(_LOSSES):
            calls = [
                (share, worker.submit(_apply, self._job, share, method, arguments))
                for worker, numbers in self._shares().items()
                if (share := {n: self._loaders[n] for n in numbers if n not in results})
            ]
            for share, call in calls:
                with suppress(WorkerLost):
                    results |= zip(share, call.result(), strict=True)
            if len(results) == len(self._loaders):
                return [results[number] for number in range(len(results))]
        raise ImgleanError("k-means keeps losing its workers, perhaps for lack of memory.")

    def release(self) -> None:
        for worker in set(self._owners.values()):
            worker.submit(_forget, self._job)

    def _shares(self) -> dict[Worker, list[int]]:
        """Assign partitions to workers. Only a lost worker's move, each to the least busy."""
        shares: dict[Worker, list[int]] = {worker: [] for worker in self._engine.wait_for_workers()}
        numbers = range(len(self._loaders))
        for number in sorted(numbers, key=lambda n: self._owners.get(n) not in shares):
            if self._owners.get(number) not in shares:
                self._owners[number] = min(shares, key=lambda worker: len(shares[worker]))
            shares[self._owners[number]].append(number)
        return shares


def _apply(
    job: str, share: dict[int, Loader], method: Callable[..., T], arguments: tuple[Any, ...]
) -> list[T]:
    for number, load in share.items():
        if (job, number) not in _held:
            _held[job, number] = Partition(load(), number)
    return [method(_held[job, number], *arguments) for number in share]


def _forget(job: str) -> None:
    for key in [key for key in _held if key[0] == job]:
        del _held[key]
