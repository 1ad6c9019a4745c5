"""The visual vocabulary of a bag of words, as an inverted multi-index (Babenko and Lempitsky 2012).

A word pairs a centre for each half of a descriptor, so 65,536 words cost 512 comparisons. Hamming
embedding (Jegou, Douze and Schmid 2008) adds a 64-bit signature for where in its word it lies.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from processing.arrays import Floats, Integers
from processing.retrieval.features import DESCRIPTOR_LENGTH

_MAX_CENTRES = 256
_DESCRIPTORS_PER_WORD = 30
_NEAR_CENTRES = 4  # Of each half, from which a query's words are put together.


def centre_count(descriptors: int) -> int:
    """How many centres each half needs, for a collection with this many descriptors."""
    return int(np.clip(np.sqrt(descriptors / _DESCRIPTORS_PER_WORD), 2, _MAX_CENTRES))


@dataclass(frozen=True)
class Vocabulary:
    first: Floats  # Centres x 64, for the first half of a descriptor.
    second: Floats

    @property
    def size(self) -> int:
        return len(self.first) * len(self.second)

    def quantise(self, descriptors: Floats, count: int = 1) -> tuple[Integers, Integers]:
        """Each descriptor's nearest words, and its signature in each. Both are n x `count`."""
        halves = zip(np.hsplit(descriptors, 2), (self.first, self.second), strict=True)
        costs = [(centres * centres).sum(axis=1) - 2 * half @ centres.T for half, centres in halves]
        if count == 1:
            first, second = (cost.argmin(axis=1)[:, None] for cost in costs)
        else:
            near = [np.argsort(cost, axis=1)[:, :_NEAR_CENTRES] for cost in costs]
            a, b = (np.take_along_axis(*pair, axis=1) for pair in zip(costs, near, strict=True))
            totals = (a[:, :, None] + b[:, None]).reshape(len(a), a.shape[1] * b.shape[1])
            best = np.divmod(np.argsort(totals, axis=1)[:, :count], b.shape[1])
            first, second = (
                np.take_along_axis(*pair, axis=1) for pair in zip(near, best, strict=True)
            )
        projection = _projection()
        upper, lower = np.vsplit(projection, 2)
        thresholds = (self.first @ upper)[first] + (self.second @ lower)[second]
        bits = np.packbits((descriptors @ projection)[:, None] > thresholds, axis=2)
        return first * len(self.second) + second, bits.view("<u8")[..., 0]


@cache
def _projection() -> Floats:
    """128 x 64, from a Hadamard matrix with mixed signs. Unlike a random one, it never varies."""
    rows, columns = np.arange(DESCRIPTOR_LENGTH)[:, None], np.arange(64) * 2 + np.arange(64) % 3 % 2
    signs = np.bitwise_count(rows * 2654435761 % 4093) + np.bitwise_count(rows & columns)
    return np.where(signs % 2, -1, 1).astype(np.float32)
