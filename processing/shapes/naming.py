"""Choose which of a picture's objects a name means, by an image-text model's view of each."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Flags, Floats, Pixels
from processing.shapes.outlines import Outline


@dataclass(frozen=True)
class NamingParameters:
    """Chosen on the training half of `scenes`, and the training names of `searches` and `pools`.

    A margin is the name's lead over its best rival, in the units of `ranking.rivals`.
    """

    same_kind: float = 0.72  # The cosine of mean patch tokens from which objects share a view.
    max_views: int = 5
    crop_margin: float = 0.12  # Of the object's box.
    fade: float = 0.6  # How far the surroundings are faded to white.
    named: float = -1.0  # The margin from which an object is the named thing,
    behind_best: float = 1.5  # unless it is this far behind the picture's best.
    prominence: float = 0.7  # Added to the margin of a prominent object.
    other: float = -3.0  # Below this margin, even the best object is something else.


PARAMETERS = NamingParameters()


def views_of(rgb: Pixels, outlines: Sequence[Outline], side: int) -> tuple[list[Pixels], list[int]]:
    """A square crop for each kind of object, and the number of each outline's crop.

    Objects whose patches look alike share the crop of the first of them.
    """
    leaders: list[Outline] = []
    numbers = []
    for outline in outlines:
        cosines = [np.vdot(outline.embedding, leader.embedding) for leader in leaders]  # type: ignore[arg-type]
        if max(cosines, default=0) < PARAMETERS.same_kind and len(leaders) < PARAMETERS.max_views:
            numbers.append(len(leaders))
            leaders.append(outline)
        else:
            numbers.append(int(np.argmax(cosines)))
    return [_view(rgb, leader, side) for leader in leaders], numbers


def named_objects(margins: Floats, is_prominent: Flags) -> tuple[Flags, bool]:
    """Which of a picture's objects show the name, and whether any plausibly does.

    If none does, the prominent ones are given.
    """
    margins = margins + PARAMETERS.prominence * is_prominent
    best = margins.max()
    if best < PARAMETERS.other:
        return is_prominent, False
    if best >= PARAMETERS.named:
        return margins >= max(PARAMETERS.named, best - PARAMETERS.behind_best), True
    return margins >= best - PARAMETERS.behind_best / 3, True


def is_surely_named(margins: Floats) -> bool:
    """Whether the chosen objects fit the name well enough to be published as annotations."""
    return bool((margins >= PARAMETERS.named).all())


def _view(rgb: Pixels, outline: Outline, side: int) -> Pixels:
    x, y, width, height = cv2.boundingRect(np.vstack([outline.points, *outline.pieces]))
    extent = int(max(width, height) * (1 + 2 * PARAMETERS.crop_margin))
    corner = np.array([x + (width - extent) // 2, y + (height - extent) // 2])
    (left, top), (right, bottom) = np.maximum(corner, 0), corner + extent
    crop = rgb[top:bottom, left:right]
    square: Pixels = np.full((extent, extent, 3), 255, np.uint8)
    square[top - corner[1] :, left - corner[0] :][: len(crop), : crop.shape[1]] = crop
    square = cv2.resize(square, (side, side), interpolation=cv2.INTER_AREA)
    loops = [
        ((loop - corner) * side / extent).astype(np.int32)
        for loop in (outline.points, *outline.pieces)
    ]
    inside = cv2.dilate(
        cv2.fillPoly(np.zeros((side, side), np.float32), loops, (1,)), np.ones((5, 5))
    )
    fading = PARAMETERS.fade * (1 - cv2.blur(inside, (5, 5)))[..., None]
    return (square + fading * (255 - square)).astype(np.uint8)
