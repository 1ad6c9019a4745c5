"""How strongly a picture shows a boundary at each place and in each direction."""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Floats, Pixels

DIRECTIONS = 8  # Over half a turn.
_ANGLES = np.arange(DIRECTIONS) * np.pi / DIRECTIONS


@dataclass(frozen=True)
class EdgeParameters:
    """Surround suppression, chosen by hand on pasted scenes of the training classes."""

    surround: float = 9.0  # Pixels.
    noise_floor: float = 2.0  # Lab units.
    self_inhibition: float = 0.3
    least: float = 0.45  # The relative strength that maps to 0,
    span: float = 0.7  # and how much more maps to 1.


PARAMETERS = EdgeParameters()


def boundary_maps(lab: Floats, blur: float = 0.9) -> Floats:
    """Oriented edge strength from the colour structure tensor: directions x rows x columns, 0 to 1.

    An edge counts by how far it stands out from those around it, so texture counts for little.
    """
    smooth = cv2.GaussianBlur(lab, (0, 0), blur)
    dx, dy = (cv2.Sobel(smooth, -1, x, 1 - x, scale=blur / 8) for x in (1, 0))
    adding = np.ones((1, 3), np.float32)
    xx, yy, xy = (cv2.transform(a * b, adding) for a, b in ((dx, dx), (dy, dy), (dx, dy)))
    # The doubled angle of the gradient, smoothed along the way: a ragged edge cancels itself.
    cos, sin = (cv2.GaussianBlur(part, (0, 0), 0.7) for part in (xx - yy, 2 * xy))
    energy = cv2.magnitude(cos, sin)
    strength = np.sqrt(energy)
    surround = cv2.GaussianBlur(strength, (0, 0), PARAMETERS.surround)
    inhibition = surround + PARAMETERS.noise_floor + PARAMETERS.self_inhibition * strength
    saliency = np.clip((strength / inhibition - PARAMETERS.least) / PARAMETERS.span, 0, 1)
    cos, sin = cos / (energy + 1e-6), sin / (energy + 1e-6)
    maps = np.empty((DIRECTIONS, *energy.shape), np.float32)
    for out, angle in zip(maps, _ANGLES, strict=True):
        agreement = cos * float(np.cos(2 * angle)) + sin * float(np.sin(2 * angle))
        np.multiply(saliency, np.maximum(agreement - 0.3, 0) / 0.7, out=out)
    return maps


def to_lab(rgb: Pixels) -> Floats:
    """Lab, with the colour axes doubled, since shading changes lightness most."""
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).astype(np.float32) * np.array([1, 2, 2], "f4")
