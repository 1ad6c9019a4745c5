"""The 64-bit numbers by which images go in arrays."""

import numpy as np
import pyarrow as pa

from processing.arrays import Integers


def image_number(image_id: str) -> int:
    """The first 64 bits of an id, by which an image goes in arrays."""
    return int(image_id[:16], 16)


def image_numbers(ids: pa.ChunkedArray) -> Integers:
    return np.array([image_number(image_id) for image_id in ids.to_pylist()], np.uint64)
