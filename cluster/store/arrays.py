"""Named NumPy arrays as one object in a store. Nothing is pickled."""

import io
from collections.abc import Mapping

import numpy as np

from cluster.store.base import Store
from processing.arrays import Floats


def write_arrays(store: Store, key: str, arrays: Mapping[str, Floats]) -> None:
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
    store.write(key, file.getbuffer())


def read_arrays(store: Store, key: str) -> dict[str, Floats]:
    with np.load(io.BytesIO(store.read(key)), allow_pickle=False) as arrays:
        return dict(arrays)
