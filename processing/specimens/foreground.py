"""The regions that lie on a backdrop, with their transparent parts and without their shadows."""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.specimens.backdrop import Backdrop, lengths
from processing.specimens.morphology import closed, dilated, eroded, filled, opened
from processing.specimens.regions import Region, regions_of


@dataclass(frozen=True)
class ForegroundParameters:
    """Chosen by eye on the tuning half of `specimens`. Colours are in CIELAB units."""

    min_area: int = 12  # Pixels.
    min_on_edges: float = 0.6  # Of a region's boundary. With less, it is a patch of light.
    min_strength: float = 0.22  # The share of a region's high contrast that its core must have.
    min_thin_strength: float = 0.5  # Likewise for a thin part, which may be a scratch.
    faint: float = 18  # The median contrast below which an object is taken to be transparent,
    min_faint_area: int = 10_000  # if it has this many pixels.
    bristle: int = 9  # Pixels. Thinner parts of such an object are left out.
    shadow_depth: float = 0.65  # The share of the light that a shadow may take.
    pattern: float = 1  # The contrast of fine detail, which the fringe of a shadow lacks.
    min_unshaded: float = 12  # The contrast that an object must keep when shadows are discounted.
    max_edge_width: float = 5  # Pixels. The fringe of a shadow is wider than a pale part's edge.
    min_crisp: float = 0.55  # The share of a pale part's free boundary that must be such an edge.
    min_pale: int = 13  # Pixels wide. The ringing of a JPEG is narrower.
    min_tint: float = 0.8  # A pale part's contrast, in units of the backdrop's tolerance.
    hole_contrast: float = 0.1  # Of the core's, below which an enclosed part is a hole.


PARAMETERS = ForegroundParameters()


@dataclass(frozen=True)
class Foreground:
    regions: list[Region]
    coverage: Floats  # For each pixel near a region's edge, the share of it that is covered.
    contrast: Floats  # The colour distance from the backdrop.
    bare: Pixels  # 1 where the backdrop shows, with no shadow on it.
    is_exact: bool = False  # It comes from transparency, or from a binary image.


def foreground_of(
    lab: Floats, gradient: Floats, backdrop: Backdrop, within: Pixels | None = None
) -> Foreground:
    """Find what differs from the backdrop or is enclosed by edges, and then refine each region."""
    contrast = lengths(cv2.GaussianBlur(lab, (3, 3), 0.6) - backdrop.colours)
    rough = (contrast > backdrop.tolerance).view(np.uint8) | backdrop.edges
    rough = closed(np.pad(rough, 4), 3)[4:-4, 4:-4]
    rough = np.ascontiguousarray(rough if within is None else rough & within)
    coverage, regions = np.zeros_like(contrast), []
    near_edges = dilated(backdrop.edges, 5)
    for region in regions_of(rough, 3 * PARAMETERS.min_area):
        window = region.window
        mask, soft = _refined(region, lab[window], gradient[window], contrast[window], backdrop)
        np.maximum(coverage[window], soft, out=coverage[window])
        for part in region.parts(mask, PARAMETERS.min_area):
            x, y = part.contour.T
            on_edges = near_edges[y, x].mean() + part.share_on_border(rough.shape)
            if on_edges > PARAMETERS.min_on_edges:
                regions.append(part)
    return Foreground(regions, coverage, contrast, 1 - rough if within is None else within - rough)


def _refined(
    rough: Region, lab: Floats, gradient: Floats, contrast: Floats, backdrop: Backdrop
) -> tuple[Pixels, Floats]:
    """The mask and the coverage of what a rough region holds, in its box."""
    limits = PARAMETERS
    median, high = np.percentile(contrast[rough.mask > 0], [50, 85])
    is_large = rough.area > limits.min_faint_area
    if high < backdrop.tolerance * (1 if is_large else 2):
        return np.zeros_like(rough.mask), np.zeros_like(contrast)
    is_faint = is_large and median < limits.faint
    strength = _without_shadows(rough, lab, contrast, backdrop)
    values = strength[rough.mask > 0]
    # The region includes a rim of backdrop, which is most of a small one.
    body = values if is_faint else values[values >= np.percentile(values, 97) / 3]
    level = float(np.percentile(body, 50 if is_faint else 75))
    # An edge lies half way up its slope.
    peak = np.clip(dilated(strength, 5), 2 * limits.min_strength * level, level)
    soft = np.minimum(strength / np.maximum(peak, 1e-3), 1) * rough.mask
    core = (soft >= 0.5).view(np.uint8)
    stout = dilated(opened(core, 5), 5)
    core &= stout | (dilated(strength, 3) > limits.min_thin_strength * level)
    marked = core | _pale_parts(rough, core, gradient, contrast, strength, backdrop)
    solid = filled(marked)
    if is_faint:
        return _without_fringe(solid, strength)
    for hole in regions_of(solid - marked, 4):
        inside = contrast[hole.window][hole.mask > 0]
        if np.percentile(inside, 30) < max(limits.hole_contrast * high, backdrop.tolerance):
            solid[hole.window] &= 1 - hole.mask
    added = cv2.GaussianBlur((solid - core).astype(np.float32), (3, 3), 0.8)
    soft = np.where(solid, soft, np.minimum(soft, 0.49))
    return solid, np.minimum(soft + added + eroded(solid, 3), 1)


def _without_shadows(rough: Region, lab: Floats, contrast: Floats, backdrop: Backdrop) -> Floats:
    """The distance from the nearest shade of the backdrop, if that still shows the object."""
    black = np.array([-16, 0, 0], np.float32)  # Shading scales CIELAB colours about this point.
    colours, darkest = backdrop.colours[rough.window], (1 - PARAMETERS.shadow_depth) ** (1 / 3)
    shade = np.clip((lab[..., :1] + 16) / (colours[..., :1] + 16), darkest, 1)
    distance = lengths(cv2.GaussianBlur(lab, (3, 3), 0.6) - black - (colours - black) * shade)
    tints = (lab - colours)[rough.mask > 0][::3, 1:]
    is_colourful = np.percentile(np.hypot(*tints.T), 75) > PARAMETERS.min_unshaded
    if not is_colourful or np.median(distance[rough.mask > 0]) < PARAMETERS.min_unshaded:
        return contrast
    # A shadow is smooth, so a dark part with a pattern is none.
    detail = np.abs(contrast - cv2.GaussianBlur(contrast, (0, 0), 1.2))
    is_sharp = (detail > max(PARAMETERS.pattern, backdrop.tolerance / 6)).view(np.uint8)
    is_patterned = eroded(closed(is_sharp, 5), 7)
    return np.where(is_patterned, contrast, distance)


def _without_fringe(solid: Pixels, strength: Floats) -> tuple[Pixels, Floats]:
    """The mask and coverage of a faint object, whose hairs cannot be told from scratches."""
    width = PARAMETERS.bristle
    smooth = cv2.GaussianBlur(strength, (0, 0), 1)
    is_fringe = smooth < dilated(smooth, width + 2) / 2
    solid = filled(solid & ~is_fringe | eroded(solid, width + 2))
    solid = opened(solid, width)
    coverage = cv2.GaussianBlur(solid.astype(np.float32), (0, 0), width / 3)
    return (coverage >= 0.5).view(np.uint8), coverage


def _pale_parts(
    rough: Region,
    core: Pixels,
    gradient: Floats,
    contrast: Floats,
    strength: Floats,
    backdrop: Backdrop,
) -> Pixels:
    """The parts beside the core that end at a crisp edge, as a membrane does and a shadow not."""
    limits, pale = PARAMETERS, np.zeros_like(core)
    body = opened(eroded(filled(rough.mask), 5), 5)
    near_core = dilated(core, 7)
    rim = (body - eroded(body, 3)) & (1 - near_core)
    if not rim.any():
        return pale
    step = dilated(cv2.blur(contrast, (3, 3)), 11)
    is_crisp = dilated(gradient, 5) * limits.max_edge_width > step
    is_crisp &= dilated(backdrop.edges[rough.window], 5) > 0
    wide = opened(body & (1 - dilated(core, 3)), limits.min_pale)
    for part in regions_of(wide, max(0.01 * rough.area, 2 * limits.min_pale**2)):
        # Otherwise it is a piece of the backdrop, between objects or behind one.
        is_attached = (near_core[part.window] & part.mask).sum() > 0.25 * len(part.contour)
        # A small part that runs out of the picture is a fibre or a smear.
        may_leave = 0.1 if part.area > 0.25 * rough.area else 0
        if not is_attached or part.share_on_border(core.shape) > may_leave:
            continue
        free = (rim[part.window] & part.mask) > 0
        if free.sum() < 8 or is_crisp[part.window][free].mean() < limits.min_crisp:
            continue
        # A patch of dirt has edges too, but between its specks the backdrop shows.
        is_tinted, is_darker = (
            np.median(values[part.window][part.mask > 0]) > limits.min_tint * backdrop.tolerance
            for values in (strength, contrast)
        )
        is_busy = backdrop.edges[rough.window][part.window][part.mask > 0].mean() > 0.4
        if is_tinted or (is_darker and not is_busy):
            pale[part.window] |= dilated(part.mask, 11)
    return pale & body
