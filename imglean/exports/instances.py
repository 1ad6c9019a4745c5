"""The object instances in a picture, from which all detection and segmentation formats are made."""

import hashlib
from dataclasses import dataclass

import cv2
import numpy as np

from cluster.run.rows import Row
from imglean.dataset.outlines import outline_loops
from processing.arrays import Floats, Pixels, Points

_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Instance:
    """One object. Points are (x, y) in pixels, and (0, 0) is the picture's top left corner."""

    outline: Points
    holes: list[Points]

    @property
    def box(self) -> Floats:
        """The bounding box as left, top, width and height."""
        low, high = self.outline.min(axis=0), self.outline.max(axis=0)
        return np.concatenate([low, high - low])

    @property
    def area(self) -> float:
        """In square pixels, less the holes."""
        outer, *holes = (
            cv2.contourArea(loop.astype(np.float32)) for loop in (self.outline, *self.holes)
        )
        return outer - sum(holes)

    def polygon(self) -> Points:
        """A single loop, in which each hole is joined to the outline by a cut of no width."""
        polygon = self.outline
        for hole in self.holes:
            gaps = np.linalg.norm(polygon[:, None] - hole, axis=2)
            here, there = np.unravel_index(gaps.argmin(), gaps.shape)
            parts = polygon[: here + 1], hole[there:], hole[: there + 1], polygon[here:]
            polygon = np.vstack(parts)
        return polygon

    def draw(self, mask: Pixels, value: int) -> None:
        """Fill the object's pixels in a mask of the picture's size."""
        # OpenCV puts (0, 0) at the centre of the first pixel.
        loops = [
            ((loop - 0.5) * 2**_SUBPIXEL_BITS).round().astype(np.int32)
            for loop in (self.outline, *self.holes)
        ]
        cv2.fillPoly(mask, loops, (value,), shift=_SUBPIXEL_BITS)


def instances_of(row: Row) -> list[Instance]:
    """A row's instances, scaled to its `width` and `height`. A run stores only the main one."""
    outline, *holes = outline_loops(row)
    return [Instance(outline, holes)]


def has_every_instance(row: Row) -> bool:
    """False if an object would go unannotated, which teaches a model that it is background."""
    return bool((row["objects"] or 0) <= len(instances_of(row)))


def instances_digest(row: Row) -> str:
    """A digest of a row's instances, by which an updated export sees that they have changed."""
    loops = (loop for found in instances_of(row) for loop in (found.outline, *found.holes))
    return hashlib.sha256(b"|".join(loop.tobytes() for loop in loops)).hexdigest()
