"""Generalised Procrustes analysis of a study's outlines, by their Fourier terms.

A shape's own canonical pose can flip when it is nearly symmetric. Here each is posed by the
study's mean instead, so that its terms can be compared column by column.
"""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats, Points
from processing.shapes.fourier import FREQUENCIES, FourierShape, describe, distances, raw_terms
from processing.shapes.polygons import resample, signed_area


@dataclass(frozen=True)
class MirrorParameters:
    """When a specimen counts as the other hand. Chosen so that noise never mirrors an ellipse."""

    max_ratio: float = 0.8  # Of its distances from the mean, mirrored and as it is.
    min_gain: float = 0.005  # In that distance, where a shape's size is 1.


PARAMETERS = MirrorParameters()
_STARTS, _ROUNDS, _MAX_FITTED, _MAX_FOR_MEDOID = 256, 4, 1000, 40
_WAVES = np.exp(2j * np.pi * np.outer(FREQUENCIES, np.arange(_STARTS)) / _STARTS)


@dataclass(frozen=True)
class Posed:
    shape: FourierShape  # Its terms lie on the mean.
    start: float  # The point that matches the mean's first, as a share of the way clockwise.

    def points(self, outline: Points, count: int) -> Points:
        """Equally spaced points that correspond across the study, where they are in the image."""
        clockwise = outline if signed_area(outline) > 0 else outline[::-1]
        points = resample(clockwise, count, self.start)
        return np.roll(points[::-1], 1, axis=0) if self.shape.mirrored else points


@dataclass(frozen=True)
class Consensus:
    terms: Floats  # The mean shape, of unit size.
    keep_sides: bool  # Whether mirroring is ruled out.

    @classmethod
    def of(cls, outlines: Sequence[Points], *, keep_sides: bool = False) -> "Consensus":
        """The mean of the outlines. It has the hand that most of them have."""
        sample = outlines[:: -(-len(outlines) // _MAX_FITTED)]
        few = [describe(outline) for outline in sample[:: -(-len(sample) // _MAX_FOR_MEDOID)]]
        terms = np.array([shape.terms for shape in few])
        medoid = few[distances(terms, terms).sum(axis=1).argmin()]
        mean = cls(medoid.terms.conj() if medoid.mirrored else medoid.terms, keep_sides)
        raw = [raw_terms(outline) for outline in sample]
        for _ in range(_ROUNDS):
            shapes = [mean._posed(*found).shape for found in raw]
            terms = np.mean([shape.terms for shape in shapes], axis=0)
            is_rarer_hand = np.mean([shape.mirrored for shape in shapes]) > 0.5
            terms = terms.conj() if is_rarer_hand else terms
            mean = cls(terms / np.linalg.norm(terms), keep_sides)
        return mean

    def posed(self, outline: Points) -> Posed:
        """The outline's terms at the rotation, start and hand that lay it best on the mean."""
        return self._posed(*raw_terms(outline))

    def _posed(self, terms: Floats, centre: complex) -> Posed:
        size = float(np.linalg.norm(terms))
        distance, shift, turn, posed = _fitted(terms / size, self.terms)
        if not self.keep_sides:
            other = _fitted(terms.conj() / size, self.terms)
            if other[0] < min(PARAMETERS.max_ratio * distance, distance - PARAMETERS.min_gain):
                _, shift, turn, posed = other
                return Posed(FourierShape(posed, centre, size, turn, True), -shift % 1)
        return Posed(FourierShape(posed, centre, size, -turn, False), shift % 1)


def _fitted(terms: Floats, mean: Floats) -> tuple[float, float, float, Floats]:
    """The Procrustes distance, the shift of the start in laps, the rotation, and the new terms."""
    overlaps = np.abs((terms * mean.conj()) @ _WAVES)
    best = int(overlaps.argmax())
    before, peak, after = overlaps[[best - 1, best, (best + 1) % _STARTS]]
    shift = (best + (after - before) / (2 * (2 * peak - before - after) + 1e-15)) / _STARTS
    shifted = terms * np.exp(2j * np.pi * FREQUENCIES * shift)
    overlap = complex(np.vdot(shifted, mean))
    distance, turn = math.sqrt(max(2 - 2 * abs(overlap), 0)), cmath.phase(overlap)
    return distance, float(shift), turn, shifted * cmath.exp(1j * turn)
