"""Choose between a scene's main specimen and the outline that a general segmenter gives.

Thresholding against a backdrop is exact on flat specimens, and knows rulers and labels. A network
is better on solid things with shadows, reflections and pale parts, such as a cup in a shop photo.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Pixels, Points
from processing.specimens.morphology import dilated, filled, labelled, opened
from processing.specimens.props import is_prop
from processing.specimens.regions import Region
from processing.specimens.scenes import Scene


@dataclass(frozen=True)
class ArbitrationParameters:
    """Chosen by eye on the tuning half of `specimens`, and on the seen classes of `outlines`."""

    max_clutter: float = 0.15  # Of the picture.
    max_on_border: float = 0.12  # Of a whole specimen's outline.
    ragged: float = 1.6  # An outline's length, against that of its convex hull.
    max_unexplained: float = 0.05  # Beside a specimen, as a share of its area.
    ringing: float = 8  # In CIELAB units.
    min_cover: float = 0.93  # Of the specimen, by the other outline.
    max_foreign: float = 0.05  # Of the other outline, that lies on props.
    min_addition: float = 0.03  # To the specimen. For less, a study should not mix two methods.
    speck: float = 0.02  # Of the largest region.
    large: float = 0.1  # Of the picture, for a cut-off region to be the subject.
    dust: float = 0.0002  # Of the picture.
    min_beside_prop: float = 0.25  # Of a prop's area. Less is a part of it, like a screen's stand.
    ruler_aspect: float = 4


PARAMETERS = ArbitrationParameters()


def is_cluttered(scene: Scene) -> bool:
    """Whether much of the picture is neither backdrop nor whole specimens nor props."""
    shape = scene.foreground.bare.shape
    if scene.main.share_on_border(shape) > PARAMETERS.max_on_border:
        return True
    whole = [r for r in scene.specimens if r.share_on_border(shape) < PARAMETERS.max_on_border]
    explained = dilated(_drawn(scene, [*whole, *scene.props]), 21) | scene.foreground.bare
    return bool(1 - explained.mean() > PARAMETERS.max_clutter)


def is_clear(scene: Scene) -> bool:
    """Whether the main specimen stands free, with no shadow or doubtful part beside it."""
    limits, main, found = PARAMETERS, scene.main, scene.foreground
    if found.is_exact:
        return True
    if any(_is_part_of(main, prop) for prop in scene.props):
        return False
    patches = labelled(1 - found.bare)
    x, y = main.contour[0]
    doubtful = (patches == patches[y, x]) & (dilated(_drawn(scene, [main]), 9) == 0)
    # The ringing of a JPEG is thin and faint.
    doubtful &= (opened(doubtful.view(np.uint8), 13) > 0) | (found.contrast > limits.ringing)
    return bool(doubtful.sum() < limits.max_unexplained * main.area)


def is_speck(scene: Scene) -> bool:
    """Whether the main specimen is only a speck beside a rectangular or cut-off subject."""
    limits, main, found = PARAMETERS, scene.main, scene.foreground
    subject = max(found.regions, key=lambda region: region.area)
    if main.area > limits.speck * subject.area:
        return False
    if subject.area > limits.large * found.bare.size and not is_prop(subject):
        return True
    own, other = (np.median(found.contrast[r.window][r.mask > 0]) for r in (main, subject))
    return bool(found.is_exact or own < other / 2 or main.area < limits.dust * found.bare.size)


def is_better(scene: Scene, outline: Points) -> bool:
    """Whether an outline, in the original's pixels, should stand for the main specimen.

    It should if it adds a lost part and nothing else, or if the specimen's own is ragged.
    """
    limits, main, found = PARAMETERS, scene.main, scene.foreground
    if any(_is_part_of(main, prop) for prop in scene.props):
        return True
    corners = np.rint(outline / scene.zoom - 0.5).astype(np.int32)
    mask: Pixels = cv2.fillPoly(np.zeros_like(found.bare), [corners], (1,))
    own = _drawn(scene, [main])
    if (mask & _drawn(scene, scene.props)).sum() > limits.max_foreign * mask.sum():
        return False
    if _is_ragged(main):
        return True
    addition = mask > dilated(own, 5)
    return bool(
        (mask & own).sum() > limits.min_cover * own.sum()
        and addition.sum() > max(limits.min_addition * own.sum(), 2 * found.bare[addition].sum())
    )


def _is_ragged(region: Region) -> bool:
    simple = cv2.approxPolyDP(region.contour, 0.02 * np.sqrt(region.area), True)
    length, hull = (cv2.arcLength(loop, True) for loop in (simple, cv2.convexHull(simple)))
    return length > PARAMETERS.ragged * hull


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
