"""Move a coarse mask's edge onto the picture's own, with a small U-Net, as in CascadePSP."""

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.networks.runtime import open_session
from processing.weights import FOLDER

GRAPH = FOLDER / "edges.onnx"
_TILE, _MARGIN = 96, 16  # Pixels.
_UNSURE = 3  # Log odds within this of zero may still change their sign.


def refine_edges(rgb: Pixels, log_odds: Floats) -> Floats:
    """Better log odds of "object" for each pixel. The time grows with the length of the edge."""
    near_edge: Pixels = cv2.morphologyEx(
        (log_odds > 0).view(np.uint8), cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)
    )
    is_open: Pixels = near_edge | (np.abs(log_odds) < _UNSURE)
    left, top, width, height = cv2.boundingRect(is_open)
    tiles = [
        (y, x, min(y + _TILE, top + height), min(x + _TILE, left + width))
        for y in range(top, top + height, _TILE)
        for x in range(left, left + width, _TILE)
        if is_open[y : y + _TILE, x : x + _TILE].any()
    ]
    if len(tiles) * (_TILE + 2 * _MARGIN) ** 2 > (width + 2 * _MARGIN) * (height + 2 * _MARGIN):
        tiles = [(top, left, top + height, left + width)]
    refined = log_odds.copy()
    for y, x, bottom, right in tiles:
        above, before = min(y, _MARGIN), min(x, _MARGIN)
        around = np.s_[y - above : bottom + _MARGIN, x - before : right + _MARGIN]
        result = _run(rgb[around], log_odds[around])[above:, before:]
        refined[y:bottom, x:right] = result[: bottom - y, : right - x]
    return refined


def refine_up_to(rgb: Pixels, log_odds: Floats) -> Pixels:
    """The mask at the picture's size, from log odds at a smaller one, in steps of up to double."""
    mask = (log_odds > 0).view(np.uint8)
    if log_odds.shape == rgb.shape[:2]:
        return mask
    small, full = np.array(log_odds.shape[::-1]), np.array(rgb.shape[1::-1])
    box = np.array(cv2.boundingRect(mask))
    start, end = np.maximum(box[:2] - _MARGIN, 0), np.minimum(box[:2] + box[2:] + _MARGIN, small)
    log_odds = log_odds[start[1] : end[1], start[0] : end[0]]
    (x, y), (right, bottom) = np.rint(np.array([start, end]) * full / small).astype(int)
    crop, steps = rgb[y:bottom, x:right], np.ceil(np.log2((full / small).max()) - 0.1)
    for size in np.geomspace(end - start, crop.shape[1::-1], max(int(steps), 1) + 1)[1:]:
        size = np.rint(size).astype(int)
        pixels = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
        log_odds = refine_edges(pixels, cv2.resize(log_odds, size))
    mask = np.zeros(rgb.shape[:2], np.uint8)
    mask[y:bottom, x:right] = log_odds > 0
    return mask


def _run(rgb: Pixels, log_odds: Floats) -> Floats:
    rows, columns = log_odds.shape
    pixels, coarse = (
        cv2.copyMakeBorder(plane, 0, -rows % 8, 0, -columns % 8, cv2.BORDER_REPLICATE).astype("f4")
        for plane in (rgb, log_odds)
    )
    [[refined]] = open_session(GRAPH).run(None, {"pixels": pixels[None], "coarse": coarse[None]})
    return np.asarray(refined[:rows, :columns])
