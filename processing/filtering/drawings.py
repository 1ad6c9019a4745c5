"""Tell drawings, charts and maps from photos, with histograms of colour and gradient and an SVM.

Schroff and others take the histograms over the whole image, where a plain backdrop outweighs the
object and makes any product shot a drawing. Here the backdrop is left out.
"""

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.numeric import logistic
from processing.weights import load_weights

SIDE = 224

_BACKDROP_RANGE = 11
_LOG_LEVELS = np.minimum(np.log2(1 + np.arange(256)) * 1.4, 9).astype(np.uint8)  # Ten of them.
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def style_features(rgb: Pixels) -> Floats:
    """For a picture with no side over `SIDE`."""
    if min(rgb.shape[:2]) < 8:
        rgb = cv2.resize(rgb, (8, 8))
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    rim = np.concatenate([rgb[1], rgb[-2], rgb[:, 1], rgb[:, -2]])
    colour = np.median(rim, axis=0)
    if (np.abs(rim - colour).max(axis=1) <= _BACKDROP_RANGE).mean() < 0.4:
        colour = np.full(3, 255.0)
    content = 255 - cv2.inRange(rgb, colour - _BACKDROP_RANGE, colour + _BACKDROP_RANGE)
    subject, inside = cv2.dilate(content, _NEIGHBOURS), cv2.erode(content, _NEIGHBOURS)

    def histogram(planes: list[Pixels], bins: list[int], mask: Pixels, top: int = 256) -> Floats:
        counts = cv2.calcHist(
            planes, list(range(len(bins))), mask, bins, [0, top] * len(bins)
        ).ravel()
        return np.sqrt(counts / max(float(counts.sum()), 50))

    def levels(plane: Pixels) -> Pixels:
        return cv2.LUT(plane, _LOG_LEVELS)

    smooth = cv2.GaussianBlur(grey, (3, 3), 0)
    dx, dy = cv2.spatialGradient(smooth)
    strength, angle = cv2.cartToPolar(dx.astype(np.float32), dy.astype(np.float32))
    gradient = levels(cv2.convertScaleAbs(strength, alpha=0.3))
    wide = np.ones((5, 5), np.uint8)
    swing = levels(cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8)))
    # Ink makes thin dark lines, where light makes both dark and bright ones.
    dark_lines, bright_lines = (
        levels(cv2.morphologyEx(grey, it, wide)) for it in (cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT)
    )
    _, saturation, value = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV))
    # Folded so that level and upright edges, the mark of charts and text, share the first bin.
    folded = np.minimum(np.abs(np.sin(2 * angle)) * 256, 255).astype(np.uint8)
    return np.concatenate(
        [
            histogram([saturation, value], [5, 5], inside),
            histogram([grey], [8], subject),
            # Flat fills put most pixels into a few colours.
            np.sort(histogram(list(cv2.split(rgb)), [16, 16, 16], inside))[-(2 ** np.arange(9))]
            * 1.5,
            np.sort(histogram([smooth], [64], inside))[-(2 ** np.arange(6))],
            histogram([gradient], [10], subject, 10),
            histogram([gradient, swing], [5, 10], inside, 10),
            histogram([dark_lines, bright_lines], [10, 5], subject, 10),
            histogram([saturation // 26, swing], [5, 5], inside, 10),
            histogram([grey // 26, gradient], [5, 5], inside, 10),
            histogram([folded], [6], (gradient >= 6).view(np.uint8)),
        ]
    ).astype(np.float32)


def drawing_probability(rgb: Pixels) -> float:
    model = load_weights("drawings")
    gaps = model["support"] - style_features(rgb)
    margin = (
        np.exp(-model["gamma"] * np.einsum("ij,ij->i", gaps, gaps)) @ model["weights"]
        + model["bias"]
    )
    return float(logistic(margin))
