"""Descriptors for the bag of boundaries (Arandjelovic and Zisserman 2011).

They describe an object by its edges alone, so they suit smooth objects without texture.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Floats, Pixels, Points
from processing.retrieval.features import LocalFeatures
from processing.shapes.outlines import Outline
from processing.shapes.polygons import resample

_ORIENTATIONS = 7  # With the occupancy, each of the 4 x 4 cells then has 8 values.
_MARGIN = 6  # Pixels around the cut-out object.


@dataclass(frozen=True)
class BoundaryParameters:
    """Chosen on the training half of the `turntable` objects, recoloured by script."""

    object_size: int = 56  # The square root of the object's area, in pixels, once it is cut out.
    cell_sizes: tuple[int, ...] = (6, 11, 20)  # Pixels.
    outer_points: int = 36
    inner_points: int = 12
    inner_weight: float = 0.5  # Inner edges change with the light, while the outline does not.
    inner_gain: float = 3  # An inner edge's strength is its gradient times the gain,
    inner_floor: float = 0.08  # less the floor,
    inner_cap: float = 0.3  # and at most the cap.
    inner_point_strength: float = 0.12  # Inner points lie on edges that are stronger than this.
    edge_weight: float = 0.9  # Of the two parts of a descriptor.
    occupancy_weight: float = 0.2


BOUNDARY = BoundaryParameters()


def describe_object(rgb: Pixels, outline: Outline) -> tuple[LocalFeatures, Floats]:
    """The outlined object's boundary descriptors and its colour histogram.

    The first `BOUNDARY.outer_points` frames follow the outline in order. A tiny object gives
    empty arrays.
    """
    area = cv2.contourArea(outline.points)
    if area < 64:
        return LocalFeatures.empty(), np.empty(0, np.float32)
    side, (x, y, width, height) = max(rgb.shape), cv2.boundingRect(outline.points)
    zoom = min(BOUNDARY.object_size / np.sqrt(area), 4 * BOUNDARY.object_size / max(width, height))
    mask = cv2.fillPoly(np.zeros(rgb.shape[:2], np.uint8), [outline.points, *outline.holes], (255,))
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    mask, rgb = (
        cv2.copyMakeBorder(
            cv2.resize(pixels[y : y + height, x : x + width], size, interpolation=cv2.INTER_AREA),
            *(_MARGIN,) * 4,
            cv2.BORDER_CONSTANT,
        )
        for pixels in (mask, rgb)
    )
    inside = cv2.erode((mask > 127).view(np.uint8), np.ones((7, 7), np.uint8))
    channels, inner = _edge_channels(mask, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), inside)
    outer = (resample(outline.points, BOUNDARY.outer_points) - [x, y]) * zoom + _MARGIN
    points, cells = np.vstack([outer, inner]), BOUNDARY.cell_sizes
    descriptors = np.vstack([_hog_descriptors(channels, points, cell) for cell in cells])
    frames = np.zeros((len(descriptors), 4), np.float32)
    frames[:, :2] = np.tile((points - _MARGIN) / zoom + np.array([x, y]), (len(cells), 1)) / side
    frames[:, 2] = np.repeat(cells, len(points)) / zoom / side
    return LocalFeatures(frames, descriptors), _colour_histogram(rgb, (mask > 250).view(np.uint8))


def _edge_channels(mask: Pixels, grey: Pixels, inside: Pixels) -> tuple[Floats, Points]:
    """Height x width x 8 (edge strength by orientation, then occupancy), and inner edge points."""
    occupancy = cv2.GaussianBlur(mask.astype(np.float32) / 255, (0, 0), 1)
    # Brightness is taken relative to the object's own, so its material does not matter.
    shading: Floats = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1) / (
        cv2.mean(grey, mask)[0] + 20
    )
    outer, inner = (
        cv2.Sobel(plane, -1, 1, 0, scale=1 / 8) + 1j * cv2.Sobel(plane, -1, 0, 1, scale=1 / 8)
        for plane in (occupancy, shading)
    )
    strength = np.abs(inner) * BOUNDARY.inner_gain - BOUNDARY.inner_floor
    strength = np.clip(strength, 0, BOUNDARY.inner_cap) * inside
    inner = np.exp(1j * np.angle(inner)) * strength * BOUNDARY.inner_weight
    gradient = np.where(inside, inner, outer)
    offsets = np.angle(gradient)[..., None] / np.pi * _ORIENTATIONS - np.arange(_ORIENTATIONS)
    bin_distances = np.abs(offsets - _ORIENTATIONS * np.rint(offsets / _ORIENTATIONS))
    edges = np.abs(gradient)[..., None] * np.maximum(0, 1 - bin_distances / 1.3)
    peaks = np.flatnonzero((strength > BOUNDARY.inner_point_strength) & (mask > 127))
    rows, columns = np.divmod(peaks[:: max(1, len(peaks) // BOUNDARY.inner_points)], mask.shape[1])
    points = np.c_[columns, rows][: min(BOUNDARY.inner_points, len(peaks) // 12)]
    return np.dstack([edges, occupancy]).astype(np.float32), points


def _hog_descriptors(channels: Floats, points: Points, cell: int) -> Floats:
    """Points x 128: the channels, pooled in 4 x 4 cells of `cell` pixels around each point."""
    # Bilinear pooling, so that a small shift changes little.
    centres = points[:, :, None] + (np.arange(4) - 1.5) * cell
    across, down = (
        np.maximum(0, 1 - np.abs(centres[:, axis, :, None] - np.arange(length)) / cell).astype("f4")
        for axis, length in enumerate(channels.shape[1::-1])
    )
    rows = down.reshape(-1, len(channels)) @ channels.reshape(len(channels), -1)
    cells = across[:, None] @ rows.reshape(len(points), 4, -1, _ORIENTATIONS + 1)
    edges, occupancy = cells[..., :-1], cells[..., -1:] / cell**2
    edges = np.sqrt(edges / (edges.sum(axis=(1, 2, 3), keepdims=True) + 1e-6))
    parts = BOUNDARY.edge_weight * edges, BOUNDARY.occupancy_weight * occupancy
    return np.concatenate(parts, axis=3).reshape(len(points), -1)


def _colour_histogram(rgb: Pixels, mask: Pixels) -> Floats:
    """The square root of a smoothed Lab histogram. Two of them multiply to their overlap."""
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).clip((0, 84, 74), (255, 203, 203)).astype(np.uint8)
    counts = cv2.calcHist([lab], [0, 1, 2], mask, [6, 10, 10], [0, 256, 84, 204, 74, 204])
    counts = cv2.GaussianBlur(counts.reshape(6, 10, 10), (3, 3), 0.5).ravel()
    return np.sqrt(counts / (counts.sum() + 1e-6))
