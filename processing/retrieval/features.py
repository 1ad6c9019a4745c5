"""The features that are matched between pictures, and their compact stored form."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from processing.arrays import Floats, Integers, Pixels

DESCRIPTOR_LENGTH = 128  # Of both keypoint and boundary descriptors.
_QUANTISATION_STEP = 0.4 / 15  # Values are stored in four bits, and few of them pass 0.4.


@dataclass(frozen=True)
class LocalFeatures:
    """n descriptors, each with its frame in the picture."""

    frames: Floats  # n x 4: x, y, size and angle in radians. The picture's longer side is 1.
    descriptors: Floats  # n x 128, of about unit length.

    @classmethod
    def empty(cls) -> "LocalFeatures":
        return cls(np.empty((0, 4), np.float32), np.empty((0, DESCRIPTOR_LENGTH), np.float32))

    def take(self, rows: Integers | slice) -> "LocalFeatures":
        return LocalFeatures(self.frames[rows], self.descriptors[rows])

    def __len__(self) -> int:
        return len(self.frames)


@dataclass(frozen=True)
class Features:
    """Everything that an index stores for matching one picture."""

    words: LocalFeatures  # RootSIFT keypoints, for the bag of words.
    boundaries: LocalFeatures  # Along the main object's edges, for the bag of boundaries.
    colours: Floats  # The main object's colour histogram.
    embedding: Floats  # Of the whole picture, or empty.

    def packed(self) -> bytes:
        """The byte length of each of six arrays, followed by the arrays."""
        parts = [self.colours.astype("<f2"), self.embedding.astype("<f2")]
        for local in (self.words, self.boundaries):
            levels = np.minimum(local.descriptors / _QUANTISATION_STEP + 0.5, 15).astype(np.uint8)
            parts += [local.frames.astype("<f2"), levels[:, :64] << 4 | levels[:, 64:]]
        sizes = np.array([part.nbytes for part in parts], "<u4")
        return b"".join(part.tobytes() for part in (sizes, *parts))

    @classmethod
    def unpacked(cls, data: bytes) -> "Features":
        ends = list(accumulate(np.frombuffer(data, "<u4", 6).tolist(), initial=24))
        _, colours, embedding, *parts, _ = np.split(np.frombuffer(data, np.uint8), ends)
        words, boundaries = _unpack_local(*parts[:2]), _unpack_local(*parts[2:])
        return cls(words, boundaries, _floats(colours), _floats(embedding))


def _unpack_local(frames: Pixels, nibbles: Pixels) -> LocalFeatures:
    nibbles = nibbles.reshape(-1, DESCRIPTOR_LENGTH // 2)
    levels = np.hstack([nibbles >> 4, nibbles & 15])
    return LocalFeatures(_floats(frames).reshape(-1, 4), levels * np.float32(_QUANTISATION_STEP))


def _floats(data: Pixels) -> Floats:
    return data.view("<f2").astype(np.float32)
