"""All that is matched of one picture, and its compact stored form."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from processing.arrays import Floats, Pixels

LENGTH = 128  # Of a descriptor, whether of a keypoint or of a boundary.
_STEP = 0.4 / 15  # Values are stored in four bits. Few pass 0.4.


@dataclass(frozen=True)
class Local:
    places: Floats  # x, y, size and angle in radians, where the picture's longer side is 1.
    descriptors: Floats  # Of about unit length.


@dataclass(frozen=True)
class Features:
    words: Local
    boundaries: Local
    colours: Floats  # Of the main object.
    embedding: Floats  # DINOv2's, or empty.

    def packed(self) -> bytes:
        parts = [self.colours.astype("<f2"), self.embedding.astype("<f2")]
        for local in (self.words, self.boundaries):
            levels = np.minimum(local.descriptors / _STEP + 0.5, 15).astype(np.uint8)
            parts += [local.places.astype("<f2"), levels[:, :64] << 4 | levels[:, 64:]]
        sizes = np.array([it.nbytes for it in parts], "<u4")
        return b"".join(it.tobytes() for it in (sizes, *parts))

    @classmethod
    def unpacked(cls, data: bytes) -> "Features":
        ends = list(accumulate(np.frombuffer(data, "<u4", 6).tolist(), initial=24))
        _, colours, embedding, *parts, _ = np.split(np.frombuffer(data, np.uint8), ends)
        words, boundaries = (_local(*parts[at : at + 2]) for at in (0, 2))
        return cls(words, boundaries, _floats(colours), _floats(embedding))


def no_features() -> Local:
    return Local(np.empty((0, 4), np.float32), np.empty((0, LENGTH), np.float32))


def _local(places: Pixels, nibbles: Pixels) -> Local:
    nibbles = nibbles.reshape(-1, LENGTH // 2)
    levels = np.hstack([nibbles >> 4, nibbles & 15])
    return Local(_floats(places).reshape(-1, 4), levels * np.float32(_STEP))


def _floats(data: Pixels) -> Floats:
    return data.view("<f2").astype(np.float32)
