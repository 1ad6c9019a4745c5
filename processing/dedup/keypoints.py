"""Difference-of-Gaussians (DoG) keypoints, each described by the DCT of the patch at its scale.

Rescaled, cropped and framed copies share keypoints. Turning or mirroring a picture only reorders
the DCT terms and changes their signs, so one detection serves for all eight orientations.
"""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from processing.arrays import Floats, Integers, Pixels
from processing.images.shrinking import shrink


@dataclass(frozen=True)
class DetectorParameters:
    """Chosen for recall and speed on the tuning half of `benchmarks.copies`."""

    side: int = 112  # Pictures are resized to this longer side, in pixels.
    count: int = 28
    first_sigma: float = 1.3
    levels: int = 10  # Three to an octave.
    min_response: float = 0.3  # In grey levels.
    full_roundness: float = (
        0.12  # The Hessian's determinant over its squared trace; a disc has 0.25.
    )
    centre_bias: float = 1.3
    sample_step: float = 1.4  # Between a patch's samples, in sigmas.
    orientation_margin: float = 0.04  # An orientation this close to the best is hashed too.


DETECTOR = DetectorParameters()
_SIGMAS = DETECTOR.first_sigma * 2 ** (np.arange(DETECTOR.levels) / 3)
_GRID = np.arange(8, dtype=np.float32) - 3.5

# The low DCT terms, less those that every blob has in common.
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
GRADIENT = [_TERMS.index((1, 0)), _TERMS.index((0, 1))]  # The terms of the slope along x and y.

# The eight ways to turn and mirror: whether to transpose, and then the directions of x and y.
ORIENTATIONS = list(product((False, True), (1, -1), (1, -1)))
_ORDERS = np.array(
    [[_TERMS.index((v, u) if swap else (u, v)) for u, v in _TERMS] for swap, _, _ in ORIENTATIONS]
)
_SIGNS = np.array([[x**u * y**v for u, v in _TERMS] for _, x, y in ORIENTATIONS], np.float32)


@dataclass(frozen=True)
class Keypoints:
    places: Floats  # (n, 3): x and y from the picture's centre, and sigma, in the picture's pixels.
    descriptors: Floats  # (n, terms), of unit length.


def at_side(pixels: Pixels, side: int) -> Pixels:
    """Shrink or enlarge a picture so that its longer side is `side`."""
    height, width = pixels.shape[:2]
    size = np.maximum(np.rint(np.array([width, height]) * side / max(width, height)), 1).astype(int)
    if max(width, height) >= side:
        return shrink(pixels, (int(size[0]), int(size[1])))
    return cv2.resize(pixels, size.tolist(), interpolation=cv2.INTER_CUBIC)


def detect_dog_keypoints(grey: Pixels, count: int = DETECTOR.count) -> Keypoints:
    """The strongest extrema of a grey picture's DoG scale space, strongest first."""
    levels = _scale_space(at_side(grey, DETECTOR.side))
    places, level = _extrema(np.abs(np.diff(levels, axis=0)), count)
    if not len(places):
        return Keypoints(places, np.empty((0, len(_TERMS)), np.float32))
    descriptors = _describe(levels, places, level)
    size = np.array(levels.shape[:0:-1])
    places[:, :2] = (places[:, :2] - (size - 1) / 2) * grey.shape[::-1] / size
    places[:, 2] *= max(grey.shape) / DETECTOR.side
    return Keypoints(places, descriptors)


def in_each_orientation(descriptors: Floats) -> Floats:
    """(n, terms) to (8, n, terms): the descriptors of the picture in each of `ORIENTATIONS`."""
    return (descriptors[:, _ORDERS] * _SIGNS).swapaxes(0, 1)


def canonical_descriptors(descriptors: Floats) -> Floats:
    """Each descriptor in the orientation that puts its gradient between 0 and 45 degrees.

    A gradient near either limit may cross it in a copy, so the runner-up is then returned too.
    """
    oriented = in_each_orientation(descriptors)
    fit = oriented[..., GRADIENT] @ np.array([np.cos(np.pi / 8), np.sin(np.pi / 8)])
    second, best = np.sort(fit, axis=0)[-2:]
    return oriented[fit >= np.maximum(second, best * (1 - DETECTOR.orientation_margin))]


def _scale_space(grey: Pixels) -> Floats:
    level: Floats = grey.astype(np.float32)
    levels = np.empty((len(_SIGMAS), *grey.shape), np.float32)
    for out, step in zip(levels, np.sqrt(np.diff(_SIGMAS**2, prepend=0.25)), strict=True):
        size = 2 * int(2.5 * step + 0.5) + 1
        level = cv2.GaussianBlur(level, (size, size), step, out, borderType=cv2.BORDER_REPLICATE)
    return levels


def _extrema(response: Floats, count: int) -> tuple[Floats, Integers]:
    """Non-maximum suppression in (levels, rows, columns): x, y and sigma, and each one's level."""
    _, height, width = response.shape
    around = cv2.dilate(response.reshape(-1, width), np.ones((3, 3), np.uint8))
    around = around.reshape(response.shape)
    peaks = response[1:-1] >= np.maximum(
        np.maximum(around[:-2], around[2:]), np.maximum(around[1:-1], DETECTOR.min_response)
    )
    level, y, x = np.unravel_index(np.flatnonzero(peaks), peaks.shape)
    level += 1
    is_inside = np.minimum.reduce([x, y, width - 1 - x, height - 1 - y]) >= 2 * _SIGMAS[level]
    level, y, x = level[is_inside], y[is_inside], x[is_inside]

    def near(ds: int, dy: int, dx: int) -> Floats:
        return response[level + ds, y + dy, x + dx]

    peak = near(0, 0, 0)
    sides = [(near(*-axis), near(*axis)) for axis in np.eye(3, dtype=int)]
    bends = [np.minimum(before + after - 2 * peak, -1e-6) for before, after in sides]
    ds, dy, dx = (
        (before - after) / (2 * bend) for (before, after), bend in zip(sides, bends, strict=True)
    )
    twist = (near(0, 1, 1) + near(0, -1, -1) - near(0, 1, -1) - near(0, -1, 1)) / 4
    # A peak on a ridge can slide along it, so round ones are preferred.
    roundness = np.maximum(bends[1] * bends[2] - twist**2, 0) / (bends[1] + bends[2]) ** 2
    merit = peak * np.minimum(roundness, DETECTOR.full_roundness) * np.sqrt(_SIGMAS[level])
    # Crops and captions spare the middle of a picture.
    merit *= np.exp(-DETECTOR.centre_bias * ((2 * x / width - 1) ** 2 + (2 * y / height - 1) ** 2))
    best = np.argsort(-merit, kind="stable")[:count]
    places = np.stack([x + dx, y + dy, _SIGMAS[level] * 2 ** (ds / 3)], axis=1)
    return places[best].astype(np.float32), level[best]


def _describe(levels: Floats, places: Floats, level: Integers) -> Floats:
    _, height, width = levels.shape
    steps = DETECTOR.sample_step * places[:, 2:] * _GRID
    columns = np.tile(np.clip(places[:, :1] + steps, 0, width - 1), 8)
    rows = np.repeat(np.clip(places[:, 1:2] + steps, 0, height - 1), 8, axis=1)
    rows += height * np.maximum(level[:, None] - 2, 0)
    terms: Floats = cv2.remap(levels.reshape(-1, width), columns, rows, cv2.INTER_LINEAR) @ _BASIS.T
    return terms / (np.linalg.norm(terms, axis=1, keepdims=True) + 1e-6)
