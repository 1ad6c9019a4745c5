"""Closed outlines of objects on a plain or transparent background."""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Floats, Pixels, Points

WORKING_SIDE = 320

_BORDER = 3  # Pixels.
_PLAIN_SHARE = 0.75  # Of the border, within the tolerance of its median colour.
_TOLERANCE = 14
_MAX_FRAME = 0.03  # Of a side.


@dataclass(frozen=True)
class Outline:
    points: Points  # Pixel centres along the outer boundary.
    holes: list[Points]  # The larger ones, such as a cup's handle.
    flaw: str | None  # Why it is not fit to cluster.


def find_outlines(rgb: Pixels, alpha: Pixels | None = None) -> list[Outline]:
    """Largest first. None are found on a cluttered background."""
    mask = foreground(rgb, alpha)
    if mask is None:
        return []
    contours, family = cv2.findContours(mask, cv2.RETR_TREE, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return []
    areas, parents = np.array([cv2.contourArea(contour) for contour in contours]), family[0, :, 3]
    order = np.argsort(-areas, kind="stable")
    return [
        Outline(
            contours[i][:, 0],
            [
                contours[j][:, 0]
                for j in order[(parents[order] == i) & (areas[order] > areas[i] / 100)]
            ],
            _flaw(contours[i], areas[i] / areas[parents < 0].sum(), mask.shape),
        )
        for i in order[(parents[order] < 0) & (areas[order] >= 0.005 * mask.size)]
    ]


def foreground(rgb: Pixels, alpha: Pixels | None) -> Pixels | None:
    if alpha is not None and (alpha < 128).mean() > 0.05:
        return (alpha >= 128).astype(np.uint8)
    height, width = rgb.shape[:2]
    if min(height, width) < 8 * _BORDER:
        return None
    # A thin frame would pass for the background, so the test starts just inside any.
    best = None
    for inset in (0, max(2, round(_MAX_FRAME * min(height, width)))):
        inner = _against_border(rgb[inset : height - inset, inset : width - inset])
        if inner is not None:
            best = np.pad(inner, inset)
            if not _is_box(best):
                break
    return best


def _against_border(rgb: Pixels) -> Pixels | None:
    lab = cv2.cvtColor(cv2.GaussianBlur(rgb, (0, 0), 0.7), cv2.COLOR_RGB2Lab).astype(np.float32)
    difference = lab - np.median(_border(lab), axis=0)
    distance = np.sqrt(np.einsum("ijk,ijk->ij", difference, difference))
    at_border = _border(distance)
    if (at_border < _TOLERANCE).mean() < _PLAIN_SHARE:
        return None
    noise = float(np.percentile(at_border[at_border < _TOLERANCE], 90))
    # A low threshold keeps white objects whole, and a high one leaves out shadows and JPEG halos.
    contrast = (
        float(np.median(distance[distance > _TOLERANCE])) if distance.max() > _TOLERANCE else 0
    )
    mask = (distance > max(6 + 2 * noise, min(0.2 * contrast, 30))).astype(np.uint8)
    # Faint edges close the gaps where an object is as light as its background.
    edges = cv2.Canny(lab[..., 0].astype(np.uint8), 16 + 4 * noise, 40 + 6 * noise)
    joined = cv2.copyMakeBorder(mask | (edges > 0), 2, 2, 2, 2, cv2.BORDER_CONSTANT)
    return cv2.morphologyEx(joined, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))[2:-2, 2:-2]


def _border(image: Floats) -> Floats:
    sides = image[:_BORDER], image[-_BORDER:], image[:, :_BORDER], image[:, -_BORDER:]
    return np.concatenate([side.reshape(-1, *image.shape[2:]) for side in sides])


def _is_box(mask: Pixels) -> bool:
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return bool(contours) and _box_fill(max(contours, key=cv2.contourArea)) > 0.95


def _box_fill(contour: Points) -> float:
    _, (width, height), _ = cv2.minAreaRect(contour)
    return cv2.contourArea(contour) / max(width * height, 1)


def _flaw(contour: Points, share_of_objects: float, shape: tuple[int, ...]) -> str | None:
    height, width = shape
    x, y = contour[:, 0].T
    area = cv2.contourArea(contour)
    smooth = cv2.approxPolyDP(contour, 0.012 * np.sqrt(height * width), True)
    if area < 0.02 * height * width:
        return "small"
    if ((x == 0) | (y == 0) | (x == width - 1) | (y == height - 1)).mean() > 0.2:
        return "cut off"
    if _box_fill(contour) > 0.95:
        return "box"  # Most likely a photo with a margin.
    if share_of_objects < 0.7:
        return "fragment"
    if cv2.arcLength(contour, True) > 1.35 * cv2.arcLength(smooth, True):
        return "ragged"
    return None
