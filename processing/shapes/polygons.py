"""Checks and measures of closed polygons."""

import cmath

import numpy as np

from processing.arrays import Floats, Points


class DegenerateOutline(ValueError):
    pass


def centred(outline: Points) -> tuple[Floats, complex]:
    """The points as x + iy around their mean, clockwise in an image, and that mean.

    Raises `DegenerateOutline` if the points are not finite or enclose no area.
    """
    outline = np.ascontiguousarray(outline, float)
    if outline.ndim != 2 or outline.shape[1] != 2 or len(outline) < 3:
        raise DegenerateOutline("an outline needs three or more (x, y) points")
    points = outline.view(complex)[:, 0]
    origin = complex(points.sum()) / len(points)
    if not cmath.isfinite(origin):
        raise DegenerateOutline("the outline has a point that is not finite")
    points = points - origin
    area = (np.vdot(points[:-1], points[1:]) + points[-1].conjugate() * points[0]).imag / 2
    if abs(area) <= 1e-9 * np.vdot(points, points).real / len(points):
        raise DegenerateOutline("the outline encloses no area")
    return points if area > 0 else points[::-1].copy(), origin


def resample(outline: Points, count: int, start: float = 0) -> Points:
    """`count` points at equal steps along a closed outline, from the share `start` of the way."""
    closed = np.vstack([outline, outline[:1]]).astype(float)
    lengths = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(closed, axis=0).T))])
    steps = np.arange(count) * lengths[-1] / count
    if start:
        steps = (steps + start * lengths[-1]) % lengths[-1]
    return np.stack([np.interp(steps, lengths, closed[:, axis]) for axis in (0, 1)], axis=1)


def smoothed(trace: Points) -> Points:
    """Smooth away the stairs of a trace of pixels, whose length depends on their direction."""
    weights = {-2: 1, -1: 2, 0: 2, 1: 2, 2: 1} if len(trace) > 40 else {0: 8}
    return np.sum([weight * np.roll(trace, by, axis=0) for by, weight in weights.items()], 0) / 8


def signed_area(outline: Points) -> float:
    """The shoelace area, which is positive if the outline runs clockwise in an image."""
    x, y = (outline - outline[0]).T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def _matched_to(outline: Points, reference: Points) -> Points:
    """The same points, from the start and in the direction that best follow `reference`'s.

    Both have the same number of points, at equal steps. Rotation and mirroring are allowed for.
    """
    target = np.fft.fft((reference - reference.mean(axis=0)) @ [1, 1j]).conj()
    options = []
    for points in (outline, outline[::-1]):
        path = (points - points.mean(axis=0)) @ [1, 1j]
        is_mirrored = signed_area(points) * signed_area(reference) < 0
        overlaps = np.abs(np.fft.ifft(np.fft.fft(path.conj() if is_mirrored else path) * target))
        # A symmetric shape fits its mirror image as well, and must not flip by chance.
        options.append((overlaps.max() * (1 - 0.002 * is_mirrored), overlaps.argmax(), points))
    _, start, points = max(options, key=lambda option: option[0])
    return np.roll(points, -start, axis=0)


def laid_on(outline: Points, reference: Points) -> Points:
    """Procrustes fit: `outline` moved, scaled, rotated and perhaps mirrored onto `reference`."""
    outline = _matched_to(resample(outline, len(reference)), reference)
    path, target = ((points - points.mean(axis=0)) @ [1, 1j] for points in (outline, reference))
    path = path.conj() if signed_area(outline) * signed_area(reference) < 0 else path
    path = path * np.exp(1j * np.angle(np.vdot(path, target))) * np.std(target) / np.std(path)
    return np.stack([path.real, path.imag], axis=1) + reference.mean(axis=0)
