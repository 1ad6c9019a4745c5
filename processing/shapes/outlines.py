"""The closed outline of each object in a mask, and whether it is fit to cluster."""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Pixels, Points
from processing.segmentation.masks import Segmentation, segment

_LEAST_AREA = 0.002  # Of the picture.
_MAX_DOUBT = 0.14


@dataclass(frozen=True)
class Outline:
    points: Points  # Pixel centres along the outer boundary.
    holes: list[Points]  # The larger ones, such as a cup's handle.
    flaw: str | None  # Why it is not fit to cluster.


def find_outlines(rgb: Pixels, alpha: Pixels | None = None) -> list[Outline]:
    """One for each object, the main one first."""
    return outlines_of(segment(rgb, alpha))


def outlines_of(found: Segmentation) -> list[Outline]:
    mask = found.mask
    contours, family = cv2.findContours(mask, cv2.RETR_TREE, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return []
    areas, parents = np.array([cv2.contourArea(contour) for contour in contours]), family[0, :, 3]
    order = np.argsort(-areas, kind="stable")
    objects = order[(parents[order] < 0) & (areas[order] >= max(_LEAST_AREA * mask.size, 4))]
    outlines = [
        Outline(
            contours[i][:, 0],
            [
                contours[j][:, 0]
                for j in order[(parents[order] == i) & (areas[order] > areas[i] / 100)]
            ],
            _flaw(contours[i], [contours[j] for j in objects if j != i], found),
        )
        for i in objects[:50]
    ]
    # A whole object goes before a somewhat larger thing that reaches in from the edge.
    weights = areas[objects[:50]] * [0.4 if it.flaw == "cut off" else 1 for it in outlines]
    return [outlines[i] for i in np.argsort(-weights, kind="stable")]


def _flaw(contour: Points, others: list[Points], found: Segmentation) -> str | None:
    height, width = found.mask.shape
    x, y = contour[:, 0].T
    area = cv2.contourArea(contour)
    _, (long, short), _ = cv2.minAreaRect(contour)
    smooth = cv2.approxPolyDP(contour, 0.012 * np.hypot(long, short), True)
    if area < 0.01 * height * width:
        return "small"
    if ((x <= 0) | (y <= 0) | (x >= width - 1) | (y >= height - 1)).mean() > 0.15:
        return "cut off"
    if area > 0.95 * long * short:
        return "box"  # Most likely a photo with a margin.
    if found.doubt > _MAX_DOUBT:
        return "blob"  # A guess at where the object is, with no clear edge.
    if _area_beside(contour, others) > 0.3 * area:
        return "fragment"
    if not found.is_exact and cv2.arcLength(contour, True) > 1.3 * cv2.arcLength(smooth, True):
        return "ragged"
    return None


def _area_beside(contour: Points, others: list[Points]) -> float:
    """Of the pieces that nearly touch this one, and so are probably parts of one object."""
    if not others:
        return 0
    reach = 0.06 * np.sqrt(cv2.contourArea(contour)) + 2
    own = contour[::4, 0].astype(np.float32)
    return sum(
        cv2.contourArea(other)
        for other in others[:8]
        if np.linalg.norm(other[::4] - own, axis=2).min() < reach
    )
