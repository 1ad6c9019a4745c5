"""Trained weights as plain arrays. `training/` makes them, and README.md holds their cards."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np

from processing.arrays import Floats

FOLDER = Path(__file__).parent


@cache
def load_weights(name: str) -> dict[str, Floats]:
    with np.load(FOLDER / f"{name}.npz", allow_pickle=False) as arrays:
        return {key: array.astype(np.float32) for key, array in arrays.items()}


@cache
def weights_digest(name: str) -> str:
    """`name` needs an extension only if that is not `.npz`."""
    return hashlib.sha256(
        (FOLDER / (name if "." in name else f"{name}.npz")).read_bytes()
    ).hexdigest()[:16]
