"""The bag of boundaries of Arandjelovic and Zisserman (2011), for objects without texture."""

import cv2
import numpy as np

from processing.arrays import Floats, Pixels, Points
from processing.retrieval.features import Local, no_features
from processing.shapes.outlines import Outline
from processing.shapes.polygons import resample

_SIZE = 56  # The square root of the object's area, in pixels, once it is cut out.
_CELLS = (6, 11, 20)  # Pixels. A descriptor is 4 x 4 cells, of 7 directions and the occupancy.
_DIRECTIONS = 7
OUTER_POINTS, _INNER_POINTS = 36, 12
_MARGIN = 6
_INNER_WEIGHT = 0.5  # Edges within an object change with light, where its outline does not.


def object_features(rgb: Pixels, outline: Outline) -> tuple[Local, Floats]:
    """The boundary descriptors, and a histogram of the object's colours."""
    area = cv2.contourArea(outline.points)
    if area < 64:
        return no_features(), np.empty(0, np.float32)
    side, (x, y, width, height) = max(rgb.shape), cv2.boundingRect(outline.points)
    zoom = min(_SIZE / np.sqrt(area), 4 * _SIZE / max(width, height))
    mask = cv2.fillPoly(np.zeros(rgb.shape[:2], np.uint8), [outline.points, *outline.holes], (255,))
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    mask, rgb = (
        cv2.copyMakeBorder(
            cv2.resize(it[y : y + height, x : x + width], size, interpolation=cv2.INTER_AREA),
            *(_MARGIN,) * 4,
            cv2.BORDER_CONSTANT,
        )
        for it in (mask, rgb)
    )
    inside = cv2.erode((mask > 127).view(np.uint8), np.ones((7, 7), np.uint8))
    planes, inner = _planes(mask, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), inside)
    outer = (resample(outline.points, OUTER_POINTS) - [x, y]) * zoom + _MARGIN
    points = np.vstack([outer, inner])
    descriptors = np.vstack([_described(planes, points, cell) for cell in _CELLS])
    places = np.zeros((len(descriptors), 4), np.float32)
    places[:, :2] = np.tile((points - _MARGIN) / zoom + np.array([x, y]), (len(_CELLS), 1)) / side
    places[:, 2] = np.repeat(_CELLS, len(points)) / zoom / side
    return Local(places, descriptors), _colours(rgb, (mask > 250).view(np.uint8))


def _planes(mask: Pixels, grey: Pixels, inside: Pixels) -> tuple[Floats, Points]:
    """Edge strength in each direction and then occupancy, and some points on inner edges."""
    occupancy = cv2.GaussianBlur(mask.astype(np.float32) / 255, (0, 0), 1)
    # Brightness is taken relative to the object's own, so its material does not matter.
    shading: Floats = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1) / (
        cv2.mean(grey, mask)[0] + 20
    )
    outer, inner = (
        cv2.Sobel(it, -1, 1, 0, scale=1 / 8) + 1j * cv2.Sobel(it, -1, 0, 1, scale=1 / 8)
        for it in (occupancy, shading)
    )
    strength = np.clip(np.abs(inner) * 3 - 0.08, 0, 0.3) * inside
    gradient = np.where(inside, np.exp(1j * np.angle(inner)) * strength * _INNER_WEIGHT, outer)
    turns = np.angle(gradient)[..., None] / np.pi * _DIRECTIONS - np.arange(_DIRECTIONS)
    gaps = np.abs(turns - _DIRECTIONS * np.rint(turns / _DIRECTIONS))
    edges = np.abs(gradient)[..., None] * np.maximum(0, 1 - gaps / 1.3)
    peaks = np.flatnonzero((strength > 0.12) & (mask > 127))
    rows, columns = np.divmod(peaks[:: max(1, len(peaks) // _INNER_POINTS)], mask.shape[1])
    points = np.c_[columns, rows][: min(_INNER_POINTS, len(peaks) // 12)]
    return np.dstack([edges, occupancy]).astype(np.float32), points


def _described(planes: Floats, points: Points, cell: int) -> Floats:
    # Each cell gathers with a tent that reaches the next, so a small shift changes little.
    centres = points[:, :, None] + (np.arange(4) - 1.5) * cell
    across, down = (
        np.maximum(0, 1 - np.abs(centres[:, axis, :, None] - np.arange(length)) / cell).astype("f4")
        for axis, length in enumerate(planes.shape[1::-1])
    )
    rows = (down.reshape(-1, len(planes)) @ planes.reshape(len(planes), -1)).reshape(
        len(points), 4, -1, _DIRECTIONS + 1
    )
    cells = across[:, None] @ rows
    edges, occupancy = cells[..., :-1], cells[..., -1:] / cell**2
    edges = np.sqrt(edges / (edges.sum(axis=(1, 2, 3), keepdims=True) + 1e-6))
    return np.concatenate([0.9 * edges, 0.2 * occupancy], axis=3).reshape(len(points), -1)


def _colours(rgb: Pixels, mask: Pixels) -> Floats:
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).clip((0, 84, 74), (255, 203, 203)).astype(np.uint8)
    counts = cv2.calcHist([lab], [0, 1, 2], mask, [6, 10, 10], [0, 256, 84, 204, 74, 204])
    counts = cv2.GaussianBlur(counts.reshape(6, 10, 10), (3, 3), 0.5).ravel()
    return np.sqrt(counts / (counts.sum() + 1e-6))
