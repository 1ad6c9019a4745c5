"""Saliency cues for the U-Net: how each pixel differs from the border, on a small square grid."""

import cv2
import numpy as np

from processing.arrays import Floats, Pixels

SIDE = 64
_LEVELS = 12  # Thresholds for each channel.
_BINS = 12  # On each colour axis.
_COLOUR_SPAN = np.array([[0, 256], [80, 190], [70, 200]], np.float32)  # Where Lab colours lie.


def cues(rgb: Pixels) -> Floats:
    """Colour, texture and border contrast, as `SIDE` x `SIDE` x 8. None encodes a position."""
    double = cv2.cvtColor(_squeezed(rgb, 2 * SIDE), cv2.COLOR_RGB2Lab)
    lab = _squeezed(double, SIDE)
    values = lab.astype(np.float32)
    rim = np.ones((SIDE, SIDE), np.float32)
    rim[4:-4, 4:-4] = 0
    # Colours are relative to the border's, so that the network learns contrast and not hue.
    offsets = values - np.median(values[rim > 0], axis=0)
    distance = np.linalg.norm(offsets * [1, 2, 2], axis=2)
    detail = cv2.morphologyEx(double[..., 0], cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    planes = [
        values[..., 0] / 64 - 2,
        offsets[..., 1] / 16,
        offsets[..., 2] / 16,
        np.log1p(distance / 4) - 1,
        np.log1p(_squeezed(detail, SIDE).astype(np.float32)) - 1.5,
        np.sqrt(_barrier_distance(lab)) / 3 - 1,
        colour_log_odds(colour_bins(lab), 1 - rim, rim) / 2,
        rim,
    ]
    return np.stack(planes, axis=2, dtype=np.float32)


def colour_bins(lab: Pixels) -> Pixels:
    """Each pixel's bin in a three-dimensional histogram of Lab colours."""
    low, high = _COLOUR_SPAN.T
    steps = (np.arange(256)[:, None] - low) / (high - low) * _BINS
    bins = cv2.LUT(lab, np.clip(steps, 0, _BINS - 1).astype(np.uint8)[:, None]).astype(np.int16)
    return (bins[..., 0] * _BINS + bins[..., 1]) * _BINS + bins[..., 2]


def colour_log_odds(bins: Pixels, inside: Floats, outside: Floats) -> Floats:
    """How much likelier each pixel's colour is under the weights `inside` than `outside`."""

    def density(weights: Floats) -> Floats:
        counts = np.bincount(bins.ravel(), weights.ravel(), _BINS**3).reshape((_BINS,) * 3)
        return (cv2.GaussianBlur(counts, (3, 3), 0.5) / (counts.sum() + 1e-6)).ravel() + 3e-4

    return np.log(density(inside) / density(outside)).astype(np.float32)[bins]


def _barrier_distance(lab: Pixels) -> Floats:
    """Minimum barrier distance: the range of thresholds that cut a pixel off from the border."""
    total = np.zeros((SIDE, SIDE), np.float32)
    for plane, weight in zip(cv2.split(lab), (1, 2, 2), strict=True):
        low, high = float(plane.min()), float(plane.max())
        above = plane > np.linspace(low, high, _LEVELS + 2)[1:-1, None, None]
        # Framed and stacked, all the maps are flooded from their borders by one call.
        maps = np.ones((2 * _LEVELS, SIDE + 2, SIDE + 2), np.uint8)
        maps[:, 1:-1, 1:-1] = np.concatenate([above, ~above])
        cv2.floodFill(maps.reshape(-1, SIDE + 2), None, (0, 0), (0,))
        total += maps[:, 1:-1, 1:-1].sum(axis=0, dtype=np.uint8) * (weight * (high - low) / _LEVELS)
    return total


def _squeezed(pixels: Pixels, side: int) -> Pixels:
    return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
