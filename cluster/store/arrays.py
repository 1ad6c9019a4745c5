"""Named NumPy arrays as one object in a store. Nothing is pickled."""

import io
from collections.abc import Mapping
from zipfile import BadZipFile

import numpy as np

from cluster.errors import DamageError
from cluster.store.base import Store
from processing.arrays import Floats


def write_arrays(store: Store, key: str, arrays: Mapping[str, Floats]) -> None:
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
    store.write(key, file.getbuffer())


def read_arrays(store: Store, key: str) -> dict[str, Floats]:
    try:
        with np.load(io.BytesIO(store.read(key)), allow_pickle=False) as arrays:
            return dict(arrays)
    except KeyError:
        raise DamageError(store.location, key, "is missing") from None
    except (BadZipFile, EOFError, NotImplementedError, ValueError) as error:
        raise DamageError(store.location, key, "is damaged") from error
