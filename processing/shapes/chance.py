"""Whether outlines lie closer to their prototypes than outlines of all sorts would."""

import numpy as np

from processing.arrays import Floats
from processing.weights import load_weights

# The log likelihood ratio that is needed. Prototypes are picked for being near many outlines, and
# no sample of all sorts is like another, so unrelated outlines reach a little by chance.
_EVIDENCE, _EVIDENCE_FOR_EACH = 3.0, 0.3


def general_terms() -> Floats:
    """The Fourier terms of some hundreds of unrelated things."""
    return load_weights("general_shapes")["terms"].view("c8")


def beats_chance(own_gaps: Floats, general_gaps: Floats) -> bool:
    """Gaps are to the nearest prototype. Within some radius, the own share must be far higher."""
    count = len(own_gaps)
    own = np.arange(1, count + 1) / count
    within = np.searchsorted(np.sort(general_gaps), np.sort(own_gaps), "right")
    general = (within + 1) / (len(general_gaps) + 2)
    surprise = own * np.log(own / general) + (1 - own) * np.log((1 - own + 1e-9) / (1 - general))
    return bool(
        count * (surprise * (own > general)).max() >= _EVIDENCE + _EVIDENCE_FOR_EACH * count
    )
