"""Exact Lloyd assignment that skips most distances.

Two bounds do the skipping. Hamerly's rule out whole points whose centre cannot have changed. For
the other points, one thin matrix product in the leading principal axes gives a lower bound on
every distance, and only centres whose bound is low enough are measured in full.
"""

import numpy as np

from processing.arrays import Floats, Integers
from processing.clustering.kernels import VECTOR_WIDTH, assign_rows, unpruned_rows

_BLOCK_VALUES = 1 << 17
_DENSE = 0.85  # With more of the points open, picking them out costs more than it saves.
_AXES_SAMPLE = 4000
_LEFT_OUT_VARIANCE = 0.2
_ROUNDING = 2e-5  # Of squared norms: bounds are lowered by this, so that rounding hides no centre.


class PrunedAssignment:
    def __init__(self, points: Floats) -> None:
        sample = points[:: max(1, len(points) // _AXES_SAMPLE)]
        self._origin = sample.mean(axis=0)
        self._axes = _leading_axes(sample - self._origin)
        self._points = points
        self._projections = np.empty((len(points), self._axes.shape[1] + 3), np.float32)
        self._energy, largest = 0.0, 1e-15
        for start in range(0, len(points), 2048):
            block = slice(start, start + 2048)
            norms = self._project(points[block] - self._origin, self._projections[block])
            self._energy += norms.sum(dtype=float)
            largest = max(largest, float(norms.max()))
        # Sums are kept in whole numbers, so moving points in and out of them leaves no trace.
        self._scale = 2.0 ** np.floor(30 - np.log2(largest) / 2)
        self._labels = np.zeros(len(points), np.int32)
        self._upper, self._lower = np.zeros((2, len(points)), np.float32)
        self._centres = np.empty((0, 0), np.float32)

    def totals(self, centres: Floats) -> tuple[Floats, Integers, float]:
        """The sum and count of the points nearest each centre, and their squared distances."""
        centres = centres.astype(np.float32)
        bounds = self._labels, self._upper, self._lower
        if centres.shape != self._centres.shape:
            self._labels[:] = -1
            self._sums = np.zeros(centres.shape, np.int64)
            self._counts = np.zeros(len(centres), np.int64)
            rows = np.arange(len(self._points))
        else:
            moves = np.linalg.norm(centres - self._centres, axis=1) * np.float32(1 + _ROUNDING)
            rival_moves = np.full_like(moves, moves.max())
            rival_moves[moves.argmax()] = np.sort(moves)[-2:][0]
            rows = unpruned_rows(*bounds, moves, rival_moves)
        self._centres = centres

        terms = self._centre_terms(centres - self._origin)
        size = max(256, _BLOCK_VALUES // len(terms))
        is_dense = len(rows) > _DENSE * len(self._points)
        rows = np.arange(len(self._points)) if is_dense else rows
        for start in range(0, len(rows), size):
            block = rows[start : start + size]
            chosen = (
                self._projections[start : start + size]
                if is_dense
                else self._projections.take(block, axis=0)
            )
            lower_bounds = chosen @ terms.T
            assign_rows(
                block,
                lower_bounds,
                self._points,
                centres,
                *bounds,
                self._origin,
                self._scale,
                self._sums,
                self._counts,
            )

        sums, counts = self._sums / self._scale, self._counts.copy()
        centred = centres.astype(float) - self._origin
        cost = self._energy + ((counts[:, None] * centred - 2 * sums) * centred).sum()
        return sums + counts[:, None] * self._origin.astype(float), counts, max(float(cost), 0.0)

    def _project(self, vectors: Floats, out: Floats) -> Floats:
        """Write the leading coordinates, the length of the rest, the squared norm and 1 to `out`.

        Returns the squared norms.
        """
        leading = vectors @ self._axes
        norms = np.einsum("ij,ij->i", vectors, vectors)
        rest = norms * (1 + _ROUNDING) - np.einsum("ij,ij->i", leading, leading)
        out[:, :-3], out[:, -3] = leading, np.sqrt(np.maximum(rest, 0))
        out[:, -2], out[:, -1] = norms * (1 - _ROUNDING), 1
        return norms

    def _centre_terms(self, centres: Floats) -> Floats:
        """Rows whose product with a projected point is at most the squared distance."""
        terms = np.zeros(
            (-(-len(centres) // VECTOR_WIDTH) * VECTOR_WIDTH, self._projections.shape[1]),
            np.float32,
        )
        self._project(centres, terms[: len(centres)])
        terms[:, :-2] *= -2
        terms[:, -2:] = terms[:, [-1, -2]]
        terms[len(centres) :, -1] = np.inf
        return terms


def _leading_axes(sample: Floats) -> Floats:
    variances, axes = np.linalg.eigh(sample.T.astype(float) @ sample)
    needed = int((np.cumsum(variances) > _LEFT_OUT_VARIANCE * variances.sum()).sum())
    return np.ascontiguousarray(axes[:, -max(needed, 13) :], np.float32)
