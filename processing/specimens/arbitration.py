"""Choose between a scene's main specimen and the outline that a general segmenter gives.

Thresholding against a backdrop is exact on flat specimens, and knows rulers and labels. A network
is better on solid things with shadows, reflections and pale parts, such as a cup in a shop photo.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Pixels, Points
from processing.specimens import foreground
from processing.specimens.morphology import dilated, filled, opened
from processing.specimens.regions import Region
from processing.specimens.scenes import Scene


@dataclass(frozen=True)
class ArbitrationParameters:
    """Chosen by eye on the tuning half of `specimens`, and on some photos of `products`."""

    max_unexplained: float = 0.05  # Beside a specimen, as a share of its area.
    ringing: float = 8  # In CIELAB units.
    min_cover: float = 0.93  # Of the specimen, by the other outline.
    max_foreign: float = 0.05  # Of the other outline, that lies on props, neighbours or backdrop.
    min_addition: float = 0.03  # To the specimen. For less, a study should not mix two methods.
    speck: float = 0.02  # Of the largest region.
    dust: float = 0.0002  # Of the picture.
    min_beside_prop: float = 0.25  # Of a prop's area. Less is a part of it, like a screen's stand.
    ruler_aspect: float = 4


PARAMETERS = ArbitrationParameters()


def is_clear(scene: Scene) -> bool:
    """Whether the main specimen stands free, with no shadow or doubtful part beside it."""
    main, found = scene.main, scene.foreground
    if found.is_exact:
        return True
    if any(_is_part_of(main, prop) for prop in scene.props):
        return False
    is_faint = np.median(found.contrast[main.window][main.mask > 0]) < foreground.PARAMETERS.faint
    if is_faint and main.area > foreground.PARAMETERS.min_faint_area:
        return True
    patches = cv2.connectedComponents(1 - found.bare)[1]
    x, y = main.contour[0]
    doubtful = (patches == patches[y, x]) & (dilated(_drawn(scene, [main]), 9) == 0)
    # The ringing of a JPEG is thin and faint.
    is_wide = opened(doubtful.view(np.uint8), 13)
    doubtful &= (is_wide > 0) | (found.contrast > PARAMETERS.ringing)
    return bool(doubtful.sum() < PARAMETERS.max_unexplained * main.area)


def is_speck(scene: Scene) -> bool:
    """Whether the main specimen is only a speck beside a rectangular or cut-off subject."""
    limits, main, found = PARAMETERS, scene.main, scene.foreground
    subject = max(found.regions, key=lambda region: region.area)
    if main.area > limits.speck * subject.area:
        return False
    own, other = (np.median(found.contrast[r.window][r.mask > 0]) for r in (main, subject))
    return bool(found.is_exact or own < other / 2 or main.area < limits.dust * found.bare.size)


def is_better(scene: Scene, outline: Points) -> bool:
    """Whether an outline, in the original's pixels, adds a lost part to the main specimen.

    It is not if it misses some of the specimen, or takes in props or the bare backdrop.
    """
    limits, main, found = PARAMETERS, scene.main, scene.foreground
    if any(_is_part_of(main, prop) for prop in scene.props):
        return True
    corners = np.rint(outline / scene.zoom - 0.5).astype(np.int32)
    mask: Pixels = cv2.fillPoly(np.zeros_like(found.bare), [corners], (1,))
    own = _drawn(scene, [main])
    foreign = _drawn(scene, scene.props) | (found.bare & (1 - own))
    return bool(
        (mask & own).sum() > limits.min_cover * own.sum()
        and (mask & foreign).sum() < limits.max_foreign * mask.sum()
        and (mask > dilated(own, 5)).sum() > limits.min_addition * own.sum()
    )


def _is_part_of(region: Region, prop: Region) -> bool:
    short, long = sorted(cv2.minAreaRect(prop.contour)[1])
    if long > PARAMETERS.ruler_aspect * short and region.area > 0.02 * prop.area:
        return False
    if region.area > PARAMETERS.min_beside_prop * prop.area:
        return False
    points = region.contour[:: len(region.contour) // 100 + 1].tolist()
    return any(cv2.pointPolygonTest(prop.contour, point, True) > -0.05 * short for point in points)


def _drawn(scene: Scene, regions: list[Region]) -> Pixels:
    mask = np.zeros_like(scene.foreground.bare)
    for region in regions:
        mask[region.window] |= filled(region.mask)
    return mask
