"""A Gaussian model of the histograms of pictures in general: probabilistic PCA.

It whitens the histograms, so that what all pictures share does not hide what one name's pictures
share. It also stands in for negatives in a run that has few other names.
"""

from functools import cache

import numpy as np

from processing.arrays import Floats
from processing.weights import load_weights

_GENERIC_NEGATIVES = 400


def whiten(histograms: Floats) -> Floats:
    """Centre one vector or rows of them, and shrink the principal axes that vary most."""
    model = load_weights("negatives")
    centred = histograms - model["mean"]
    return centred - (centred @ model["axes"].T * model["shrinkage"]) @ model["axes"]


@cache
def generic_negatives() -> Floats:
    """Whitened samples of the Gaussian. They are the same on every call and machine."""
    model = load_weights("negatives")
    random = np.random.RandomState(0)  # NumPy never changes this generator's stream.
    along_axes, noise = (
        random.normal(0, spreads, (_GENERIC_NEGATIVES, len(spreads)))
        for spreads in (model["axis_spreads"], model["noise_spreads"])
    )
    return whiten(model["mean"] + along_axes @ model["axes"] + noise).astype(np.float32)
