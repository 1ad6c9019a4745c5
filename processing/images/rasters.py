"""Pixels as a file stores them, and the turn that makes them upright."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from processing.arrays import Pixels


class Raster(NamedTuple):
    """Pixels as they are stored: not yet turned upright, nor converted to sRGB."""

    colour: Pixels  # Grey, RGB or CMYK.
    alpha: Pixels | None
    profile: bytes | None
    is_full_range_colour: bool = False  # The file is 16-bit colour, and uses all 16 bits.


def turned(pixels: NDArray[Any], exif_orientation: int) -> NDArray[Any]:
    """Apply one of EXIF's eight orientations to an array of rows x columns (x bands)."""
    if exif_orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if exif_orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if exif_orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)
