"""RootSIFT keypoints (Arandjelovic and Zisserman 2012), with tilts simulated as in ASIFT."""

from collections.abc import Sequence

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.images.shrinking import fitted_size, shrink
from processing.retrieval.features import LocalFeatures

SIDE = 560  # The longer side, in pixels, at which keypoints are found.
TILTS = (1.6, 0.62)
_LEAST_SIDE = 240  # A thumbnail is enlarged, since its detail is finer than the first octave.
_CONTRAST = 0.02  # The strongest points are kept, so a low threshold only helps dim pictures.


def root_sift(rgb: Pixels, count: int, tilt: float = 1) -> LocalFeatures:
    """The strongest `count` keypoints of a picture, the strongest first.

    A `tilt` under 1 first scales the width by it, and one over 1 divides the height by it. The
    frames are then those in the tilted picture.
    """
    grey = _at_working_size(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    sift = cv2.SIFT.create(count, contrastThreshold=_CONTRAST)
    points, descriptors = sift.detectAndCompute(_tilted(grey, tilt), None)
    order = np.argsort([-point.response for point in points], kind="stable")[:count]
    return _root_normalised(points, descriptors, max(grey.shape)).take(order)


def _at_working_size(grey: Pixels) -> Pixels:
    height, width = grey.shape
    if (side := max(width, height)) >= _LEAST_SIDE:
        return shrink(grey, fitted_size(width, height, SIDE))
    size = [max(1, round(length * _LEAST_SIDE / side)) for length in (width, height)]
    return cv2.resize(grey, size, interpolation=cv2.INTER_CUBIC)


def _tilted(grey: Pixels, tilt: float) -> Pixels:
    size = np.ceil(np.multiply(grey.shape[::-1], [min(tilt, 1), min(1 / tilt, 1)]))
    return cv2.resize(grey, size.astype(int).tolist(), interpolation=cv2.INTER_AREA)


def _root_normalised(
    points: Sequence[cv2.KeyPoint], descriptors: Floats, side: int
) -> LocalFeatures:
    if not points:
        return LocalFeatures.empty()
    frames = np.array([(*point.pt, point.size, point.angle) for point in points], np.float32)
    frames *= np.array([1 / side, 1 / side, 1 / side, np.pi / 180], np.float32)
    return LocalFeatures(
        frames, np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6))
    )
