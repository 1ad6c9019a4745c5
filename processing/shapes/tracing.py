"""From an image's bytes to its objects' outlines, at the least resolution needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from processing.arrays import Pixels, Points
from processing.images.decoding import Picture, decode
from processing.segmentation.masks import WORKING_SIDE, exact_mask, segment
from processing.shapes.outlines import Outline, outlines_of

_DETAILED_SIDE = 1600
_SMALL = 0.4  # Of the picture's longer side.


@dataclass(frozen=True)
class Tracing:
    outlines: list[Outline]  # The main object first, in the pixels of the decoded picture.
    picture: Picture
    minor: Sequence[Outline] = ()  # Objects that are not prominent, though a name may mean them.

    def in_original(self, points: Points) -> Points:
        """As (x, y) in the upright original, whose top left corner is (0, 0)."""
        picture = self.picture
        return (points + 0.5) * np.divide((picture.width, picture.height), picture.rgb.shape[1::-1])

    def polygon(self, contour: Points) -> Points:
        """A contour with fewer points, all within half a pixel of it, in the upright original."""
        simple = cv2.approxPolyDP(contour, 0.5, True)[:, 0]
        return self.in_original(simple if len(simple) > 2 else contour)

    def mask(self, count: int | None = 1) -> Pixels:
        """The first `count` objects, white on black, at the original's size."""
        mask: Pixels = np.zeros(self.picture.rgb.shape[:2], np.uint8)
        for outline in self.outlines[:count]:
            cv2.fillPoly(mask, [outline.points, *outline.holes], (255,))
            cv2.fillPoly(mask, list(outline.pieces), (255,))
        mask = cv2.resize(mask, (self.picture.width, self.picture.height))
        return cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)[1]


def trace(data: bytes) -> Tracing:
    """Decode an image and outline its objects. Raises `Refusal`."""
    picture = decode(data, WORKING_SIDE)
    found = segment(picture.rgb, picture.alpha)
    outlines = outlines_of(found)
    side = max(picture.width, picture.height)
    if side <= WORKING_SIDE or not outlines or found.doubt:
        return Tracing(outlines, picture)
    if found.is_exact:
        detailed = decode(data, _DETAILED_SIDE)
        if exact := exact_mask(detailed.rgb, detailed.alpha):
            return Tracing(outlines_of(exact), detailed)
    elif side > 1.5 * WORKING_SIDE and len(outlines) == 1:
        return _closer(data, picture, outlines[0]) or Tracing(outlines, picture)
    return Tracing(outlines, picture)


def _closer(data: bytes, picture: Picture, outline: Outline) -> Tracing | None:
    """Trace a small object on a plain backdrop again, from a larger decode of its surroundings."""
    low, high = outline.points.min(axis=0), outline.points.max(axis=0) + 1
    extent = (high - low).max()
    if extent > _SMALL * WORKING_SIDE:
        return None
    detailed = decode(data, min(_DETAILED_SIDE, int(0.7 * WORKING_SIDE**2 / extent)))
    zoom = len(detailed.rgb) / len(picture.rgb)
    start = np.maximum((low - 0.2 * extent) * zoom, 0).astype(int)
    end = ((high + 0.2 * extent) * zoom).astype(int)
    found = segment(np.ascontiguousarray(detailed.rgb[start[1] : end[1], start[0] : end[0]]))
    if found.doubt or not (closer := outlines_of(found)):
        return None
    loops = closer[0].points, *closer[0].holes
    points, *holes = ((loop + start).astype(np.int32) for loop in loops)
    return Tracing([replace(closer[0], points=points, holes=holes)], detailed)
