"""Each point's exact nearest centre, found mostly by 8-bit matrix products.

Points and centres are rounded to one grid. A distance on the grid is within the two rounding errors
of the true one, so only near ties must be measured in floats. As in RaBitQ (Gao and Long, 2024), a
random rotation first spreads the values evenly over the axes, which makes the grid finer.
"""

import numpy as np

from processing.arrays import Flags, Floats, Integers
from processing.clustering import kernels
from processing.clustering.kernels import CHUNK, FAR, ZERO
from processing.networks.graphs import integer_product
from processing.networks.runtime import integer_weight_type, open_session

_BLOCK_VALUES = 1 << 17
_SAMPLE = 4000
_UNCLIPPED_SHARE = 0.99


class QuantisedPoints:
    def __init__(self, points: Floats) -> None:
        self._points, width = points, points.shape[1]
        sample = points[:: max(1, len(points) // _SAMPLE)]
        self._origin = np.median(sample, axis=0)
        rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((width, width)))[0]
        peaks = np.abs((sample - self._origin) @ rotation).max(axis=1)
        self._scale = (ZERO - 1) / max(float(np.quantile(peaks, _UNCLIPPED_SHARE)), 1e-15)
        self._onto_grid = (rotation * self._scale).astype(np.float32)
        self._grid = self._quantised(points)

    def nearest(self, centres: Floats) -> Integers:
        """The number of each point's nearest centre. Of two that are as near, it is the first."""
        centres = np.ascontiguousarray(centres, np.float32)
        levels, norms, errors, is_clipped = self._quantised(centres)
        padding = (0, -len(centres) % CHUNK)
        signed = np.pad(levels.astype(np.int32) - ZERO, (padding, (0, 0)))
        # With these, a product gives the squared distance less the point's own squared norm.
        biases = np.pad(norms, padding, constant_values=FAR) + 2 * ZERO * signed.sum(axis=1)
        kind = integer_weight_type()
        zero = np.array(ZERO * (kind == "uint8"), kind)
        inputs = {"weights": np.ascontiguousarray(signed.T + zero, kind), "zero": zero}
        session, size = open_session(integer_product(kind)), max(256, _BLOCK_VALUES // len(biases))
        of_centres = centres, biases.astype(np.int32), errors.max(), is_clipped
        own_levels, own_norms, own_errors, is_own_clipped = self._grid
        labels = np.empty(len(self._points), np.int32)
        for start in range(0, len(labels), size):
            block = slice(start, start + size)
            [products] = session.run(None, inputs | {"levels": own_levels[block]})
            own = own_norms[block], own_errors[block], is_own_clipped[block], self._points[block]
            kernels.nearest_centres(products, *own, *of_centres, self._scale, labels[block])
        return labels

    def squared_distances(self, centres: Floats, labels: Integers) -> Floats:
        """From each point to the centre that it is labelled with."""
        return kernels.labelled_distances(self._points, centres.astype(np.float32), labels)

    def _quantised(self, vectors: Floats) -> tuple[Integers, Integers, Floats, Flags]:
        """The levels, their squared norms, the rounding errors, and which rows were clipped."""
        levels = np.empty(vectors.shape, np.uint8)
        found = levels, *(np.empty(len(vectors), kind) for kind in ("i4", "f4", "?"))
        size = max(256, _BLOCK_VALUES // vectors.shape[1])
        for start in range(0, len(vectors), size):
            block = slice(start, start + size)
            turned = (vectors[block] - self._origin) @ self._onto_grid
            kernels.quantise(turned, *(values[block] for values in found))
        return found[0], found[1], found[2], found[3]
