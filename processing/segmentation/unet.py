"""A small U-Net from a picture's cues to the log odds of "object", in NumPy."""

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.segmentation.cues import cues
from processing.weights import load_weights

WIDTHS = (12, 20, 32, 48, 48)  # Channels at each halving of the grid.


def object_log_odds(rgb: Pixels) -> Floats:
    """The log odds that each cell of the cues' 64 x 64 grid shows an object."""
    model = load_weights("objects")

    def layer(values: Floats, name: str) -> Floats:
        return np.maximum(_convolved(values, model[name]) + model[f"{name}_bias"], 0)

    values, skips = cues(rgb), []
    for level in range(len(WIDTHS)):
        if level:
            values = values.reshape(len(values) // 2, 2, len(values) // 2, 2, -1).max(axis=(1, 3))
        values = layer(values, f"down{level}")
        skips.append(values)
    values = layer(values, "middle")
    for level in reversed(range(len(WIDTHS) - 1)):
        narrowed = cv2.resize(values @ model[f"narrow{level}"], None, fx=2, fy=2)
        values = layer(narrowed + skips[level], f"up{level}")
    return values @ model["out"] + model["out_bias"]


def _convolved(values: Floats, kernel: Floats) -> Floats:
    """Convolve a square grid with a kernel of 3 x 3 x inputs x outputs, keeping its size."""
    side, _, channels = values.shape
    padded = np.zeros((side + 2, side + 2, channels), np.float32)
    padded[1:-1, 1:-1] = values
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (0, 1))
    columns = windows.transpose(0, 1, 3, 4, 2).reshape(side * side, -1)
    return (columns @ kernel.reshape(9 * channels, -1)).reshape(side, side, -1)
