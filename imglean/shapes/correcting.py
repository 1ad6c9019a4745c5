"""Turn a click on a picture into its corrected outline."""

from collections.abc import Sequence

import cv2
import numpy as np

from cluster.errors import InputError
from cluster.progress import Progress
from imglean.dataset.corrections import Correction, Loop
from imglean.models.base import Models
from imglean.stages.outline import HOLE_POINTS, OUTLINE_POINTS
from processing.arrays import Flags, Points
from processing.images.decoding import decode
from processing.segmentation.clicks import Click, corrected_mask, pixel_of
from processing.shapes.polygons import resample, smoothed

_SIDE = 1024
_LEAST_AREA = 25  # Pixels.
_SAME_OBJECT = 0.5  # The IoU from which two masks are of one object.


def after_click(
    data: bytes, outline: Sequence[bytes] | None, earlier: Correction | None, click: Click
) -> Correction:
    """Add to or take from a picture's object. `outline` is its row's, and `earlier` outranks it."""
    rgb = decode(data, _SIDE).rgb
    clicks = [*(Click(*values) for values in (earlier.clicks if earlier else ())), click]
    mask = _current_mask(outline, earlier, rgb.shape)
    return Correction(clicks=[*clicks], loops=_loops(corrected_mask(rgb, mask, clicks)))


def after_choosing(
    data: bytes,
    outline: Sequence[bytes] | None,
    earlier: Correction | None,
    click: Click,
    models: Models,
) -> Correction:
    """Start again from the object under a click: one that the models found, or else a new one."""
    rgb = decode(data, _SIDE).rgb
    current = _current_mask(outline, earlier, rgb.shape)
    models.segmenter.fetch(Progress())
    tracing = models.segmenter.trace(data)
    traced_size = tracing.picture.rgb.shape[1::-1]
    for found in (*tracing.outlines, *tracing.minor):
        loops = [(loop + 0.5) / traced_size for loop in (found.points, *found.holes)]
        mask = _mask(loops, rgb.shape)
        is_other = (mask & current).sum() < _SAME_OBJECT * (mask | current).sum()
        if is_other and mask[pixel_of(click, mask.shape)]:
            break
    else:
        mask = corrected_mask(rgb, np.zeros_like(current), [click])
    return Correction(clicks=[click], loops=_loops(mask))


def _current_mask(
    outline: Sequence[bytes] | None, earlier: Correction | None, shape: Sequence[int]
) -> Flags:
    packed = earlier.packed_loops() if earlier else outline or ()
    return _mask([np.frombuffer(loop, "<f4").reshape(-1, 2) for loop in packed], shape)


def _mask(loops: Sequence[Points], shape: Sequence[int]) -> Flags:
    mask = np.zeros(shape[:2], np.uint8)
    if polygons := [np.rint(loop * shape[1::-1] - 0.5).astype(np.int32) for loop in loops]:
        cv2.fillPoly(mask, polygons, (1,))
    return mask > 0


def _loops(mask: Flags) -> list[Loop]:
    """Trace a mask of one object: its outline, then its larger holes."""
    contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    ordered = sorted(contours, key=cv2.contourArea, reverse=True)
    if not ordered or (area := cv2.contourArea(ordered[0])) < _LEAST_AREA:
        raise InputError("That click would leave no object. Click inside the object first.")
    holes = [hole for hole in ordered[1:] if cv2.contourArea(hole) > area / 100]
    counts = [OUTLINE_POINTS, *[HOLE_POINTS] * len(holes)]
    return [
        ((resample(smoothed(loop[:, 0]), count) + 0.5) / mask.shape[::-1]).round(5).tolist()
        for loop, count in zip([ordered[0], *holes], counts, strict=True)
    ]
