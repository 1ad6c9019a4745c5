"""The classic foreground segmentation: one mask of all of a picture's objects."""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.numeric import logistic
from processing.segmentation.backdrop import Contrast, against_backdrop, closed, pale_parts
from processing.segmentation.cues import colour_bins, colour_log_odds
from processing.segmentation.unet import object_log_odds

WORKING_SIDE = 320


@dataclass(frozen=True)
class MaskParameters:
    """Chosen by hand, for IoU on the training classes of Caltech-101 and by eye on shop photos."""

    sharp_edge: int = 60  # A Sobel magnitude that the fringe of a shadow does not reach.
    edge_height: float = 0.4  # The share of the nearby peak contrast at which an edge lies.
    # The probability of "object" that the network must give to each kind of pixel.
    thin_part: float = 0.01
    contrasting: float = 0.3
    on_faint_edge: float = 0.6
    pale: float = 0.65
    sure: float = 0.8
    never_a_hole: float = 0.96
    min_sure_cover: float = 0.88  # With less of the sure pixels in the mask, the object is pale.
    min_hole: float = 0.004  # Of the objects' area.
    hole_contrast: float = 0.1  # In units of the backdrop's threshold.
    colour_weight: float = 0.6  # Of the colour model's log odds, beside the network's.


PARAMETERS = MaskParameters()


@dataclass(frozen=True)
class Segmentation:
    mask: Pixels  # 1 on the objects.
    doubt: float  # The area that could go either way, as a share of the objects'.
    is_exact: bool = False


def segment(rgb: Pixels, alpha: Pixels | None = None) -> Segmentation:
    """Separate the objects from the background, at the picture's size."""
    if exact := exact_mask(rgb, alpha):
        return exact
    log_odds, contrast = object_log_odds(rgb), against_backdrop(rgb)
    if contrast:
        probability = cv2.resize(logistic(log_odds), rgb.shape[1::-1])
        if (mask := on_backdrop(rgb, contrast, probability)) is not None:
            return Segmentation(mask, 0)
    return _in_clutter(rgb, log_odds)


def exact_mask(rgb: Pixels, alpha: Pixels | None) -> Segmentation | None:
    """The mask of a picture with transparency, or of a binary image. None for any other."""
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
    """The mask with its holes filled."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros_like(mask), contours, -1, (1,), cv2.FILLED)


def on_backdrop(rgb: Pixels, contrast: Contrast, probability: Floats) -> Pixels | None:
    """Threshold the contrast with a plain backdrop, and correct it by a network's probabilities.

    The threshold keeps thin parts and exact edges. The network removes shadows and fills in pale
    objects. Gives None if the backdrop is only a margin around another picture.
    """
    if _is_picture_in_margin(contrast.mask, probability > 0.5):
        return None
    limits, distance = PARAMETERS, contrast.distance
    dx, dy = cv2.spatialGradient(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    is_sharp = (np.abs(dx) + np.abs(dy) > limits.sharp_edge).view(np.uint8)
    near_sharp: Pixels = cv2.morphologyEx(is_sharp, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    # An edge lies half way up its slope, and not where a JPEG's halo ends.
    peak = cv2.dilate(distance, np.ones((5, 5), np.uint8))
    stands_out = distance > np.maximum(1, limits.edge_height * peak)
    # Where the network sees no object, only crisp thin parts count: shadows are soft.
    is_thin_part = near_sharp & (distance > 2) & (probability > limits.thin_part)
    mask = closed(
        stands_out & ((probability > limits.contrasting) | is_thin_part)
        | contrast.edges & (probability > limits.on_faint_edge)
    )
    is_sure = probability > limits.sure
    if (filled(mask) & is_sure).sum() < limits.min_sure_cover * is_sure.sum():
        mask = mask | (probability > limits.pale)
    mask = mask | pale_parts(contrast, mask)
    # A hole shows the backdrop itself, right up to a clear edge. Anything else is a light patch.
    solid = filled(mask)
    count, holes, stats, _ = cv2.connectedComponentsWithStats(solid - mask, connectivity=4)
    is_large = stats[1:count, cv2.CC_STAT_AREA] > limits.min_hole * solid.sum()
    for hole in np.flatnonzero(is_large) + 1:
        inside = holes == hole
        shows_backdrop = np.median(distance[inside]) < limits.hole_contrast
        if shows_backdrop and np.median(probability[inside]) < limits.never_a_hole:
            solid[inside] = 0
    return (cv2.GaussianBlur(solid * np.uint8(255), (5, 5), 0.9) > 105).view(np.uint8)


def _is_picture_in_margin(mask: Pixels, is_object: Pixels) -> bool:
    """Whether much of what differs from the backdrop is another background."""
    if mask.mean() <= 0.25:
        return False
    is_convex = mask.sum() > 0.9 * cv2.contourArea(cv2.convexHull(cv2.findNonZero(mask)))
    return bool((mask & is_object).sum() / mask.sum() < (0.75 if is_convex else 0.5))


def _in_clutter(rgb: Pixels, log_odds: Floats) -> Segmentation:
    """Enlarge the network's map, and settle its unsure pixels by colour histograms of the rest."""
    # A picture is assumed to have an object, so a weak map is raised until it shows one.
    log_odds = log_odds - min(0, float(np.percentile(log_odds, 99.5)) - 1)
    size, doubt = rgb.shape[1::-1], _doubt(log_odds)
    probability, log_odds = cv2.resize(logistic(log_odds), size), cv2.resize(log_odds, size)
    bins = colour_bins(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab))
    colours = colour_log_odds(bins, probability**2, (1 - probability) ** 2).clip(-3, 3)
    mask = cv2.GaussianBlur(log_odds + PARAMETERS.colour_weight * colours, (0, 0), 1.6) > 0
    return Segmentation(filled(mask.view(np.uint8)), doubt)


def _doubt(log_odds: Floats) -> float:
    """The expected area of wrong pixels, as a share of the expected area of the objects."""
    probability = logistic(log_odds)
    return float(np.minimum(probability, 1 - probability).sum() / (probability.sum() + 1e-9))
