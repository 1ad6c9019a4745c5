"""What the instance network reads: DINOv2's tokens and attention, on a square grid of patches."""

import numpy as np

from processing.arrays import Floats, Pixels
from processing.networks.dino import dino_outputs
from processing.numeric import unit

TOKEN_CHANNELS = 3 * 384


def patch_features(rgb: Pixels, grid: int) -> Floats:
    """Grid x grid x channels, for the picture squeezed into a square.

    The first `TOKEN_CHANNELS` are the standardised tokens of three blocks, the last block first.
    The rest tell figure from ground whatever the class: the class token's attention, that
    attention shared among similar patches, and each patch's similarity to the border.
    """
    *layers, attention = (output[1:] for output in dino_outputs(rgb, grid, grid, int8=True))
    tokens = [unit(layer - layer.mean(axis=1, keepdims=True)) * 384**0.5 for layer in layers]
    attention = np.log(attention * len(attention) + 0.03)
    attention -= attention.mean(axis=0)
    centred = unit(layers[0] - layers[0].mean(axis=0))
    similarity = centred @ centred.T
    is_border = np.pad(np.zeros((grid - 2,) * 2, bool), 1, constant_values=True).ravel()
    like_border = 4 * np.sort(similarity[:, is_border], axis=1)
    weights = np.exp(5 * similarity)
    shared = weights / weights.sum(axis=1, keepdims=True) @ attention
    cues = np.c_[attention, shared, 4 * like_border.mean(axis=1), like_border[:, -5]]
    return np.hstack([*tokens, cues], dtype=np.float32).reshape(grid, grid, -1)
