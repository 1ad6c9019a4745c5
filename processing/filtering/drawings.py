"""Tell drawings, charts and maps from photos, with histograms of colour and gradient and an SVM.

Schroff and others take the histograms over the whole image, where a plain backdrop outweighs the
object and makes any product shot a drawing. Here the backdrop is left out. The SVM's Gaussian
kernel is approximated by random Fourier features, so its weights hold no training picture.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.numeric import logistic
from processing.weights import load_weights

SIDE = 224

_LOG_LEVELS = np.minimum(np.log2(1 + np.arange(256)) * 1.4, 9).astype(np.uint8)  # From 0 to 9.


@dataclass(frozen=True)
class StyleParameters:
    """Chosen by cross-validation on the seen classes. Train again after changing one."""

    backdrop_range: int = 11  # In levels of each channel, around the border's median colour.
    backdrop_share: float = 0.4  # Of the border. With less, only white counts as backdrop.
    min_pixels: int = 50  # A histogram of fewer pixels is scaled down.
    gamma: float = 0.2  # Of the Gaussian kernel.
    fourier_features: int = 3000


STYLE = StyleParameters()


def drawing_probability(rgb: Pixels) -> float:
    """From 0 to 1. It passes a half only where so few photos do that dropping is safe."""
    model = load_weights("drawings")
    return float(logistic(fourier_features(style_features(rgb)) @ model["weights"] + model["bias"]))


def style_features(rgb: Pixels) -> Floats:
    """Histograms of colour, gradient and texture, for an RGB picture with no side over `SIDE`."""
    if min(rgb.shape[:2]) < 8:
        rgb = cv2.resize(rgb, (8, 8))
    grey, foreground = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), _foreground(rgb)
    subject, inside = cv2.dilate(foreground, _box(3)), cv2.erode(foreground, _box(3))
    contour = cv2.dilate(cv2.subtract(subject, inside), _box(3))

    smooth, median = cv2.GaussianBlur(grey, (3, 3), 0), cv2.medianBlur(grey, 5)
    dx, dy = cv2.spatialGradient(smooth)
    magnitude, angle = cv2.cartToPolar(dx.astype(np.float32), dy.astype(np.float32))
    gradient = _levels(cv2.convertScaleAbs(magnitude, alpha=0.3))
    contrast = _levels(_local_range(smooth, 7))
    # Ink makes thin dark lines, where light makes both dark and bright ones.
    dark_lines = _levels(cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, _box(5)))
    bright_lines = _levels(cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, _box(5)))
    thick_lines = _levels(cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, _box(7)))
    # A drawn edge is a step, where shading is a ramp.
    near, far = _local_range(median, 3), _local_range(median, 9)
    steepness = (9.99 * near.astype(np.float32) / (far.astype(np.float32) + 1)).astype(np.uint8)
    _, saturation, value = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV))
    _, red, blue = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    chroma_edges = _levels(cv2.max(_local_range(red, 5), _local_range(blue, 5)))
    # Folded so that level and upright edges, the mark of charts and text, share the first bin.
    orientation = np.minimum(np.abs(np.sin(2 * angle)) * 256, 255).astype(np.uint8)
    # Flat fills put most pixels into a few colours.
    colour_counts = np.sort(_histogram(list(cv2.split(rgb)), [16, 16, 16], inside, 256))
    grey_counts = np.sort(_histogram([smooth], [64], inside, 256))
    return np.concatenate(
        [
            _histogram([saturation, value], [5, 5], inside, 256),
            _histogram([grey], [8], subject, 256),
            1.5 * colour_counts[-(2 ** np.arange(9))],
            grey_counts[-(2 ** np.arange(6))],
            _histogram([gradient], [10], subject),
            _histogram([gradient, contrast], [5, 10], inside),
            _histogram([dark_lines, bright_lines], [10, 5], subject),
            _histogram([saturation // 26, contrast], [5, 5], inside),
            _histogram([grey // 26, gradient], [5, 5], inside),
            _histogram([orientation], [6], (gradient >= 6).view(np.uint8), 256),
            _histogram([steepness, _levels(far)], [5, 10], inside),
            _histogram([_levels(cv2.absdiff(grey, median)), _levels(near)], [5, 5], inside),
            _histogram([chroma_edges, _levels(far)], [5, 5], inside),
            _histogram([thick_lines, cv2.erode(grey, _box(3)) // 26], [5, 5], contour),
        ]
    ).astype(np.float32)


def fourier_features(features: Floats) -> Floats:
    """Map one vector or rows of them so that dot products approximate the Gaussian kernel."""
    frequencies, phases = _fourier_basis(features.shape[-1])
    return np.cos(features @ frequencies + phases) * (2 / len(phases)) ** 0.5


@cache
def _fourier_basis(width: int) -> tuple[Floats, Floats]:
    random = np.random.RandomState(0)  # NumPy never changes this generator's stream.
    frequencies = random.normal(0, np.sqrt(2 * STYLE.gamma), (width, STYLE.fourier_features))
    phases = random.uniform(0, 2 * np.pi, STYLE.fourier_features)
    return frequencies.astype(np.float32), phases.astype(np.float32)


def _foreground(rgb: Pixels) -> Pixels:
    """A mask of the pixels that differ from the plain backdrop."""
    border = np.concatenate([rgb[1], rgb[-2], rgb[:, 1], rgb[:, -2]])
    colour, reach = np.median(border, axis=0), STYLE.backdrop_range
    if (np.abs(border - colour).max(axis=1) <= reach).mean() < STYLE.backdrop_share:
        colour = np.full(3, 255.0)
    return 255 - cv2.inRange(rgb, colour - reach, colour + reach)


def _histogram(planes: list[Pixels], bins: list[int], mask: Pixels, top: int = 10) -> Floats:
    """The square roots of the joint histogram of planes whose values are under `top`."""
    counts = cv2.calcHist(planes, list(range(len(bins))), mask, bins, [0, top] * len(bins)).ravel()
    return np.sqrt(counts / max(float(counts.sum()), STYLE.min_pixels))


def _levels(plane: Pixels) -> Pixels:
    return cv2.LUT(plane, _LOG_LEVELS)


def _local_range(plane: Pixels, side: int) -> Pixels:
    return cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, _box(side))


def _box(side: int) -> Pixels:
    return np.ones((side, side), np.uint8)
