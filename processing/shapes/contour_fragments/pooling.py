"""Max-pool a shape's LLC codes into one vector.

The paper's spatial pyramid divides the image, so it fails on a turned shape. This one divides the
fragments by length, then by length and direction. Only the second level depends on how the shape is
turned, and it can be pooled again for any turn without new codes.
"""

import numpy as np

from processing.arrays import Floats, Integers
from processing.compiling import compiled
from processing.shapes.contour_fragments.coding import Codes
from processing.shapes.contour_fragments.parameters import PARAMETERS

_DIRECTIONS = PARAMETERS.directions
FIXED_CELLS, ORIENTED_CELLS = len(PARAMETERS.length_edges) + 2, 2 * _DIRECTIONS


def shape_vector(codes: Codes, mean_assignment: Floats) -> Floats:
    """The pooled codes, of unit length. `mean_assignment` is that of the training shapes."""
    return np.concatenate([_fixed_part(codes, mean_assignment), oriented_part(codes, 0)])


def _fixed_part(codes: Codes, mean_assignment: Floats) -> Floats:
    cells = np.digitize(codes.shares, PARAMETERS.length_edges)
    pooled = np.zeros((FIXED_CELLS - 1, len(codes.gaps)), np.float32)
    _max_pool(pooled, cells, codes.words, codes.weights, np.ones(len(cells)))
    return (
        np.concatenate([_unit(pooled), _unit(soft_assignment(codes) - mean_assignment)])
        * PARAMETERS.fixed_weight
    )


def oriented_part(codes: Codes, turn: float) -> Floats:
    """The codes pooled by length and direction, as if the shape were rotated by `turn` radians."""
    turns = np.repeat([turn, -turn], len(codes.words) // 2)  # A mirror image turns the other way.
    places = (codes.directions + turns) / (2 * np.pi) * _DIRECTIONS
    lower, group = (
        np.floor(places).astype(int),
        _DIRECTIONS * (codes.shares >= PARAMETERS.short_fragment),
    )
    pooled = np.zeros((ORIENTED_CELLS, len(codes.gaps)), np.float32)
    for cells, share in ((lower, lower + 1 - places), (lower + 1, places - lower)):
        _max_pool(pooled, group + cells % _DIRECTIONS, codes.words, codes.weights, np.sqrt(share))
    return np.concatenate(
        [
            PARAMETERS.short_weight * _unit(pooled[:_DIRECTIONS]),
            PARAMETERS.long_weight * _unit(pooled[_DIRECTIONS:]),
        ]
    )


def soft_assignment(codes: Codes) -> Floats:
    """A Gaussian of each word's distance to the nearest fragment, as a unit vector.

    Being dense, it can rank shapes that share few nearest words.
    """
    return _unit(np.exp(-codes.gaps / (np.median(codes.gaps) + 1e-6)))


def _unit(values: Floats) -> Floats:
    return values.ravel() / (np.linalg.norm(values) + np.float32(1e-9))


@compiled
def _max_pool(
    pooled: Floats, cells: Integers, words: Integers, weights: Floats, scale: Floats
) -> None:
    for row in range(len(words)):
        for n in range(words.shape[1]):
            at = cells[row], words[row, n]
            pooled[at] = max(pooled[at], weights[row, n] * scale[row])
