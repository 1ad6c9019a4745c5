"""The closed outline of each object in a mask, and whether it is fit to cluster."""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Floats, Pixels, Points
from processing.segmentation.masks import Segmentation, segment


@dataclass(frozen=True)
class OutlineParameters:
    """Chosen by eye, from the outlines of the training names of `pools`."""

    min_area: float = 0.002  # Of the picture. Anything smaller is no object.
    max_objects: int = 50
    min_hole: float = 0.01  # Of its object.
    partial_weight: float = 0.4  # For the area of a partly seen object, in choosing the main one.
    # The limit of each flaw.
    small: float = 0.01  # Of the picture.
    cut_off: float = 0.15  # The share of the outline that lies on the picture's edge.
    box: float = 0.95  # Of the least rectangle around it.
    blob: float = 0.14  # The segmentation's doubt.
    fragment: float = 0.3  # The area of the pieces beside it, against its own.
    ragged: float = 1.3  # Its length, against that of its Douglas-Peucker polygon.


PARAMETERS = OutlineParameters()


@dataclass(frozen=True)
class Outline:
    points: Points  # Pixel centres along the outer boundary.
    holes: list[Points]  # The larger ones, such as a cup's handle.
    flaw: str | None  # Why it is not fit to cluster.
    # The rest come from the neural segmenter.
    pieces: tuple[Points, ...] = ()  # Further parts, which something in front has cut off.
    confidence: float | None = None  # The expected IoU with the true mask,
    evidence: Floats | None = None  # and what that was predicted from.
    embedding: Floats | None = None  # The mean patch token inside it.

    @property
    def area(self) -> float:
        return cv2.contourArea(self.points)


def weight_as_main(outline: Outline) -> float:
    """A whole object goes before a somewhat larger one that is partly out of sight."""
    is_partial = outline.flaw in ("cut off", "overlapped")
    return outline.area * (PARAMETERS.partial_weight if is_partial else 1)


def find_outlines(rgb: Pixels, alpha: Pixels | None = None) -> list[Outline]:
    """Segment a picture with the classic method, and outline each object, the main one first."""
    return outlines_of(segment(rgb, alpha))


def outlines_of(found: Segmentation, min_area: float = PARAMETERS.min_area) -> list[Outline]:
    """Outline each connected component of the mask, the main one first."""
    mask = found.mask
    contours, family = cv2.findContours(mask, cv2.RETR_TREE, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return []
    areas, parents = np.array([cv2.contourArea(contour) for contour in contours]), family[0, :, 3]
    order = np.argsort(-areas, kind="stable")
    objects = order[(parents[order] < 0) & (areas[order] >= max(min_area * mask.size, 4))]
    outlines = []
    for own in objects[: PARAMETERS.max_objects]:
        holes = order[(parents[order] == own) & (areas[order] > PARAMETERS.min_hole * areas[own])]
        flaw = _flaw(contours[own], [contours[other] for other in objects if other != own], found)
        outlines.append(
            Outline(contours[own][:, 0], [contours[hole][:, 0] for hole in holes], flaw)
        )
    return sorted(outlines, key=weight_as_main, reverse=True)


def _flaw(contour: Points, others: list[Points], found: Segmentation) -> str | None:
    height, width = found.mask.shape
    x, y = contour[:, 0].T
    area = cv2.contourArea(contour)
    _, (long, short), _ = cv2.minAreaRect(contour)
    smooth = cv2.approxPolyDP(contour, 0.012 * np.hypot(long, short), True)
    if area < PARAMETERS.small * height * width:
        return "small"
    if ((x <= 0) | (y <= 0) | (x >= width - 1) | (y >= height - 1)).mean() > PARAMETERS.cut_off:
        return "cut off"
    if area > PARAMETERS.box * long * short:
        return "box"  # Most likely a photo with a margin.
    if found.doubt > PARAMETERS.blob:
        return "blob"  # A guess at where the object is, with no clear edge.
    if _area_beside(contour, others) > PARAMETERS.fragment * area:
        return "fragment"
    roughness = cv2.arcLength(contour, True) / cv2.arcLength(smooth, True)
    if not found.is_exact and roughness > PARAMETERS.ragged:
        return "ragged"
    return None


def _area_beside(contour: Points, others: list[Points]) -> float:
    """The area of the pieces that nearly touch this one, and so are probably parts of it."""
    if not others:
        return 0
    reach = 0.06 * np.sqrt(cv2.contourArea(contour)) + 2
    own = contour[::4, 0].astype(np.float32)
    return sum(
        cv2.contourArea(other)
        for other in others[:8]
        if np.linalg.norm(other[::4] - own, axis=2).min() < reach
    )
