"""Recognise what is laid beside a specimen: rulers, scale bars, cards, labels and coins.

They are made things, and so are far more exactly rectangular or round than anything that grew.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Points
from processing.specimens.regions import Region


@dataclass(frozen=True)
class PropParameters:
    """Between the values of the props and the specimens on the tuning half of `specimens`."""

    min_fill: float = 0.9  # Of the quadrilateral around it. An ellipse fills 0.79.
    corner_gap: float = 0.13  # Of the shorter side. A rod with round ends leaves 0.21.
    max_skew: float = 0.25  # The cosine at a corner, which perspective raises from 0.
    max_slant: float = 0.1  # The sine of a side's angle to the main axes,
    min_straight: float = 0.8  # along this share of a rectilinear outline.
    min_round_radius: float = 12  # Pixels. Anything smaller looks round.
    roundness: float = 0.012  # The radius's standard deviation, as a share of its mean.


PARAMETERS = PropParameters()


def _rectangle_of(outline: Points) -> Points | None:
    """The four corners of an outline that is a rectangle, perhaps seen a little askew."""
    points = np.asarray(outline, np.float32)
    hull = cv2.convexHull(points)
    candidates = [cv2.boxPoints(cv2.minAreaRect(hull))]
    if len(hull) > 4:
        candidates.append(cv2.approxPolyN(hull, 4, ensure_convex=True).reshape(-1, 2))
    for corners in candidates:
        sides = np.diff(corners, axis=0, append=corners[:1])
        lengths = np.linalg.norm(sides, axis=1)
        if len(corners) != 4 or lengths.min() < 1:
            continue
        cosines = (sides * np.roll(sides, 1, axis=0)).sum(axis=1) / lengths / np.roll(lengths, 1)
        gaps = np.linalg.norm(points - corners[:, None], axis=2).min(axis=1)
        if (
            cv2.contourArea(points) > PARAMETERS.min_fill * cv2.contourArea(corners)
            and np.sort(gaps)[-2] < PARAMETERS.corner_gap * lengths.min() + _blur_allowance(lengths)
            and np.abs(cosines).max() < PARAMETERS.max_skew
            and (np.abs(lengths[:2] / lengths[2:] - 1) < 0.3).all()
        ):
            return corners
    return None


def _blur_allowance(sides: Points) -> float:
    """Blur rounds the corners of a thin bar, but a small seed must not pass for one."""
    return 1.0 if sides.max() > 8 * sides.min() else 0.0


def is_rectangle(region: Region) -> bool:
    return corners_of(region) is not None


def corners_of(region: Region) -> Points | None:
    """The corners of a rectangular region. Writing or ticks may have cut notches in its edge."""
    if region.area < 150 or region.solidity < 0.7:
        return None
    reach = int(0.1 * min(cv2.minAreaRect(region.contour)[1])) + 1
    closed = cv2.morphologyEx(
        np.pad(region.mask, reach), cv2.MORPH_CLOSE, np.ones((min(reach, 15) | 1,) * 2, np.uint8)
    )
    return _rectangle_of(Region(closed, region.left - reach, region.top - reach).contour)


def is_rectilinear(region: Region) -> bool:
    """Whether the outline is made of straight lines at right angles, as a stack of labels is."""
    extent = np.sqrt(region.area)
    corners = cv2.approxPolyDP(region.contour, 1.5 + 0.01 * extent, True)[:, 0] @ [1, 1j]
    sides = np.roll(corners, -1) - corners
    if extent < 30 or len(sides) < 4:
        return False
    sides = sides * np.exp(-1j * np.angle(sides[abs(sides).argmax()]))
    along, across = (
        abs(sides)[abs(part) < PARAMETERS.max_slant * abs(sides)].sum() / abs(sides).sum()
        for part in (sides.imag, sides.real)
    )
    # A blade of grass has parallel sides too, but nothing that runs across them.
    return bool(along + across > PARAMETERS.min_straight and min(along, across) > 0.15)


def is_prop(region: Region) -> bool:
    return is_rectangle(region) or is_rectilinear(region)


def is_disc(region: Region, tolerance: float = PARAMETERS.roundness) -> bool:
    radii = np.linalg.norm(region.contour - cv2.minEnclosingCircle(region.contour)[0], axis=1)
    is_large = radii.mean() >= PARAMETERS.min_round_radius
    return bool(is_large and radii.std() < tolerance * radii.mean() + 0.3)
