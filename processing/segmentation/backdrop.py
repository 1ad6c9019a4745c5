"""The mask of what lies on a plain backdrop: the border test and threshold of Scardino et al."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from processing.arrays import Floats, Pixels

_BORDER = 3  # Pixels.


@dataclass(frozen=True)
class BackdropParameters:
    """Chosen by hand on the training classes of Caltech-101 and of the Office shop photos.

    Colour distances are in the units of OpenCV's 8-bit Lab.
    """

    plain_share: float = 0.75  # Of the border, which the backdrop must explain.
    tolerance: float = 14  # The colour distance beyond which a pixel is not backdrop.
    max_frame: float = 0.03  # Of the shorter side.
    min_threshold: float = 6  # Before the border's noise is added.
    max_threshold: float = 30
    threshold_share: float = 0.2  # Of the objects' median contrast.
    framed_picture: float = 0.85  # A mask that covers this share is a picture in a frame.
    faintest: float = 3  # The contrast of a pale part, before the border's noise is added.
    max_pale: float = 40
    min_pale_part: float = 0.08  # Of the rest of the objects.
    min_crisp_share: float = 0.75  # Of a pale part's free edge.


PARAMETERS = BackdropParameters()


@dataclass(frozen=True)
class Contrast:
    distance: Floats  # From the backdrop's colour, in units of the threshold.
    edges: Pixels  # 1 on even faint ones, which may be all that shows of a white object on white.
    threshold: float  # In Lab units, as is
    noise_level: float  # the distance that the backdrop's own noise does not reach.

    @cached_property
    def mask(self) -> Pixels:
        """1 where the picture is not the backdrop. Shadows are in it."""
        return closed((self.distance > 1) | self.edges)


def against_backdrop(rgb: Pixels) -> Contrast | None:
    """Measure each pixel's contrast with the backdrop. Gives None if the border is not plain."""
    height, width = rgb.shape[:2]
    if min(height, width) < 8 * _BORDER:
        return None
    lab = cv2.cvtColor(cv2.GaussianBlur(rgb, (3, 3), 0.6), cv2.COLOR_RGB2Lab)
    # A thin frame would pass for the backdrop, so the test is tried just inside any.
    for inset in (0, max(2, round(PARAMETERS.max_frame * min(height, width)))):
        inner = _against_border(lab[inset : height - inset, inset : width - inset])
        if inner and not _is_box(inner.mask):
            return (
                Contrast(
                    np.pad(inner.distance, inset),
                    np.pad(inner.edges, inset),
                    inner.threshold,
                    inner.noise_level,
                )
                if inset
                else inner
            )
    return None


def pale_parts(contrast: Contrast, mask: Pixels) -> Pixels:
    """1 on regions that adjoin the mask's strong parts and barely differ from the backdrop, but
    end at a step.

    A shadow is as faint, but fades out. Arrays have the picture's size.
    """

    def grown(region: Pixels, radius: int) -> Pixels:
        return cv2.dilate(region, np.ones((2 * radius + 1,) * 2, np.uint8))

    distance, parts = contrast.distance * contrast.threshold, np.zeros_like(mask)
    mask = mask & (distance > PARAMETERS.max_pale)
    is_faint: Pixels = (distance > contrast.noise_level).view(np.uint8) & (1 - mask)
    is_faint = cv2.morphologyEx(is_faint, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(is_faint)
    is_large = stats[1:, cv2.CC_STAT_AREA] > max(PARAMETERS.min_pale_part * mask.sum(), 200)
    for label in np.flatnonzero(is_large) + 1:
        region = (labels == label).view(np.uint8)
        edge = (grown(region, 1) > region) & (grown(mask, 6) == 0)
        if not edge.any() or not (grown(region, 2) & mask).any():
            continue
        # At a step, the contrast just inside is already all that it gets to be further in.
        near, far = (cv2.dilate(distance * region, np.ones((side, side)))[edge] for side in (7, 19))
        level = float(np.median(distance[region > 0]))
        is_step = (near > 0.72 * far) & (near > 0.72 * level) & (near > 1.5 * contrast.noise_level)
        beyond = distance[(grown(region, 4) > grown(region, 2)) & (grown(mask, 6) == 0)]
        is_alone = (beyond < level / 4).sum() > PARAMETERS.min_crisp_share * len(beyond)
        if is_step.mean() > PARAMETERS.min_crisp_share and is_alone and level < PARAMETERS.max_pale:
            parts |= grown(region, 3) & (distance > level / 2)
    return parts


def closed(mask: Pixels) -> Pixels:
    """Morphological closing by 3 x 3 pixels, which does not join anything to the border."""
    padded = np.pad(mask, 2).view(np.uint8)
    return cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))[2:-2, 2:-2]


def _against_border(lab: Pixels) -> Contrast | None:
    if (backdrop := _backdrop(lab)) is None:
        return None
    squares = cv2.absdiff(lab, backdrop).astype(np.float32) ** 2
    distance = np.sqrt(cv2.transform(squares, np.ones((1, 3), np.float32)))
    at_border = _border(distance)
    noise = float(np.percentile(at_border, 70)) * 1.4
    # A low threshold keeps white objects whole, and a high one leaves out shadows and JPEG halos.
    far = distance[::3, ::3][distance[::3, ::3] > PARAMETERS.tolerance]
    relative = PARAMETERS.threshold_share * float(np.median(far)) if len(far) else 0
    threshold = max(PARAMETERS.min_threshold + 2 * noise, min(relative, PARAMETERS.max_threshold))
    edges = cv2.Canny(lab[..., 0], 16 + 4 * noise, 40 + 6 * noise) // 255
    return Contrast(distance / threshold, edges, threshold, PARAMETERS.faintest + 2 * noise)


def _backdrop(lab: Pixels) -> Pixels | None:
    """One colour, or failing that a smooth gradient, that explains most of the border."""
    height, width = lab.shape[:2]
    border = _border(lab)[::3].astype(float)
    colour = np.median(border, axis=0)
    flat = np.linalg.norm(border - colour, axis=1)
    if (flat < PARAMETERS.tolerance / 3).mean() >= PARAMETERS.plain_share:
        return np.full_like(lab, np.rint(colour))
    x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height), copy=False)
    terms, weights = _gradient_terms(_border(x)[::3], _border(y)[::3]), 1 / (1 + (flat / 20) ** 2)
    for _ in range(4):
        weighted = terms.T * weights
        fit = np.linalg.solve(
            weighted @ terms + np.eye(terms.shape[1]), weighted @ (border - colour)
        )
        errors = np.linalg.norm(border - colour - terms @ fit, axis=1)
        weights = 1 / (1 + (errors / 5) ** 2) ** 2
    if (errors < PARAMETERS.tolerance * 0.7).mean() < PARAMETERS.plain_share:
        return None
    grid = _gradient_terms(*np.meshgrid(*[np.linspace(-1, 1, 33)[1::2]] * 2)) @ fit + colour
    return cv2.resize(np.rint(grid).clip(0, 255).astype(np.uint8), (width, height))


def _gradient_terms(x: Floats, y: Floats) -> Floats:
    return np.stack([np.ones_like(x), x, y, x * y, x * x, y * y], axis=-1)


def _border(image: Floats) -> Floats:
    sides = image[:_BORDER], image[-_BORDER:], image[:, :_BORDER], image[:, -_BORDER:]
    return np.concatenate([side.reshape(-1, *image.shape[2:]) for side in sides])


def _is_box(mask: Pixels) -> bool:
    """Whether the mask is a whole picture inside a frame."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = max(contours, key=cv2.contourArea, default=None)
    return largest is not None and cv2.contourArea(largest) > PARAMETERS.framed_picture * mask.size
