"""A likelihood ratio test of whether outlines cluster more tightly than unrelated ones would."""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats
from processing.weights import load_weights


@dataclass(frozen=True)
class SignificanceParameters:
    """The log likelihood ratio that is needed, chosen on unrelated outlines of training classes.

    It grows with their number because prototypes are picked for being near many outlines, and
    because no two collections of unrelated things have quite the same distribution.
    """

    base: float = 3.0
    for_each_outline: float = 0.3


PARAMETERS = SignificanceParameters()


def general_terms() -> Floats:
    """The null sample: Fourier terms like those of unrelated things, as shapes x 48."""
    return load_weights("general_shapes")["terms"].view("c8")


def is_significant(own_gaps: Floats, general_gaps: Floats) -> bool:
    """Whether, within some radius of the prototypes, a name's outlines are far commoner than the
    null sample's. Both arrays hold each outline's gap from its nearest prototype."""
    count = len(own_gaps)
    own = np.arange(1, count + 1) / count
    within = np.searchsorted(np.sort(general_gaps), np.sort(own_gaps), "right")
    general = (within + 1) / (len(general_gaps) + 2)
    divergence = own * np.log(own / general) + (1 - own) * np.log((1 - own + 1e-9) / (1 - general))
    needed = PARAMETERS.base + PARAMETERS.for_each_outline * count
    return bool(count * (divergence * (own > general)).max() >= needed)
