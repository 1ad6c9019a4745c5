"""Small functions of arrays that many algorithms share."""

import numpy as np

from processing.arrays import Floats


def unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def logistic(log_odds: Floats | float) -> Floats:
    return (1 + np.tanh(log_odds / 2)) / 2
