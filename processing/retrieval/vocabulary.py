"""A large vocabulary as the product of two small ones (Babenko and Lempitsky 2012).

A word is a centre for each half of a descriptor, so 65,536 words cost 512 comparisons. A signature
of 64 bits tells where within its word a descriptor lies (Jegou, Douze and Schmid 2008).
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from processing.arrays import Floats, Integers
from processing.retrieval.features import LENGTH

_MAX_CENTRES = 256
_NEAR_CENTRES = 4  # Of each half, from which a query's words are put together.


def centre_count(descriptors: int) -> int:
    """For each half, so that a word holds a few dozen of a collection's descriptors."""
    return int(np.clip(np.sqrt(descriptors / 30), 2, _MAX_CENTRES))


@dataclass(frozen=True)
class Vocabulary:
    first: Floats
    second: Floats

    @property
    def size(self) -> int:
        return len(self.first) * len(self.second)

    def words(self, descriptors: Floats, count: int = 1) -> tuple[Integers, Integers]:
        """The nearest `count` words of each descriptor, and its signature in each."""
        halves = zip(np.hsplit(descriptors, 2), (self.first, self.second), strict=True)
        gaps = [(centres * centres).sum(axis=1) - 2 * half @ centres.T for half, centres in halves]
        if count == 1:
            first, second = (it.argmin(axis=1)[:, None] for it in gaps)
        else:
            near = [np.argsort(it, axis=1)[:, :_NEAR_CENTRES] for it in gaps]
            a, b = (np.take_along_axis(*pair, axis=1) for pair in zip(gaps, near, strict=True))
            totals = (a[:, :, None] + b[:, None]).reshape(len(a), a.shape[1] * b.shape[1])
            best = np.divmod(np.argsort(totals, axis=1)[:, :count], b.shape[1])
            first, second = (
                np.take_along_axis(*pair, axis=1) for pair in zip(near, best, strict=True)
            )
        planes = _planes()
        offsets = (self.first @ planes[: LENGTH // 2])[first] + (
            self.second @ planes[LENGTH // 2 :]
        )[second]
        bits = np.packbits((descriptors @ planes)[:, None] > offsets, axis=2)
        return first * len(self.second) + second, bits.view("<u8")[..., 0]


@cache
def _planes() -> Floats:
    """Rows of a Hadamard matrix with mixed signs: as good as random, and the same everywhere."""
    rows, columns = np.arange(LENGTH)[:, None], np.arange(64) * 2 + np.arange(64) % 3 % 2
    signs = np.bitwise_count(rows * 2654435761 % 4093) + np.bitwise_count(rows & columns)
    return np.where(signs % 2, -1, 1).astype(np.float32)
