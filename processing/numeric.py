"""Small functions of arrays that many algorithms share."""

import numpy as np

from processing.arrays import Floats, Integers


def unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def logistic(log_odds: Floats | float) -> Floats:
    return (1 + np.tanh(log_odds / 2)) / 2


def logit(chances: Floats | float) -> Floats:
    """The inverse of `logistic`, kept finite."""
    chances = np.clip(chances, 1e-4, 1 - 1e-4)
    return np.log(chances / (1 - chances))


def ranks_among_equals(keys: Integers) -> Integers:
    """For sorted keys, how many equal ones come before each."""
    return np.arange(len(keys)) - np.searchsorted(keys, keys)
