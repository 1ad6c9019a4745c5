"""Fourier terms of closed outlines.

An outline is read as x + iy along its arc length. Its 48 terms are the coefficients of the
frequencies 1, -1, 2, -2, ... 24, -24, after position, size, angle, start point, winding and
mirroring are taken out. What was taken out is kept beside them, so `outline_of` inverts it.
"""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats, Points

TERMS = 48
FREQUENCIES = np.stack([np.arange(1, TERMS // 2 + 1), -np.arange(1, TERMS // 2 + 1)], 1).ravel()
_SAMPLES = 256
_SHIFTS = 128
_TURNS = np.exp(2j * np.pi * np.outer(FREQUENCIES, np.arange(_SHIFTS)) / _SHIFTS).astype("c8")
_STARTS = np.exp(2j * np.pi * np.outer(FREQUENCIES - 1, np.arange(_SAMPLES)) / _SAMPLES)


class DegenerateOutline(ValueError):
    pass


@dataclass(frozen=True)
class FourierShape:
    terms: Floats  # Complex, with unit norm.
    centre: complex
    size: float  # The root mean square distance from the centre.
    angle: float  # Radians, clockwise in an image.
    mirrored: bool


def resample(outline: Points, count: int) -> Points:
    """`count` points at equal steps along a closed outline, which need not repeat its start."""
    closed = np.vstack([outline, outline[:1]]).astype(float)
    lengths = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(closed, axis=0).T))])
    steps = np.arange(count) * lengths[-1] / count
    return np.stack([np.interp(steps, lengths, closed[:, axis]) for axis in (0, 1)], axis=1)


def describe(outline: Points) -> FourierShape:
    """Raises `DegenerateOutline` if the points are not finite or enclose no area."""
    outline = np.asarray(outline, float)
    if outline.ndim != 2 or outline.shape[1] != 2 or len(outline) < 3:
        raise DegenerateOutline("an outline needs three or more (x, y) points")
    if not np.isfinite(outline).all():
        raise DegenerateOutline("the outline has a point that is not finite")
    points = outline[:, 0] + 1j * outline[:, 1]
    origin = points.mean()
    points = points - origin
    area = (points.conj() * np.roll(points, -1)).imag.sum() / 2
    if abs(area) <= 1e-9 * np.abs(points).max() ** 2:
        raise DegenerateOutline("the outline encloses no area")
    centre, terms = _coefficients(points if area > 0 else points[::-1])

    size = float(np.linalg.norm(terms))
    terms, angle, mirrored = _canonical(terms / size)
    return FourierShape(terms, complex(origin + centre), size, angle, mirrored)


def outline_of(shape: FourierShape, count: int = 128) -> Points:
    """The smoothed outline, where it was in the image."""
    terms = shape.terms.conj() if shape.mirrored else shape.terms
    waves = np.exp(2j * np.pi * np.outer(np.arange(count) / count, FREQUENCIES))
    points = shape.centre + shape.size * np.exp(1j * shape.angle) * (waves @ terms)
    return np.stack([points.real, points.imag], axis=1)


def distances(first: Floats, second: Floats) -> Floats:
    """Between every pair of rows of terms: the root mean square gap between the two outlines.

    Each pair is compared at its best rotation, start point and mirroring. So the distance is
    stable even for nearly symmetric shapes, whose canonical pose can flip.
    """
    second = np.concatenate([second, second.conj()]).astype("c8")
    likeness = np.empty((len(first), len(second) // 2))
    for row, terms in zip(likeness, first, strict=True):
        overlap = np.abs(second @ (terms.conj().astype("c8")[:, None] * _TURNS)).max(axis=1)
        row[:] = overlap.reshape(2, -1).max(axis=0)
    return np.sqrt(np.maximum(2 - 2 * likeness, 0))


def _coefficients(points: Floats) -> tuple[complex, Floats]:
    """Exact for the polygon, so corners alone and a dense trace of them give the same terms."""
    steps = np.roll(points, -1) - points
    points, steps = points[steps != 0], steps[steps != 0]
    lengths = np.abs(steps)
    perimeter = lengths.sum()
    directions = steps / lengths
    # The second derivative is a spike at each corner, of the size of the change of direction.
    bends = directions - np.roll(directions, 1)
    phases = np.exp(-2j * np.pi * (np.cumsum(lengths) - lengths) / perimeter)
    powers = np.cumprod(np.broadcast_to(phases, (TERMS // 2, len(phases))), axis=0)
    sums = np.stack([powers @ bends, (powers @ bends.conj()).conj()], axis=1).ravel()
    centre = ((points + steps / 2) * lengths).sum() / perimeter
    return centre, -perimeter * sums / (2 * np.pi * FREQUENCIES) ** 2


def _canonical(terms: Floats) -> tuple[Floats, float, bool]:
    """Turn the first term real, and start where the other terms line up best with it."""
    relative = FREQUENCIES - 1
    turned = terms * np.exp(-1j * np.angle(terms[0]))
    # The best start is where the outline reaches farthest along the first term's circle.
    start = 2 * np.pi * np.argmax((turned @ _STARTS).real) / _SAMPLES
    for _ in range(5):
        shifted = turned * np.exp(1j * relative * start)
        curvature = (relative**2 * shifted).real.sum()
        if curvature > 1e-12:
            start -= np.clip((relative * shifted).imag.sum() / curvature, -0.02, 0.02)
    shifted = turned * np.exp(1j * relative * start)
    mirrored = bool(shifted.imag[np.argmax(np.abs(shifted.imag))] < 0)
    angle = float(np.angle(terms[0] * np.exp(1j * start)))
    return shifted.conj() if mirrored else shifted, angle, mirrored
