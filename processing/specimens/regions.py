"""A connected region of a picture, and its outline between the pixels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from processing.arrays import Floats, Pixels, Points
from processing.shapes.polygons import signed_area, smoothed

MARGIN = 8  # Pixels around a region's box.
Window = tuple[slice, slice]

_TRACED_SIDE, _MAX_ZOOM = 600, 8  # A smaller region is enlarged before it is traced.


@dataclass(frozen=True)
class Region:
    mask: Pixels  # 1 on the region, in a box with a margin where the picture allows one.
    left: int
    top: int

    @property
    def window(self) -> Window:
        height, width = self.mask.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    @cached_property
    def area(self) -> int:
        return cv2.countNonZero(self.mask)

    @cached_property
    def contour(self) -> Pixels:
        """The pixels along the outer boundary, as (x, y) in the picture."""
        found = cv2.findContours(self.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        return max(found, key=len)[:, 0] + np.array([self.left, self.top], np.int32)

    @cached_property
    def solidity(self) -> float:
        """The area within the outer boundary, as a share of the convex hull's."""
        hull = cv2.contourArea(cv2.convexHull(self.contour))
        return cv2.contourArea(self.contour) / max(hull, 1)

    def share_on_border(self, shape: tuple[int, ...], within: float = 0) -> float:
        """The share of the outer boundary within so many pixels of a picture's edge."""
        gaps = np.minimum(self.contour, np.array(shape[1::-1]) - 1 - self.contour).min(axis=1)
        return float((gaps <= within).mean())

    def parts(self, mask: Pixels, min_area: float = 1) -> list["Region"]:
        """The connected regions of another mask of this box."""
        return [
            Region(part.mask, part.left + self.left, part.top + self.top)
            for part in regions_of(mask, min_area)
        ]


def regions_of(mask: Pixels, min_area: float = 1) -> Iterator[Region]:
    """The connected components of a mask of 0 and 1."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    for label in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= min_area) + 1:
        x, y, width, height = stats[label, :4].tolist()
        left, top = max(x - MARGIN, 0), max(y - MARGIN, 0)
        box = labels[top : y + height + MARGIN, left : x + width + MARGIN]
        yield Region((box == label).view(np.uint8), left, top)


def loops_of(coverage: Floats, min_hole: float) -> list[Points]:
    """The outline where the share of each pixel that is covered crosses a half, then its holes.

    Points are (x, y) from the top left corner of the first pixel. `min_hole` is a share of the
    area. Gives nothing if nothing is covered.
    """
    zoom = int(np.clip(_TRACED_SIDE // max(coverage.shape), 1, _MAX_ZOOM))
    mask = (cv2.resize(coverage, None, fx=zoom, fy=zoom) >= 0.5).view(np.uint8)
    contours, family = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    if not areas.any():
        return []
    outer = int(areas.argmax())
    holes = np.flatnonzero((family[0, :, 3] == outer) & (areas > min_hole * areas[outer]))
    loops = [_offset(smoothed(contours[outer][:, 0]), 0.45)]
    loops += [_offset(smoothed(contours[hole][:, 0]), -0.45) for hole in holes.tolist()]
    return [(loop + 0.5) / zoom for loop in loops]


def _offset(loop: Points, distance: float) -> Points:
    """Move a loop outwards. A trace follows the centres of pixels, which lie inside the edge."""
    path = loop @ [1, 1j]
    tangents = np.roll(path, -2) - np.roll(path, 2)
    path = path - 1j * np.sign(signed_area(loop)) * distance * tangents / (abs(tangents) + 1e-9)
    return np.stack([path.real, path.imag], axis=1)
