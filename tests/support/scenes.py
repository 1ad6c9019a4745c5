"""Generated pictures of shaded objects, with their true masks."""

import numpy as np


def iou(mask, truth):
    return (mask & truth).sum() / (mask | truth).sum()


def balls(centres, radius=95, size=(400, 500)):
    """Orange balls on white, each in front of the one before, and the visible part of each."""
    rgb, masks = np.full((*size, 3), 255.0), []
    y, x = np.indices(size)
    grain = np.random.default_rng(0).normal(0, 4, (*size, 1))
    for centre_x, centre_y in centres:
        across, down = (x - centre_x) / radius, (y - centre_y) / radius
        inside = across**2 + down**2 < 1
        depth = np.sqrt(np.maximum(1 - across**2 - down**2, 0))
        light = 0.62 + 0.36 * (0.8 * depth - 0.4 * across - 0.45 * down)
        rgb = np.where(inside[..., None], light[..., None] * [255, 150, 30] + grain, rgb)
        masks = [*(mask & ~inside for mask in masks), inside]
    return rgb.clip(0, 255).astype(np.uint8), masks
