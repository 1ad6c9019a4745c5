"""Find and measure a reference object of known size."""

from typing import NamedTuple

import cv2
import numpy as np

from processing.shapes.polygons import signed_area
from processing.specimens.props import corners_of, is_disc
from processing.specimens.regions import Region
from processing.specimens.scenes import Scene

_ASPECTS = {"square": (1, 1.15), "rectangle": (1, 5), "bar": (5, np.inf)}  # Length over width.
_ROUNDNESS = 0.02  # A coin that is seen a little askew is still one.


class Measured(NamedTuple):
    region: Region
    pixels: float  # In the original: a square's side, a disc's diameter, or else the length.


def find_reference(scene: Scene, kind: str) -> Measured | None:
    """The largest "square", "disc", "rectangle" or "bar" that lies wholly in the picture."""
    if kind == "disc":
        found = [region for region in scene.specimens if is_disc(region, _ROUNDNESS)]
    else:
        found = [region for region in scene.props if _has_aspect(region, *_ASPECTS[kind])]
    found = [region for region in found if not region.share_on_border(scene.picture.rgb.shape)]
    if not found:
        return None
    outline = scene.loops(region := max(found, key=lambda region: region.area))[0]
    area = abs(signed_area(outline))
    if kind in ("square", "disc"):
        return Measured(region, float(np.sqrt(area if kind == "square" else 4 * area / np.pi)))
    return Measured(region, max(cv2.minAreaRect(outline.astype(np.float32))[1]))


def _has_aspect(region: Region, least: float, most: float) -> bool:
    short, long = sorted(cv2.minAreaRect(region.contour)[1])
    return bool(least * short <= long <= most * short) and corners_of(region) is not None
