"""Generated pictures of simple objects, in a few styles each."""

import zlib

import cv2
import numpy as np

from processing.arrays import Floats, Pixels

_SIDE = 280

# A stroke is a thickness and a path, in a square from 0 to 100. Thickness 0 fills the path.
Stroke = tuple[float, list[tuple[float, float]]]


def _arc(
    x: float, y: float, radius: float, start: int = 0, end: int = 360
) -> list[tuple[float, float]]:
    angles = np.radians(np.linspace(start, end, 24))
    return list(zip(x + radius * np.cos(angles), y + radius * np.sin(angles), strict=True))


OBJECTS: dict[str, list[list[Stroke]]] = {
    "chair": [
        [(7, [(26, 4), (32, 54), (28, 96)]), (9, [(32, 56), (72, 56)]), (6, [(70, 58), (73, 96)])],
        [
            (12, [(30, 8), (32, 54), (70, 54)]),
            (6, [(50, 56), (50, 84)]),
            (5, [(26, 94), (50, 84), (74, 94)]),
        ],
    ],
    "hammer": [
        [
            (8, [(50, 20), (50, 96)]),
            (0, [(24, 8), (58, 6), (72, 12), (82, 28), (68, 19), (58, 22), (24, 22)]),
        ],
        [(7, [(50, 25), (50, 96)]), (0, [(26, 6), (74, 6), (74, 34), (26, 34)])],
    ],
    "cup": [
        [(0, [(16, 20), (66, 20), (64, 84), (18, 84)]), (7, _arc(67, 50, 19, -95, 95))],
        [
            (0, _arc(46, 36, 34, 0, 180)),
            (5, _arc(80, 48, 10, -110, 140)),
            (7, [(12, 72), (82, 72)]),
        ],
    ],
    "key": [
        [
            (7, _arc(20, 50, 14)),
            (6, [(35, 50), (94, 50)]),
            (6, [(90, 50), (90, 66)]),
            (6, [(76, 50), (76, 63)]),
        ]
    ],
}


def draw(subject: str | None, seed: int, *, is_plain: bool, side: int = _SIDE) -> Pixels:
    """An object on a plain or cluttered background. With no subject, only clutter."""
    random = np.random.default_rng(seed)
    if is_plain and subject:
        image: Pixels = np.full((side, side, 3), random.integers(236, 256, 3), np.uint8)
    else:
        image = _texture(random, side, random.uniform(110, 200, 3), 90)
        for _ in range(random.integers(4, 12)):
            corners = random.uniform(0, side, 2) + random.normal(0, side / 6, (4, 2))
            cv2.fillConvexPoly(image, corners.astype(np.int32), random.uniform(60, 240, 3).tolist())
    if subject:
        cover = _cover(subject, random, side)
        paint = _texture(random, side, random.uniform(20, 150, 3), 35)
        image = cv2.blendLinear(paint, image, cover, 1 - cover)
    return image


def _cover(subject: str, random: np.random.Generator, side: int) -> Floats:
    styles = OBJECTS.get(subject) or _invented(subject)
    angle, stretch = random.normal(0, 0.09), random.normal(1, 0.06, 2)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    mirror = random.choice([-1, 1], p=[0.25, 0.75])
    pose = np.diag(stretch * [mirror, 1]) @ turn * random.uniform(0.65, 0.82) * side / 100
    mask = np.zeros((side, side), np.uint8)
    for thickness, path in styles[random.integers(len(styles))]:
        points = np.rint((np.array(path) - 50) @ pose + side / 2).astype(np.int32)
        if thickness:
            width = round(thickness * side / 135 * random.uniform(0.9, 1.15))
            cv2.polylines(mask, [points], False, (255,), max(width, 1), cv2.LINE_AA)
        else:
            cv2.fillPoly(mask, [points], (255,), cv2.LINE_AA)
    return mask.astype(np.float32) / 255


def _invented(subject: str) -> list[list[Stroke]]:
    """Any other name gets a lobed shape of its own."""
    radii = np.random.default_rng(zlib.crc32(subject.encode())).uniform(14, 48, 11)
    angles = np.linspace(0, 2 * np.pi, 11, endpoint=False)
    return [[(0, list(zip(50 + radii * np.cos(angles), 50 + radii * np.sin(angles), strict=True)))]]


def _texture(random: np.random.Generator, side: int, colour: Floats, contrast: float) -> Pixels:
    coarse = np.clip(colour + random.normal(0, contrast / 3, (7, 7, 1)), 0, 255).astype(np.uint8)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)
