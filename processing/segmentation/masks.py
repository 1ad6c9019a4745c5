"""A picture's objects as one mask, by the best means that the picture allows."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.segmentation.backdrop import Contrast, against_backdrop, closed
from processing.segmentation.cues import colour_bins, colour_log_odds
from processing.segmentation.network import object_log_odds

WORKING_SIDE = 320

# Improves the log odds of a hard picture, which are on a square grid.
Helper = Callable[[Pixels, Floats], Floats]

_WORTH_HELP = 0.08  # The doubt from which a plain picture goes to the helper too.
_SHARP_EDGE = 60  # A Sobel magnitude that the fringe of a shadow does not reach.


@dataclass(frozen=True)
class Segmentation:
    mask: Pixels  # 1 on the objects.
    doubt: float  # The area that could go either way, as a share of the objects'.
    is_exact: bool = False


def segment(rgb: Pixels, alpha: Pixels | None = None, helper: Helper | None = None) -> Segmentation:
    if exact := exact_mask(rgb, alpha):
        return exact
    log_odds, contrast = object_log_odds(rgb), against_backdrop(rgb)
    if helper and (not contrast or _doubt(log_odds) > _WORTH_HELP):
        log_odds, helper = helper(rgb, log_odds), None
    if contrast:
        chances = cv2.resize(_chances(log_odds), rgb.shape[1::-1])
        if (mask := _on_backdrop(rgb, contrast, chances)) is not None:
            return Segmentation(mask, 0)
    return _in_clutter(rgb, helper(rgb, log_odds) if helper else log_odds)


def exact_mask(rgb: Pixels, alpha: Pixels | None) -> Segmentation | None:
    """For a picture that is its own mask."""
    if alpha is not None and (alpha < 128).mean() > 0.05:
        return Segmentation((alpha >= 128).astype(np.uint8), 0, is_exact=True)
    mask = _silhouette(rgb)
    return None if mask is None else Segmentation(mask, 0, is_exact=True)


def _silhouette(rgb: Pixels) -> Pixels | None:
    """The shape in a picture of two grey levels, of either polarity. None for any other."""
    sample = rgb[::2, ::2].reshape(-1, 3)
    low, high = int(sample.min()), int(sample.max())
    slack = (high - low) // 16
    if high == low or ((sample > low + slack) & (sample < high - slack)).mean() > 0.15:
        return None
    if cv2.absdiff(sample, np.roll(sample, 1, axis=1)).mean() > 1:
        return None
    grey = rgb[..., 1]
    is_light = (grey > (low + high) / 2).astype(np.uint8)
    near_edge = cv2.morphologyEx(is_light, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    is_between = (grey > low + slack) & (grey < high - slack) & (near_edge == 0)
    if is_between.sum() > 0.02 * min(is_light.sum(), (1 - is_light).sum()):
        return None
    rim = np.concatenate([is_light[0], is_light[-1], is_light[:, 0], is_light[:, -1]])
    corners = is_light[[0, 0, -1, -1], [0, -1, 0, -1]]
    mask = 1 - is_light if rim.mean() + corners.mean() > 1 else is_light
    # Ink lines or a white product with dark parts are no silhouette, and need the network.
    sizes = cv2.connectedComponentsWithStats(mask)[2][1:, cv2.CC_STAT_AREA]
    return mask if not is_between.any() or sizes.max(initial=0) > 0.8 * sizes.sum() else None


def filled(mask: Pixels) -> Pixels:
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros_like(mask), contours, -1, (1,), cv2.FILLED)


def _on_backdrop(rgb: Pixels, contrast: Contrast, chances: Floats) -> Pixels | None:
    """The threshold keeps thin parts and exact edges. The network mends what it gets wrong."""
    if _is_picture_in_margin(contrast.mask, chances > 0.5):
        return None
    dx, dy = cv2.spatialGradient(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    is_sharp = (np.abs(dx) + np.abs(dy) > _SHARP_EDGE).view(np.uint8)
    near_sharp: Pixels = cv2.morphologyEx(is_sharp, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    distance = contrast.distance
    # An edge lies half way up its slope, and not where a JPEG's halo ends.
    stands_out = distance > np.maximum(1, 0.4 * cv2.dilate(distance, np.ones((5, 5), np.uint8)))
    # Where the network sees no object, only crisp thin parts count: shadows are soft.
    is_thin_part = near_sharp & (distance > 2) & (chances > 0.01)
    mask = closed(stands_out & ((chances > 0.3) | is_thin_part) | contrast.edges & (chances > 0.6))
    is_sure = chances > 0.8
    if (filled(mask) & is_sure).sum() < 0.88 * is_sure.sum():  # As light as its backdrop.
        mask = mask | (chances > 0.65)
    # A hole shows the backdrop itself, right up to a clear edge. Anything else is a light patch.
    solid = filled(mask)
    count, holes, stats, _ = cv2.connectedComponentsWithStats(solid - mask, connectivity=4)
    for hole in np.flatnonzero(stats[1:count, cv2.CC_STAT_AREA] > 0.004 * solid.sum()) + 1:
        inside = holes == hole
        if np.median(contrast.distance[inside]) < 0.1 and np.median(chances[inside]) < 0.96:
            solid[inside] = 0
    return (cv2.GaussianBlur(solid * np.uint8(255), (5, 5), 0.9) > 105).view(np.uint8)


def _is_picture_in_margin(mask: Pixels, is_object: Pixels) -> bool:
    """Whether much of what differs from the backdrop is another background."""
    if mask.mean() <= 0.25:
        return False
    is_convex = mask.sum() > 0.9 * cv2.contourArea(cv2.convexHull(cv2.findNonZero(mask)))
    return bool((mask & is_object).sum() / mask.sum() < (0.75 if is_convex else 0.5))


def _in_clutter(rgb: Pixels, log_odds: Floats) -> Segmentation:
    """The colours of the sure parts settle the unsure ones, at the picture's own resolution."""
    log_odds = log_odds - min(0, float(np.percentile(log_odds, 99.5)) - 1)  # There is always one.
    chances, doubt = _chances(log_odds), _doubt(log_odds)
    chances, log_odds = (cv2.resize(it, rgb.shape[1::-1]) for it in (chances, log_odds))
    bins = colour_bins(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab))
    colours = colour_log_odds(bins, chances**2, (1 - chances) ** 2).clip(-3, 3)
    mask = cv2.GaussianBlur(log_odds + 0.6 * colours, (0, 0), 1.6) > 0
    return Segmentation(filled(mask.view(np.uint8)), doubt)


def _doubt(log_odds: Floats) -> float:
    chances = _chances(log_odds)
    return float(np.minimum(chances, 1 - chances).sum() / chances.sum())


def _chances(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-log_odds.clip(-20, 20)))
