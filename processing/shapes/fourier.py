"""Complex Fourier descriptors of closed outlines.

An outline is read as x + iy along its arc length. Its 48 terms are the coefficients of the
frequencies 1, -1, 2, -2, ... 24, -24, after position, size, angle, start point, winding and
mirroring are taken out. What was taken out is kept beside them, so `outline_of` inverts it.
"""

import cmath
import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from processing.arrays import Floats, Points
from processing.shapes.fourier_kernels import coefficients, move_to_best_start
from processing.shapes.polygons import centred

TERMS = 48
FREQUENCIES = np.stack([np.arange(1, TERMS // 2 + 1), -np.arange(1, TERMS // 2 + 1)], 1).ravel()
_SAMPLES = 256
_ALIGNED_AT_ONCE = 500  # Each row takes 24 kB meanwhile.
_RELATIVE = FREQUENCIES - 1.0
_PHASES = 2 * np.pi * np.outer(_RELATIVE, np.arange(_SAMPLES)) / _SAMPLES
_STARTS = np.stack([np.cos(_PHASES), -np.sin(_PHASES)], axis=1).reshape(2 * TERMS, -1)


@dataclass(frozen=True)
class FourierShape:
    terms: Floats  # Complex, with unit norm.
    centre: complex
    size: float  # The root mean square distance from the centre.
    angle: float  # Radians, clockwise in an image.
    mirrored: bool


def raw_terms(outline: Points) -> tuple[Floats, complex]:
    """An outline's terms as it lies, walked clockwise in an image, and its centre."""
    points, origin = centred(outline)
    terms = np.empty(TERMS, complex)
    centre = coefficients(points, terms)
    return terms, origin + centre


def describe(outline: Points) -> FourierShape:
    """The normalised Fourier terms of an outline of (x, y) rows, and the pose that it had.

    Raises `DegenerateOutline` if the points are not finite or enclose no area.
    """
    terms, centre = raw_terms(outline)
    size = math.sqrt(np.vdot(terms, terms).real)
    # The first term is turned real. The start is where the outline reaches farthest along it.
    angle = cmath.phase(terms[0])
    terms *= cmath.exp(-1j * angle) / size
    start = 2 * math.pi * int((terms.view(float) @ _STARTS).argmax()) / _SAMPLES
    angle += move_to_best_start(terms, _RELATIVE, start)
    mirrored = bool(terms.imag[np.abs(terms.imag).argmax()] < 0)
    terms = terms.conj() if mirrored else terms
    return FourierShape(terms, centre, size, math.remainder(angle, math.tau), mirrored)


def outline_of(shape: FourierShape, count: int = 128) -> Points:
    """The smoothed outline, where it was in the image."""
    terms = shape.terms.conj() if shape.mirrored else shape.terms
    points = drawn(shape.size * np.exp(1j * shape.angle) * terms, count)
    return points + np.array([shape.centre.real, shape.centre.imag])


def distances(first: Floats, second: Floats) -> Floats:
    """The Procrustes distance between every pair of rows of terms, as first x second.

    Each pair is compared at its best rotation, start point and mirroring. So the distance is
    stable even for nearly symmetric shapes, whose canonical pose can flip.
    """
    second = np.concatenate([second, second.conj()]).astype("c8")
    likeness, waves = np.empty((len(first), len(second) // 2)), _waves(128).astype("c8")
    for row, terms in zip(likeness, first, strict=True):
        overlap = np.abs(second @ (terms.conj().astype("c8")[:, None] * waves)).max(axis=1)
        row[:] = overlap.reshape(2, -1).max(axis=0)
    return np.sqrt(np.maximum(2 - 2 * likeness, 0))


def aligned(terms: Floats, reference: Floats) -> Floats:
    """Each row at the rotation, start point and mirroring that lays it best on `reference`."""
    if len(terms) > _ALIGNED_AT_ONCE:
        chunks = np.split(terms, range(_ALIGNED_AT_ONCE, len(terms), _ALIGNED_AT_ONCE))
        return np.concatenate([aligned(chunk, reference) for chunk in chunks])
    both, waves = np.stack([terms, terms.conj()], axis=1), _waves(512)
    overlaps = both.reshape(-1, TERMS) @ (reference.conj()[:, None] * waves)
    overlaps = overlaps.reshape(len(terms), -1)
    rows, best = np.arange(len(terms)), np.abs(overlaps).argmax(axis=1)
    sides, shifts = np.divmod(best, waves.shape[1])
    rotations = np.exp(-1j * np.angle(overlaps[rows, best]))
    return both[rows, sides] * waves[:, shifts].T * rotations[:, None]


def drawn(terms: Floats, count: int = 128) -> Points:
    """The outline of terms alone, around the origin and with a size of about 1."""
    points = terms @ _waves(count)
    return np.stack([points.real, points.imag], axis=1)


@lru_cache(maxsize=8)
def _waves(count: int) -> Floats:
    """Each frequency's wave at `count` places along an outline."""
    return np.exp(2j * np.pi * np.outer(FREQUENCIES, np.arange(count)) / count)
