"""Describe an image by HOG, a bag of visual words and a colour histogram."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.ranking.whitening import whiten
from processing.weights import load_weights


@dataclass(frozen=True)
class FeatureParameters:
    """Chosen by average precision on the seen names of `pools` and `searches`."""

    side: int = 64  # In pixels. The image is squeezed into a square.
    hog_cells: int = 8
    hog_bins: int = 9
    sift_cells: int = 16
    sift_bins: int = 8
    patch_cells: int = 4
    pooling_regions: int = 2  # On each side, over which the words are counted.
    assignment_sharpness: float = 30  # Of the soft assignment of a descriptor to the words.
    colour_margin: int = 10  # In pixels. The margin is mostly background.
    word_weight: float = 0.8  # The HOG has a weight of 1.
    colour_weight: float = 0.25


FEATURES = FeatureParameters()


def appearance(rgb: Pixels) -> Floats:
    """The whitened `histograms` of an RGB image, which are the classic models' embedding."""
    return whiten(histograms(rgb))


def histograms(rgb: Pixels) -> Floats:
    """HOG, a spatial bag of dense SIFT words and HSV counts, in the Hellinger map: 1,672 values."""
    square = _square(rgb)
    magnitude, angle = _gradients(square)
    contrast = np.sqrt(cv2.GaussianBlur(magnitude * magnitude, (0, 0), 4)) + 0.02
    hog = _cell_histograms(
        magnitude / contrast, angle / np.pi, FEATURES.hog_bins, FEATURES.hog_cells
    )
    middle = slice(FEATURES.colour_margin, -FEATURES.colour_margin)
    hsv = cv2.cvtColor(square[middle, middle], cv2.COLOR_RGB2HSV)
    colours = cv2.calcHist([hsv], [0, 1, 2], None, [8, 3, 3], [0, 180, 0, 256, 0, 256])
    words = _bag_of_words(_dense_sift(magnitude, angle))
    parts = (hog, 1.0), (words, FEATURES.word_weight), (colours, FEATURES.colour_weight)
    return np.concatenate(
        [weight * np.sqrt(counts.ravel() / max(counts.sum(), 1e-9)) for counts, weight in parts]
    )


def dense_descriptors(rgb: Pixels) -> Floats:
    """The image's dense SIFT descriptors, 169 x 128, from which the visual words are learnt."""
    return _dense_sift(*_gradients(_square(rgb)))


def _square(rgb: Pixels) -> Pixels:
    return cv2.resize(rgb, (FEATURES.side, FEATURES.side), interpolation=cv2.INTER_AREA)


def _gradients(square: Pixels) -> tuple[Floats, Floats]:
    """Each pixel's gradient magnitude, and its angle in radians."""
    grey = cv2.cvtColor(square, cv2.COLOR_RGB2GRAY).astype(np.float32) / 255
    return cv2.cartToPolar(cv2.Sobel(grey, -1, 1, 0, ksize=1), cv2.Sobel(grey, -1, 0, 1, ksize=1))


def _dense_sift(magnitude: Floats, angle: Floats) -> Floats:
    """RootSIFT-like descriptors on a dense grid. Those of flat patches stay short."""
    bins, patch = FEATURES.sift_bins, FEATURES.patch_cells
    cells = _cell_histograms(magnitude, angle / (2 * np.pi), bins, FEATURES.sift_cells)
    windows = np.lib.stride_tricks.sliding_window_view(cells, (patch, patch), (1, 2))
    descriptors = windows.transpose(1, 2, 0, 3, 4).reshape(-1, bins * patch**2)
    return np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 2))


def _bag_of_words(descriptors: Floats) -> Floats:
    """Soft counts of the visual words, with a row for each region of the image."""
    words = load_weights("words")["centres"]
    closeness = descriptors @ words.T - np.einsum("ij,ij->i", words, words) / 2
    closeness -= closeness.max(axis=1, keepdims=True)
    votes = np.exp(FEATURES.assignment_sharpness * closeness)
    grid_side = FEATURES.sift_cells - FEATURES.patch_cells + 1
    regions = _bilinear_weights(grid_side, FEATURES.pooling_regions)
    return np.kron(regions, regions) @ (votes / votes.sum(axis=1, keepdims=True))


def _cell_histograms(magnitude: Floats, turns: Floats, bins: int, cells: int) -> Floats:
    """Orientation histograms, bins x cells x cells, with trilinear interpolation."""
    offset = np.abs(
        (turns - np.floor(turns)) * bins - np.arange(bins, dtype=np.float32)[:, None, None]
    )
    votes = magnitude * np.maximum(0, 1 - np.minimum(offset, bins - offset))
    weights = _bilinear_weights(FEATURES.side, cells)
    return weights @ votes @ weights.T


@cache
def _bilinear_weights(positions: int, cells: int) -> Floats:
    """The share of each position along one axis that goes to each cell: cells x positions."""
    centres = (np.arange(positions) + 0.5) * cells / positions - 0.5
    return np.maximum(0, 1 - np.abs(centres - np.arange(cells)[:, None])).astype(np.float32)
