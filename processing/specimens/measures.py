"""The traditional measures of an outline, in the units of its points."""

from typing import NamedTuple

import cv2
import numpy as np

from processing.arrays import Points
from processing.shapes.polygons import signed_area


class Measures(NamedTuple):
    area: float  # Within the outer boundary.
    perimeter: float
    length: float  # The greatest distance between two points: the maximum Feret diameter.
    width: float  # The extent at right angles to that.
    circularity: float  # 4 pi area / perimeter squared, which is 1 for a circle.
    solidity: float  # The area, as a share of the convex hull's.


def measures_of(outline: Points) -> Measures:
    area = abs(signed_area(outline))
    perimeter = float(np.linalg.norm(outline - np.roll(outline, 1, axis=0), axis=1).sum())
    hull = outline[
        cv2.convexHull(outline.astype(np.float32), returnPoints=False).ravel().astype(int)
    ]
    path = hull @ [1, 1j]
    chords = (path[:, None] - path).ravel()
    longest = chords[np.abs(chords).argmax()]
    width = float(np.ptp((path * abs(longest) / longest).imag))
    circularity, solidity = 4 * np.pi * area / perimeter**2, area / abs(signed_area(hull))
    return Measures(area, perimeter, float(abs(longest)), width, circularity, min(solidity, 1))
