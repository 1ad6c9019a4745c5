"""An active contour: bend a placed shape onto a picture's edges, and measure how well it fits."""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Floats, Integers
from processing.compiling import compiled
from processing.shapes.detection.edges import DIRECTIONS

_STEPS = 8  # To each side of the outline, along its normal.
_OFFSETS = np.arange(-_STEPS, _STEPS + 1) / _STEPS


@dataclass(frozen=True)
class FitParameters:
    """Chosen by hand on pasted scenes of the training classes. `fit_classifier` depends on them."""

    reaches: tuple[float, ...] = (0.26, 0.17, 0.12)  # Of the shape's size, in each round.
    # Against moving, turning and scaling, shearing, and three kinds of bending.
    stiffness: tuple[float, ...] = (1e-4, 1e-3, 0.04, 0.2, 0.2, 0.2)
    jump_cost: float = 0.11  # For each step between the offsets of neighbouring points.
    offset_cost: float = 0.004  # For the square of a point's own offset, in steps.


PARAMETERS = FitParameters()
_JUMP_COST, _OFFSET_COST = PARAMETERS.jump_cost, PARAMETERS.offset_cost  # Numba reads no classes.


@dataclass(frozen=True)
class Fit:
    points: Floats  # x + iy.
    evidence: Floats  # Features of edge support, contrast and deformation, for a classifier.


def fitted(placed: Floats, maps: Floats, lab: Floats) -> Fit:
    """Alternately snap points (x + iy) to edges, and fit a stiff deformation to them."""
    size = float(np.std(placed))
    unit = (placed - placed.mean()) / size
    # An affine map, and a little bending, for another instance or another view.
    basis = np.stack(
        [np.ones_like(unit), unit, unit.conj(), unit**2, abs(unit) ** 2, unit.conj() ** 2], 1
    )
    stiffness = len(unit) * np.diag(PARAMETERS.stiffness)
    shape, change = placed, np.zeros(len(stiffness), complex)
    for reach in PARAMETERS.reaches:
        normals = _normals(shape)
        offsets, support = _snap(maps, shape, normals, reach * size * _OFFSETS)
        points = shape + normals * offsets
        weighted = basis.conj().T * (support + 0.05)
        change = np.linalg.solve(weighted @ basis + stiffness, weighted @ (points - placed))
        shape = placed + basis @ change
    points = (2 * points + np.roll(points, 1) + np.roll(points, -1)) / 4
    return Fit(points, _evidence(points, offsets / size, support, change / size, maps, lab))


def _evidence(
    points: Floats, offsets: Floats, support: Floats, change: Floats, maps: Floats, lab: Floats
) -> Floats:
    count, normals, size = len(points), _normals(points), float(np.std(points))
    depths = np.array([-7, -4.5, -2, 2, 4.5, 7])[:, None]
    places = points + normals * depths
    x, y = places.real.astype(np.float32), places.imag.astype(np.float32)
    bands = cv2.remap(lab, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    contrast = np.linalg.norm(bands[2] - bands[3], axis=1)
    # An object's colour carries on along its outline, where the background's need not.
    drifts = [np.linalg.norm(band - np.roll(band, 3, axis=0), axis=1) for band in bands[[2, 3]]]
    gaps = np.linalg.norm(bands[1, ::3, None] - bands[[1, 4], None, ::3], axis=3)
    own, other = np.sort(gaps, axis=2)[..., 2:6].mean(axis=2)
    beside = [_snap(maps, ring, normals, _OFFSETS)[1].mean() for ring in places[[0, -1]]]
    exact = _snap(maps, points, normals, _OFFSETS)[1]
    runs = np.cumsum(np.r_[0, exact, exact])
    turning = np.abs(np.angle(np.roll(normals, 3) / normals))
    height, width = lab.shape[:2]
    is_outside = (abs(x[2] - width / 2) > width / 2 - 3) | (abs(y[2] - height / 2) > height / 2 - 3)
    return np.array(
        [
            support.mean(),
            exact.mean(),
            *np.percentile(exact, [20, 35, 50]),
            *((runs[n : n + count] - runs[:count]).max() / n for n in (count // 3, count * 2 // 3)),
            np.average(exact, weights=turning + 1e-3),
            *beside,
            *np.log1p(np.percentile(contrast, [20, 50])),
            *(np.log1p(np.median(values)) for values in (*drifts, own, other)),
            (other > 1.5 * own).mean(),
            np.abs(offsets).mean() * 10,
            np.abs(np.diff(offsets)).mean() * 30,
            abs(change[2]),
            np.abs(change[3:]).sum(),
            np.log(size / min(height, width)),
            np.log(np.abs(np.diff(points)).sum() / size),
            turning.mean(),
            is_outside.mean(),
        ]
    )


def _normals(points: Floats) -> Floats:
    """Outward unit normals."""
    tangents = np.roll(points, -1) - np.roll(points, 1)
    winding = np.sign(np.vdot(points, tangents).imag)
    return -1j * winding * tangents / (np.abs(tangents) + 1e-9)


def _snap(maps: Floats, points: Floats, normals: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """The offsets along the normals that follow boundaries most smoothly, and the support there."""
    directions = np.rint(np.angle(normals) / np.pi * DIRECTIONS).astype(int) % DIRECTIONS
    path, support = _best_path(maps, points, normals, directions, steps)
    return steps[path], support


@compiled
def _best_path(
    maps: Floats, points: Floats, normals: Floats, directions: Integers, steps: Floats
) -> tuple[Integers, Floats]:
    """The Viterbi path through each point's possible offsets, and the edge strength along it."""
    count, choices = len(points), len(steps)
    rewards = np.zeros((count, choices))
    for n in range(count):
        for choice in range(choices):
            place = points[n] + normals[n] * steps[choice]
            x, y = round(place.real), round(place.imag)
            if 0 <= x < maps.shape[2] and 0 <= y < maps.shape[1]:
                rewards[n, choice] = maps[directions[n], y, x]
    # A little more than once around, so that the two ends agree.
    overlap = count // 8
    totals = np.zeros((count + 2 * overlap + 1, choices))
    came_from = np.zeros(totals.shape, np.int64)
    for n in range(1, len(totals)):
        for choice in range(choices):
            best = -np.inf
            for last in range(max(choice - 3, 0), min(choice + 4, choices)):
                total = totals[n - 1, last] - _JUMP_COST * abs(choice - last)
                if total > best:
                    best, came_from[n, choice] = total, last
            reward = rewards[(n - 1 - overlap) % count, choice]
            totals[n, choice] = best + reward - _OFFSET_COST * (choice - _STEPS) ** 2
    path, support, choice = np.empty(count, np.int64), np.empty(count), totals[-1].argmax()
    for n in range(len(totals) - 1, overlap, -1):
        at = n - 1 - overlap
        if at < count:
            path[at], support[at] = choice, rewards[at, choice]
        choice = came_from[n, choice]
    return path, support
