"""Shrink pixels quickly, and as faithfully as an area average."""

import cv2
import numpy as np

from processing.arrays import Floats, Pixels

_SHARPENING = 0.12


def fitted_size(width: int, height: int, max_side: int | None) -> tuple[int, int]:
    """The width and height, scaled down so that neither passes `max_side`."""
    scale = min(1.0, max_side / max(width, height)) if max_side else 1.0
    return max(1, round(width * scale)), max(1, round(height * scale))


def shrink(
    pixels: Pixels, size: tuple[int, int], extent: tuple[float, float] | None = None
) -> Pixels:
    """Downsample to `size` (width, height), close to an area average.

    `extent` is the width and height that the picture fills, if it ends within a pixel.
    OpenCV's area filter is fast only for whole factors. So this halves while it can, and covers
    the rest with a light blur, linear sampling, and a sharpening that undoes their softness.
    """
    if pixels.shape[1::-1] == size:
        return pixels
    x_step, y_step = np.divide(extent or pixels.shape[1::-1], size)
    while min(x_step, y_step) >= 2:
        rows, columns = pixels.shape[:2]
        even = cv2.copyMakeBorder(pixels, 0, rows % 2, 0, columns % 2, cv2.BORDER_REPLICATE)
        pixels = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        x_step, y_step = x_step / 2, y_step / 2
    if pixels.shape[1::-1] == size:
        return pixels
    if (spill := min((0.55 * min(x_step, y_step)) ** 2 / 4 - 1 / 16, 0.25)) > 0.02:
        pixels = cv2.sepFilter2D(pixels, -1, _three_taps(spill), _three_taps(spill))
    pixels = cv2.warpAffine(
        pixels,
        np.array([[x_step, 0, (x_step - 1) / 2], [0, y_step, (y_step - 1) / 2]]),
        size,
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return cv2.sepFilter2D(pixels, -1, _three_taps(-_SHARPENING), _three_taps(-_SHARPENING))


def _three_taps(side: float) -> Floats:
    return np.array([side, 1 - 2 * side, side], np.float32)
