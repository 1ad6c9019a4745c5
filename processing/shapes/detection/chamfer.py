"""Oriented chamfer matching: try a shape at every place, size, angle and mirroring, coarsely.

Dilated maps of edge strength stand in for the distance transform.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Floats, Integers, Pixels
from processing.compiling import compiled
from processing.shapes.detection.edges import DIRECTIONS, boundary_maps

_POINTS, _ANGLES = 48, 24
_RADIUS = 13.0  # The shape's size in pixels, to which each level of the picture is scaled.
_MARGIN = 48


@dataclass(frozen=True)
class ChamferParameters:
    """Chosen by hand, for recall on pasted scenes of the training classes."""

    largest: float = 0.5  # The shape's root mean square radius, over the picture's shorter side.
    size_step: float = 1.17
    sizes: int = 11
    size_bonus: float = 10  # For each point, and each unit of log size.
    clutter_penalty: float = 0.6  # Times the local density of edges.
    peaks_in_level: int = 6


PARAMETERS = ChamferParameters()


@dataclass(frozen=True)
class Level:
    rewards: Pixels  # For each direction, with a margin.
    scale: float  # The picture's pixels for each of this level's.


def pyramid(lab: Floats) -> list[Level]:
    """Maps of the reward for meeting an edge, at each size that a shape may have."""
    levels = []
    for size in PARAMETERS.largest / PARAMETERS.size_step ** np.arange(PARAMETERS.sizes):
        scale = size * min(lab.shape[:2]) / _RADIUS
        double = cv2.resize(lab, None, fx=2 / scale, fy=2 / scale, interpolation=cv2.INTER_AREA)
        near = [
            cv2.dilate(edges, np.ones((3, 3), np.uint8))[1::2, 1::2]
            for edges in boundary_maps(double)
        ]
        # Where edges run every way, meeting one is no evidence.
        density = cv2.blur(np.mean(near, axis=0), (7, 7))
        rewards = (np.array(near) - PARAMETERS.clutter_penalty * density).clip(-0.3, 1) * 190 + 60
        margins = [(0, 0), (_MARGIN, _MARGIN), (_MARGIN, _MARGIN)]
        levels.append(Level(np.pad(rewards.astype(np.uint8), margins, constant_values=40), scale))
    return levels


def best_placements(shape: Floats, levels: list[Level], count: int) -> list[Floats]:
    """Give copies of a shape at its `count` best poses, in the picture's pixels.

    `shape` is x + iy at equal steps, with a mean of 0 and a root mean square radius of 1.
    """
    turns = np.exp(2j * np.pi * np.arange(_ANGLES) / _ANGLES)[:, None]
    poses = np.vstack([shape * turns, shape.conj() * turns])
    step = len(shape) // _POINTS
    tangents = (np.roll(poses, -1, axis=1) - np.roll(poses, 1, axis=1))[:, ::step]
    directions = np.rint(np.angle(1j * tangents) / np.pi * DIRECTIONS).astype(int) % DIRECTIONS
    x, y = (
        np.rint(axis[:, ::step] * _RADIUS).clip(-_MARGIN, _MARGIN).astype(int) + _MARGIN
        for axis in (poses.real, poses.imag)
    )
    found = []
    for level in levels:
        _, height, width = level.rewards.shape
        # A small shape has more places to match by accident.
        bonus = PARAMETERS.size_bonus * _POINTS * np.log(level.scale)
        starts = (directions * height + y) * width + x
        best = _sweep(
            level.rewards.ravel(), starts, height - 2 * _MARGIN, width - 2 * _MARGIN, width
        )
        peaks = np.flatnonzero(best >= cv2.dilate(best, np.ones((5, 5), np.uint8)))
        for peak in peaks[
            np.argsort(-best.ravel()[peaks], kind="stable")[: PARAMETERS.peaks_in_level]
        ]:
            row, column = divmod(peak, best.shape[1])
            totals = level.rewards.ravel()[starts + row * width + column].sum(axis=1, dtype=int)
            for pose in np.argsort(-totals, kind="stable")[:2]:
                centre = complex(column + 0.75, row + 0.75)
                found.append((totals[pose] + bonus, (poses[pose] * _RADIUS + centre) * level.scale))
    return [placed for _, placed in sorted(found, key=lambda pair: -pair[0])[:count]]


@compiled
def _sweep(rewards: Pixels, starts: Integers, rows: int, columns: int, stride: int) -> Integers:
    """The best pose's total at each place."""
    best, totals = np.zeros((rows, columns), np.uint16), np.empty(columns, np.uint16)
    for row in range(rows):
        best_row = best[row]
        for pose in range(len(starts)):
            totals[:] = 0
            for point in range(0, starts.shape[1], 4):
                at = starts[pose, point : point + 4]
                a, b = rewards[at[0] + row * stride :], rewards[at[1] + row * stride :]
                c, d = rewards[at[2] + row * stride :], rewards[at[3] + row * stride :]
                for n in range(columns):
                    totals[n] += (
                        np.uint16(a[n]) + np.uint16(b[n]) + np.uint16(c[n]) + np.uint16(d[n])
                    )
            for n in range(columns):
                best_row[n] = max(best_row[n], totals[n])
    return best
