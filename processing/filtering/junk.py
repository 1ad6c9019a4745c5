"""Pictures that show nothing: blanks, blurs and banners."""

import cv2
import numpy as np

from processing.arrays import Pixels
from processing.reasons import Reason

_MAX_ASPECT = 5.0
_BANNER_SIZES = {
    (468, 60),
    (728, 90),
    (320, 50),
    (234, 60),
    (320, 100),
    (970, 250),
    (120, 600),
    (160, 600),
}
_MIN_CONTRAST = 12  # Grey levels between the darkest and the lightest parts.
_MIN_SHARPNESS = 0.19


def junk_shape(width: int, height: int) -> Reason | None:
    is_strip = max(width, height) > _MAX_ASPECT * min(width, height)
    return Reason.BANNER if is_strip or (width, height) in _BANNER_SIZES else None


def junk_content(rgb: Pixels) -> Reason | None:
    """For a picture of about 224 pixels, since blur is relative to size."""
    smooth = cv2.blur(rgb, (5, 5))
    if max(high - low for low, high, *_ in map(cv2.minMaxLoc, cv2.split(smooth))) < _MIN_CONTRAST:
        return Reason.BLANK
    return (
        Reason.BLURRED
        if sharpness(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)) < _MIN_SHARPNESS
        else None
    )


def sharpness(grey: Pixels) -> float:
    """How much the steepest edges lose in a further blur. One sharp object is enough."""
    values = cv2.GaussianBlur(grey.astype(np.float32), (3, 3), 0.6)
    before, after = (
        cv2.magnitude(*(cv2.Sobel(it, -1, dx, 1 - dx) for dx in (0, 1))).ravel()
        for it in (values, cv2.GaussianBlur(values, (9, 9), 2))
    )
    steepest = before >= 0.5 * before.max()
    return float(1 - after[steepest].sum() / max(before[steepest].sum(), 1e-6))
