"""RootSIFT (Arandjelovic and Zisserman 2012)."""

from collections.abc import Sequence

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.dedup.landmarks import at_side
from processing.retrieval.features import Local, no_features

SIDE, DETAILED_SIDE = 560, 1024
_UPRIGHT_POINTS = 3500
_LEAST_SIDE = 240  # A thumbnail is enlarged, since its detail is finer than the first octave.


def root_sift(rgb: Pixels, count: int, squeeze: float = 1) -> Local:
    """`squeeze` narrows the picture first, or flattens it if over 1, as a side view would."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    grey = at_side(grey, side := int(np.clip(max(grey.shape), _LEAST_SIDE, SIDE)))
    # The strongest are kept, so a low threshold only helps dim and plain pictures.
    sift = cv2.SIFT.create(count, contrastThreshold=0.02)
    return _local(*sift.detectAndCompute(_squeezed(grey, squeeze), None), side)


def upright_sift(rgb: Pixels, squeeze: float = 1) -> Local:
    """Many finer and steadier points, for pictures that were both taken upright."""
    grey, side = _squeezed(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), squeeze), max(rgb.shape[:2])
    sift = cv2.SIFT.create(contrastThreshold=0.02)
    found = {(it.pt, it.size): it for it in sift.detect(grey, None)}.values()
    points = sorted(found, key=lambda it: -it.response * it.size**0.3)[:_UPRIGHT_POINTS]
    for point in points:
        point.angle, point.size = 0, point.size * 1.3
    return _local(*sift.compute(grey, points), side) if points else no_features()


def _squeezed(grey: Pixels, squeeze: float) -> Pixels:
    size = np.ceil(np.multiply(grey.shape[::-1], [min(squeeze, 1), min(1 / squeeze, 1)]))
    return cv2.resize(grey, size.astype(int).tolist(), interpolation=cv2.INTER_AREA)


def _local(points: Sequence[cv2.KeyPoint], descriptors: Floats, side: int) -> Local:
    if not points:
        return no_features()
    places = np.array([(*it.pt, it.size, it.angle) for it in points], np.float32)
    places *= np.array([1 / side, 1 / side, 1 / side, np.pi / 180], np.float32)
    return Local(places, np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6)))
