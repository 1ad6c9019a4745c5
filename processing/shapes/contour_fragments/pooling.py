"""Pool a shape's codes into one vector.

The paper's pyramid divides the image, so it fails on a turned shape. This one divides the fragments
by length, then by length and direction. Only the second level depends on how the shape is turned,
and it can be pooled again for any turn without new codes.
"""

import numpy as np

from processing.arrays import Floats, Integers
from processing.compiling import compiled
from processing.shapes.contour_fragments.coding import Codes

_LENGTH_EDGES = np.array([0.1, 0.25, 0.5])  # Shares of the outline.
_SHORT = 0.2
_DIRECTIONS = 8
FIXED_CELLS, TURNING_CELLS = len(_LENGTH_EDGES) + 2, 2 * _DIRECTIONS


def shape_vector(codes: Codes, usual: Floats) -> Floats:
    """Of unit length. `usual` is the mean `nearness` of the training shapes."""
    return np.concatenate([_fixed_part(codes, usual), turning_part(codes, 0)])


def _fixed_part(codes: Codes, usual: Floats) -> Floats:
    cells = np.digitize(codes.shares, _LENGTH_EDGES)
    pooled = np.zeros((FIXED_CELLS - 1, len(codes.gaps)), np.float32)
    _pool(pooled, cells, codes.words, codes.weights, np.ones(len(cells)))
    return np.concatenate([_unit(pooled), _unit(nearness(codes) - usual)]) / 2


def turning_part(codes: Codes, turn: float) -> Floats:
    """As if the shape were turned by `turn` radians."""
    turns = np.repeat([turn, -turn], len(codes.words) // 2)  # A mirror image turns the other way.
    places = (codes.directions + turns) / (2 * np.pi) * _DIRECTIONS
    lower, group = np.floor(places).astype(int), _DIRECTIONS * (codes.shares >= _SHORT)
    pooled = np.zeros((TURNING_CELLS, len(codes.gaps)), np.float32)
    for cells, share in ((lower, lower + 1 - places), (lower + 1, places - lower)):
        _pool(pooled, group + cells % _DIRECTIONS, codes.words, codes.weights, np.sqrt(share))
    return np.concatenate([0.55 * _unit(pooled[:_DIRECTIONS]), 0.445 * _unit(pooled[_DIRECTIONS:])])


def nearness(codes: Codes) -> Floats:
    """How close the shape comes to every word. It ranks shapes that share few nearest words."""
    return _unit(np.exp(-codes.gaps / (np.median(codes.gaps) + 1e-6)))


def _unit(values: Floats) -> Floats:
    return values.ravel() / (np.linalg.norm(values) + np.float32(1e-9))


@compiled
def _pool(pooled: Floats, cells: Integers, words: Integers, weights: Floats, scale: Floats) -> None:
    for row in range(len(words)):
        for n in range(words.shape[1]):
            at = cells[row], words[row, n]
            pooled[at] = max(pooled[at], weights[row, n] * scale[row])
