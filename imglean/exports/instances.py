"""The object instances in a picture, from which all detection and segmentation formats are made."""

import hashlib
from dataclasses import dataclass

import cv2
import numpy as np

from cluster.run.rows import Row
from imglean.dataset.outlines import stored_instances
from processing.arrays import Floats, Pixels, Points

_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Instance:
    """One object. Points are (x, y) in pixels, and (0, 0) is the picture's top left corner."""

    outline: Points
    holes: list[Points]
    pieces: list[Points]  # Further parts, which something in front has cut off.

    @property
    def loops(self) -> list[Points]:
        return [self.outline, *self.holes, *self.pieces]

    @property
    def box(self) -> Floats:
        """The bounding box as left, top, width and height."""
        points = np.vstack(self.loops)
        low, high = points.min(axis=0), points.max(axis=0)
        return np.concatenate([low, high - low])

    @property
    def area(self) -> float:
        """In square pixels, less the holes."""
        areas = [cv2.contourArea(loop.astype(np.float32)) for loop in self.loops]
        return sum(areas) - 2 * sum(areas[1 : 1 + len(self.holes)])

    def polygon(self) -> Points:
        """A single loop, which joins holes and pieces to the outline by cuts of no width."""
        polygon = self.outline
        for loop in self.loops[1:]:
            gaps = np.linalg.norm(polygon[:, None] - loop, axis=2)
            here, there = np.unravel_index(gaps.argmin(), gaps.shape)
            parts = polygon[: here + 1], loop[there:], loop[: there + 1], polygon[here:]
            polygon = np.vstack(parts)
        return polygon

    def draw(self, mask: Pixels, value: int) -> None:
        """Fill the object's pixels in a mask of the picture's size."""
        # OpenCV puts (0, 0) at the centre of the first pixel.
        loops = [((loop - 0.5) * 2**_SUBPIXEL_BITS).round().astype(np.int32) for loop in self.loops]
        cv2.fillPoly(mask, loops, (value,), shift=_SUBPIXEL_BITS)


def instances_of(row: Row) -> list[Instance]:
    """A row's instances, scaled to its `width` and `height`. The main one is first."""
    return [Instance(one.outline, one.holes, one.pieces) for one in stored_instances(row)]


def instances_digest(row: Row) -> str:
    """A digest of a row's instances, by which an updated export sees that they have changed."""
    loops = (loop for found in instances_of(row) for loop in found.loops)
    return hashlib.sha256(b"|".join(loop.tobytes() for loop in loops)).hexdigest()
