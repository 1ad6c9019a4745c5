"""An image's strongest blobs, each described by the patch around it at its own scale.

A blob stays the same blob when the picture is rescaled, cropped or framed, so copies share some.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.images.shrinking import shrink

SIDE = 112
_COUNT = 24
_SIGMAS = 1.3 * 2 ** (np.arange(10) / 3)
_GRID = np.arange(8, dtype=np.float32) - 3.5

# Cosine terms of the patch, less those that every blob has in common, and so tell nothing.
_TERMS = [
    (u, v)
    for u in range(8)
    for v in range(8 - u)
    if u % 2 or v % 2 or u + v > 4 or (u * v == 0 and u + v == 4)
]
_WAVES = np.cos(np.pi * np.outer(np.arange(8), _GRID + 4) / 8)
_BASIS = np.array(
    [np.outer(_WAVES[v], _WAVES[u]).ravel() * np.hypot(u, v) for u, v in _TERMS], "f4"
)
MIRRORING = np.array([(-1) ** u for u, _ in _TERMS], np.float32)
LEAN = _TERMS.index((1, 0))  # The term whose sign tells a patch from its mirror image.


@dataclass(frozen=True)
class Landmarks:
    places: Floats  # x, y and scale, in an image whose longer side is `SIDE`.
    patches: Floats  # Unit vectors. Multiplying by `MIRRORING` mirrors them.


def at_side(pixels: Pixels, side: int) -> Pixels:
    height, width = pixels.shape[:2]
    size = np.maximum(np.rint(np.array([width, height]) * side / max(width, height)), 1).astype(int)
    if max(width, height) >= side:
        return shrink(pixels, (int(size[0]), int(size[1])))
    return cv2.resize(pixels, size.tolist(), interpolation=cv2.INTER_CUBIC)


def find_landmarks(grey: Pixels) -> Landmarks:
    level: Floats = at_side(grey, SIDE).astype(np.float32)
    height, width = level.shape
    levels = np.empty((len(_SIGMAS), height, width), np.float32)
    for out, step in zip(levels, np.sqrt(np.diff(_SIGMAS**2, prepend=0.25)), strict=True):
        size = 2 * int(2.5 * step + 0.5) + 1
        level = cv2.GaussianBlur(level, (size, size), step, out, borderType=cv2.BORDER_REPLICATE)
    strength = np.abs(np.diff(levels, axis=0))
    around = cv2.dilate(strength.reshape(-1, width), np.ones((3, 3), np.uint8)).reshape(
        strength.shape
    )
    peaks = strength[1:-1] >= np.maximum(
        np.maximum(around[:-2], around[2:]), np.maximum(around[1:-1], 0.8)
    )
    scale, y, x = np.unravel_index(np.flatnonzero(peaks), peaks.shape)
    scale += 1
    is_inside = np.minimum.reduce([x, y, width - 1 - x, height - 1 - y]) >= 2 * _SIGMAS[scale]
    scale, y, x = scale[is_inside], y[is_inside], x[is_inside]

    def near(ds: int, dy: int, dx: int) -> Floats:
        return strength[scale + ds, y + dy, x + dx]

    peak = near(0, 0, 0)
    sides = [(near(*-axis), near(*axis)) for axis in np.eye(3, dtype=int)]
    bends = [np.minimum(before + after - 2 * peak, -1e-6) for before, after in sides]
    ds, dy, dx = (
        (before - after) / (2 * bend) for (before, after), bend in zip(sides, bends, strict=True)
    )
    twist = (near(0, 1, 1) + near(0, -1, -1) - near(0, 1, -1) - near(0, -1, 1)) / 4
    # A peak on a ridge can slide along it, so round ones are preferred.
    roundness = np.maximum(bends[1] * bends[2] - twist**2, 0) / (bends[1] + bends[2]) ** 2
    best = np.argsort(-peak * np.minimum(roundness, 0.12) * np.sqrt(_SIGMAS[scale]), kind="stable")[
        :_COUNT
    ]
    places = np.stack([x + dx, y + dy, _SIGMAS[scale] * 2 ** (ds / 3)], axis=1)[best].astype(
        np.float32
    )
    if not len(places):
        return Landmarks(places, np.empty((0, len(_TERMS)), np.float32))

    steps = 1.2 * places[:, 2:] * _GRID
    columns = np.tile(np.clip(places[:, :1] + steps, 0, width - 1), 8)
    rows = np.repeat(np.clip(places[:, 1:2] + steps, 0, height - 1), 8, axis=1)
    rows += height * np.maximum(scale[best, None] - 2, 0)
    patches = cv2.remap(levels.reshape(-1, width), columns, rows, cv2.INTER_LINEAR) @ _BASIS.T
    return Landmarks(places, patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 1e-6))
