"""Textured and smooth things, and photos of them."""

import cv2
import numpy as np

from tests.support import silhouettes


def painting(seed, side=280):
    random = np.random.default_rng(seed)
    layers = (cv2.resize(random.normal(0, 40, (n, n, 3)), (side, side)) for n in (6, 16, 40))
    return (128 + sum(layers)).clip(0, 255).astype(np.uint8)


def photo_of(picture, seed=0):
    """Turned, in perspective, in dimmer light, on a table."""
    random, side = np.random.default_rng(seed), len(picture)
    corners = np.float32([[0, 0], [side, 0], [side, side], [0, side]])
    moved = (corners - side / 2) @ [[0.9, 0.3], [-0.3, 0.9]] + random.normal(200, 8, (4, 2))
    warp = cv2.getPerspectiveTransform(corners, moved.astype(np.float32))
    return cv2.warpPerspective(
        (picture * 0.8).astype(np.uint8), warp, (420, 400), borderValue=(90, 70, 50)
    )


def sculpture(family, colour, backdrop, side=240):
    shape = (
        cv2.GaussianBlur(silhouettes.mask(family, side=side, angle=0), (0, 0), 1)[..., None] / 255
    )
    return (shape * colour + (1 - shape) * backdrop).astype(np.uint8)
