"""Estimate an unevenly lit backdrop, by region growing and normalised convolution.

The backdrop is the largest region that no edge crosses. Light may change across it in any way, as
long as it changes slowly, and its colour is interpolated under whatever lies on it.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Floats, Integers, Pixels
from processing.specimens.morphology import dilated, labelled, opened


@dataclass(frozen=True)
class BackdropParameters:
    """Chosen by eye on the tuning half of `specimens`. Colours are in CIELAB units."""

    blur: float = 1.2  # Pixels.
    min_edge: float = 0.45  # The gradient for each pixel from which there is an edge,
    edge_to_noise: float = 3.2  # or this many times the backdrop's median gradient.
    max_noise: float = 1.3  # With a larger median gradient, a backdrop is not plain.
    gap: int = 5  # Pixels. A gap in an edge must be wider for the backdrop to grow through it.
    min_share: float = 0.12  # Of the picture, that the backdrop must cover.
    alike: float = 5  # The colour distance across which it grows between close objects.
    min_gain: float = 0.004  # Of the picture, for growth between close objects to go on.
    min_crowd: float = 0.12  # The share of that area's surroundings that objects must cover.
    min_contrast: float = 2.5
    contrast_to_noise: float = 5
    max_residual: float = 12  # From a smooth surface. Beyond it, growth has leaked into an object.


PARAMETERS = BackdropParameters()
_MAX_ROUNDS = 8
_GRID = 96  # Cells along the longer side, on which the light is modelled.


@dataclass(frozen=True)
class Backdrop:
    colours: Floats  # Rows x columns x 3, in CIELAB, under the objects too.
    seen: Pixels  # 1 where it surely shows.
    edges: Pixels  # 1 where the picture changes faster than light does.
    tolerance: float  # The colour distance that noise does not reach.


def to_lab(rgb: Pixels) -> Floats:
    return cv2.cvtColor(rgb.astype(np.float32) * np.float32(1 / 255), cv2.COLOR_RGB2Lab)


def lengths(vectors: Floats) -> Floats:
    """The length of each pixel's three values."""
    return cv2.sqrt(cv2.transform(vectors * vectors, np.ones((1, 3), np.float32)))


def gradient_of(lab: Floats) -> Floats:
    """The smoothed colour gradient's magnitude, for each pixel of distance."""
    smooth = cv2.GaussianBlur(lab, (0, 0), PARAMETERS.blur)
    across, down = (
        lengths(cv2.Sobel(smooth, cv2.CV_32F, dx, 1 - dx, scale=1 / 8)) for dx in (1, 0)
    )
    return cv2.magnitude(across, down)


def edges_of(gradient: Floats, noise: float) -> Pixels:
    """1 where the gradient stands out from `noise`, its median on the backdrop."""
    return (gradient > max(PARAMETERS.min_edge, PARAMETERS.edge_to_noise * noise)).view(np.uint8)


def find_backdrop(lab: Floats, gradient: Floats, within: Pixels | None = None) -> Backdrop | None:
    """The backdrop of a picture, or of the part of it where `within` is 1. None if it has none.

    That of a whole picture must reach its border.
    """
    limits = PARAMETERS
    sample = gradient[::3, ::3] if within is None else gradient[within > 0]
    noise = 1.6 * float(np.percentile(sample, 25))  # About the median, if objects cover much.
    if within is None:
        rim = _rim(gradient, max(3, min(gradient.shape) // 20))
        noise = min(float(np.median(rim)), 2 * noise)
    if noise > limits.max_noise:
        return None
    edges = edges_of(gradient, noise)
    smooth = 1 - dilated(edges, limits.gap)
    count, regions = cv2.connectedComponents(smooth if within is None else smooth & within, None, 4)
    sizes = np.bincount((_rim(regions, 8) if within is None else regions).ravel(), minlength=count)
    if not sizes[1:].any():
        return None
    seen = (regions == sizes[1:].argmax() + 1).view(np.uint8)
    colours = _interpolated(lab, seen)
    if (
        within is None
        and ((more := _with_kindred_regions(lab, regions, seen, colours)) > seen).any()
    ):
        seen, colours = more, _interpolated(lab, more)
    residuals = lengths(lab[::3, ::3] - colours[::3, ::3])[seen[::3, ::3] > 0]
    tolerance = max(limits.min_contrast, limits.contrast_to_noise * float(np.median(residuals)))
    backdrop = _through_crowds(lab, Backdrop(colours, seen, edges, tolerance), within)
    whole = seen.size if within is None else within.sum()
    return backdrop if backdrop.seen.sum() >= limits.min_share * whole else None


def _through_crowds(lab: Floats, backdrop: Backdrop, within: Pixels | None) -> Backdrop:
    """Grow on by colour, between objects that lie so close that their edges bar the way."""
    for _ in range(_MAX_ROUNDS):
        contrast = lengths(lab - backdrop.colours)
        is_alike = opened((contrast < PARAMETERS.alike).view(np.uint8), 3)
        patches = labelled(is_alike if within is None else is_alike & within)
        is_reached = np.zeros(patches.max() + 1, np.uint8)
        is_reached[patches[backdrop.seen > 0]], is_reached[0] = 1, 0
        seen = backdrop.seen | is_reached[patches]
        # A margin is always gained. Only gains far from what was seen before show a crowd.
        gain = seen & (1 - dilated(backdrop.seen, 25))
        if gain.mean() < PARAMETERS.min_gain:
            break
        if (contrast[dilated(gain, 25) > 0] > 2 * PARAMETERS.alike).mean() < PARAMETERS.min_crowd:
            break  # It has leaked into a transparent object.
        edges = backdrop.edges & (1 - seen)
        backdrop = Backdrop(_interpolated(lab, seen), seen, edges, backdrop.tolerance)
    return backdrop


def _rim(image: Floats, width: int) -> Floats:
    sides = image[:width], image[-width:], image[:, :width], image[:, -width:]
    return np.concatenate([side.ravel() for side in sides])


def _with_kindred_regions(lab: Floats, regions: Integers, seen: Pixels, colours: Floats) -> Pixels:
    """Add the smooth regions at the border that have the backdrop's colour.

    A ruler or a long specimen may cut them off from the rest.
    """
    sample = regions[::3, ::3].ravel()
    sizes = np.bincount(sample, minlength=regions.max() + 1)
    usual = np.array(cv2.mean(lab, seen)[:3], np.float32)
    gaps = np.minimum(
        *(lengths(lab[::3, ::3] - like) for like in (colours[::3, ::3], usual))
    ).ravel()
    is_kindred = np.bincount(sample, gaps, len(sizes)) < PARAMETERS.max_residual * sizes
    is_kindred &= np.bincount(_rim(regions, 1), minlength=len(sizes)) > 0.1 * min(seen.shape)
    is_kindred[0] = False
    return seen | is_kindred[regions].view(np.uint8)


def _interpolated(lab: Floats, seen: Pixels) -> Floats:
    """A robust quadratic surface, plus the nearby residuals where the backdrop is seen."""
    height, width = seen.shape
    size = [max(2, round(_GRID * side / max(seen.shape))) for side in (width, height)]
    weights = cv2.resize(seen.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    sums = cv2.resize(cv2.bitwise_and(lab, lab, mask=seen), size, interpolation=cv2.INTER_AREA)
    cells = sums / np.maximum(weights, 1e-6)[..., None]
    # A quartic is supple enough to tell uneven light from a leak, but it extrapolates wildly.
    errors = lengths(cells - _robust_surface(cells, weights, 4))
    weights = weights * (errors <= max(PARAMETERS.max_residual, errors[weights > 0].min()))
    known = cells[weights > 0]
    surface = _robust_surface(cells, weights, 2).clip(known.min(axis=0), known.max(axis=0))
    for reach in (8, 2):
        offsets = cv2.GaussianBlur((cells - surface) * weights[..., None], (0, 0), reach)
        surface += offsets / (cv2.GaussianBlur(weights, (0, 0), reach)[..., None] + 0.02)
    return cv2.resize(surface, (width, height))


def _robust_surface(cells: Floats, weights: Floats, degree: int) -> Floats:
    """A polynomial for each channel, by iteratively reweighted least squares."""
    x, y = np.meshgrid(*(np.linspace(-1, 1, side) for side in weights.shape[::-1]))
    powers = [(i, j) for i in range(degree + 1) for j in range(degree + 1 - i)]
    terms = np.stack([(x**i * y**j).ravel() for i, j in powers], axis=1)
    centre = np.median(cells[weights >= weights.max() / 2], axis=0)
    values, trust = cells.reshape(-1, 3) - centre, weights.ravel()
    for _ in range(4):
        weighted = terms.T * trust
        fit = np.linalg.solve(weighted @ terms + 0.05 * np.eye(len(powers)), weighted @ values)
        errors = np.linalg.norm(values - terms @ fit, axis=1) / PARAMETERS.max_residual
        trust = weights.ravel() / (1 + (2 * errors) ** 2) ** 2
    return (terms @ fit + centre).reshape(cells.shape).astype(np.float32)
