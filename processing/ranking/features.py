"""An image's appearance as one vector: a histogram of oriented gradients on a coarse grid."""

from functools import cache

import cv2
import numpy as np

from processing.arrays import Floats, Pixels

_SIDE = 64
_CELLS = 8
_BINS = 9


def appearance(rgb: Pixels) -> Floats:
    """A unit vector, or zeros for a blank image. The image is squeezed into a square first."""
    square = cv2.resize(rgb, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(square, cv2.COLOR_RGB2GRAY).astype(np.float32) / 255
    strength, angle = cv2.cartToPolar(
        cv2.Sobel(grey, cv2.CV_32F, 1, 0, ksize=1), cv2.Sobel(grey, cv2.CV_32F, 0, 1, ksize=1)
    )
    strength /= np.sqrt(cv2.GaussianBlur(strength * strength, (0, 0), 4)) + 0.02

    # Each gradient is shared between its two nearest bins, and its four nearest cells.
    offset = (angle * (_BINS / np.pi) - np.arange(_BINS, dtype=np.float32)[:, None, None]) % _BINS
    votes = strength * np.maximum(0, 1 - np.minimum(offset, _BINS - offset))
    vector = np.sqrt(_cell_weights() @ votes @ _cell_weights().T).ravel()
    return np.asarray(vector / max(float(np.linalg.norm(vector)), 1e-9), np.float32)


@cache
def _cell_weights() -> Floats:
    centres = (np.arange(_SIDE) + 0.5) * _CELLS / _SIDE - 0.5
    return np.maximum(0, 1 - np.abs(centres - np.arange(_CELLS)[:, None])).astype(np.float32)
