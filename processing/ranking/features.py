"""An image's appearance as one vector: oriented gradients, visual words and colour."""

from functools import cache

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.weights import load_weights

_SIDE = 64
_HOG_CELLS, _HOG_BINS = 8, 9
_WORD_CELLS, _WORD_BINS, _PATCH_CELLS = 16, 8, 4
_REGIONS = 2  # On each side, over which words are counted.
_SOFTNESS = 30


def appearance(rgb: Pixels) -> Floats:
    """The image is squeezed into a square first."""
    square = cv2.resize(rgb, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    strength, angle = _gradients(square)
    levelled = strength / (np.sqrt(cv2.GaussianBlur(strength * strength, (0, 0), 4)) + 0.02)
    hog = _cell_histograms(levelled, angle / np.pi, _HOG_BINS, _HOG_CELLS)

    words = load_weights("words")["centres"]
    closeness = _patches(strength, angle) @ words.T - np.einsum("ij,ij->i", words, words) / 2
    votes = np.exp(_SOFTNESS * (closeness - closeness.max(axis=1, keepdims=True)))
    regions = _shares(_WORD_CELLS - _PATCH_CELLS + 1, _REGIONS)
    bag = np.kron(regions, regions) @ (votes / votes.sum(axis=1, keepdims=True))

    middle = cv2.cvtColor(square[10:-10, 10:-10], cv2.COLOR_RGB2HSV)
    colours = cv2.calcHist([middle], [0, 1, 2], None, [8, 3, 3], [0, 180, 0, 256, 0, 256])
    parts = (hog, 1.0), (bag, 0.45), (colours, 0.18)
    return np.concatenate(
        [weight * np.sqrt(it.ravel() / max(it.sum(), 1e-9)) for it, weight in parts]
    )


def dense_descriptors(rgb: Pixels) -> Floats:
    """What the visual words are learnt from."""
    return _patches(*_gradients(cv2.resize(rgb, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)))


def _gradients(square: Pixels) -> tuple[Floats, Floats]:
    grey = cv2.cvtColor(square, cv2.COLOR_RGB2GRAY).astype(np.float32) / 255
    return cv2.cartToPolar(cv2.Sobel(grey, -1, 1, 0, ksize=1), cv2.Sobel(grey, -1, 0, 1, ksize=1))


def _patches(strength: Floats, angle: Floats) -> Floats:
    """RootSIFT-like descriptors on a dense grid. Those of flat patches stay short."""
    cells = _cell_histograms(strength, angle / (2 * np.pi), _WORD_BINS, _WORD_CELLS)
    windows = np.lib.stride_tricks.sliding_window_view(cells, (_PATCH_CELLS,) * 2, (1, 2))
    patches = windows.transpose(1, 2, 0, 3, 4).reshape(-1, _WORD_BINS * _PATCH_CELLS**2)
    return np.sqrt(patches / (patches.sum(axis=1, keepdims=True) + 2))


def _cell_histograms(strength: Floats, turns: Floats, bins: int, cells: int) -> Floats:
    """Each gradient is shared between its two nearest bins, and its four nearest cells."""
    offset = np.abs(
        (turns - np.floor(turns)) * bins - np.arange(bins, dtype=np.float32)[:, None, None]
    )
    votes = strength * np.maximum(0, 1 - np.minimum(offset, bins - offset))
    return _shares(_SIDE, cells) @ votes @ _shares(_SIDE, cells).T


@cache
def _shares(places: int, cells: int) -> Floats:
    centres = (np.arange(places) + 0.5) * cells / places - 0.5
    return np.maximum(0, 1 - np.abs(centres - np.arange(cells)[:, None])).astype(np.float32)
