"""Find objects in clutter, with hints from DINOv2's patches and attention."""

import numpy as np

from processing.arrays import Floats, Pixels
from processing.networks.dino import PATCH_GRID, dino_patches
from processing.numeric import unit
from processing.segmentation.unet import object_log_odds


def improved_log_odds(rgb: Pixels, log_odds: Floats) -> Floats:
    """`log_odds` are the classic network's."""
    return 0.8 * object_log_odds(rgb, patch_features(rgb)) + 0.15 * log_odds + 0.5


def patch_features(rgb: Pixels) -> Floats:
    last, middle, attention = dino_patches(rgb)
    attention = np.log(attention * len(attention) + 0.03)
    tokens = unit(last - last.mean(axis=0))
    likeness = tokens @ tokens.T
    is_rim = np.pad(np.zeros((PATCH_GRID - 2,) * 2, bool), 1, constant_values=True).ravel()
    like_rim = np.sort(likeness[:, is_rim], axis=1)
    # Patches that look alike share their evidence, so that an object is found whole.
    shared = np.exp(5 * likeness)
    shared = shared / shared.sum(axis=1, keepdims=True) @ attention
    features = np.c_[attention, shared, like_rim.mean(axis=1), like_rim[:, -5], middle]
    # Against the picture's own mean, they tell less of the class and more of figure and ground.
    return (features - features.mean(axis=0)).astype("f4").reshape(PATCH_GRID, PATCH_GRID, -1)
