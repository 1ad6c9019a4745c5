"""Find objects in clutter with a linear probe on DINOv2's patches and attention."""

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.models import load_model
from processing.neural.encoders import PATCH_GRID, dino_patches
from processing.numeric import unit

CELLS = 4  # On each side of a patch. A token knows roughly where in it an edge runs.


def improved_log_odds(rgb: Pixels, log_odds: Floats) -> Floats:
    """`log_odds` are the classic network's, on a square grid."""
    cells = (patch_features(rgb) @ load_model("patches")["weights"]).reshape(
        PATCH_GRID, PATCH_GRID, CELLS, CELLS
    )
    grid = cells.transpose(0, 2, 1, 3).reshape(PATCH_GRID * CELLS, -1)
    return (
        6 * cv2.GaussianBlur(cv2.resize(grid, log_odds.shape), (0, 0), 1.3) + 0.22 * log_odds + 0.3
    )


def patch_features(rgb: Pixels) -> Floats:
    last, middle, attention = dino_patches(rgb)
    attention = np.log(attention * len(attention) + 0.03)
    looks = unit(last - last.mean(axis=0))
    likeness = looks @ looks.T
    is_rim = np.pad(np.zeros((PATCH_GRID - 2,) * 2, bool), 1, constant_values=True).ravel()
    like_rim = np.sort(likeness[:, is_rim], axis=1)
    # Patches that look alike share their evidence, so that an object is found whole.
    shared = np.exp(5 * likeness)
    shared = shared / shared.sum(axis=1, keepdims=True) @ attention
    features = np.c_[attention, shared, like_rim.mean(axis=1), like_rim[:, -5], middle]
    # Against the picture's own mean, they tell less of the class and more of figure and ground.
    return np.c_[features - features.mean(axis=0), np.ones(len(last))].astype(np.float32)
