"""Detect pictures that show nothing: blanks, blurs and banners."""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Pixels
from processing.reasons import Reason

_ADVERTISING_SIZES = {
    *((468, 60), (728, 90), (320, 50), (234, 60)),
    *((320, 100), (970, 250), (120, 600), (160, 600)),
}


@dataclass(frozen=True)
class JunkThresholds:
    """Set by hand, not fitted."""

    # Pairs of a shorter side in pixels and the aspect ratio that a picture of at least that side
    # may have. Banners are thin: the standard ones over 5:1 are at most 120 pixels across, and at
    # double density those over 7.5:1 are at most 180. A panorama is as long, but has more rows.
    max_aspects: tuple[tuple[int, float], ...] = ((0, 5.0), (128, 7.5), (200, 20.0))
    min_contrast: int = 12  # Grey levels between the darkest and the lightest parts.
    min_sharpness: float = 0.19


_THRESHOLDS = JunkThresholds()


def junk_shape(width: int, height: int) -> Reason | None:
    """`BANNER` for a thin strip or a standard advertising size, in pixels."""
    shorter, longer = sorted((width, height))
    max_aspect = max(aspect for side, aspect in _THRESHOLDS.max_aspects if shorter >= side)
    is_banner = longer > max_aspect * shorter or (width, height) in _ADVERTISING_SIZES
    return Reason.BANNER if is_banner else None


def junk_content(rgb: Pixels) -> Reason | None:
    """`BLANK` or `BLURRED`, if either applies. Blur depends on size, so pass about 224 pixels."""
    channels = cv2.split(cv2.blur(rgb, (5, 5)))
    if max(high - low for low, high, *_ in map(cv2.minMaxLoc, channels)) < _THRESHOLDS.min_contrast:
        return Reason.BLANK
    is_blurred = sharpness(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)) < _THRESHOLDS.min_sharpness
    return Reason.BLURRED if is_blurred else None


def sharpness(grey: Pixels) -> float:
    """The share of the steepest edges' gradient that a further Gaussian blur removes, 0 to 1.

    Only the steepest edges count, so one sharp object before a soft background is enough.
    """
    values = cv2.GaussianBlur(grey.astype(np.float32), (3, 3), 0.6)
    before, after = (
        cv2.magnitude(*(cv2.Sobel(image, -1, dx, 1 - dx) for dx in (0, 1))).ravel()
        for image in (values, cv2.GaussianBlur(values, (9, 9), 2))
    )
    steepest = before >= 0.5 * before.max()
    return float(1 - after[steepest].sum() / max(before[steepest].sum(), 1e-6))
