"""The resolution that a scanner recorded in a file."""

import math
import struct

from PIL.ExifTags import Base as Tag

from processing.images import tiff
from processing.images.headers import open_with_pillow

_SCREEN_DPI = (72, 96)  # Cameras and editors write these, whatever the picture shows.
_RATIONAL = 5
_INCHES = {2: 1, 3: 1 / 2.54}  # In each of TIFF's units of resolution.


def scanned_mm_per_pixel(data: bytes) -> float | None:
    """None if the file records no resolution, a screen's, or unequal ones across and down."""
    if data.startswith(tiff.SIGNATURES):
        across, down = _tiff_dpi(tiff.first_page(data)[1])
    else:
        across, down = map(float, open_with_pillow(data).info.get("dpi", (0, 0)))
    is_real = 1 < across < math.inf and round(across) not in _SCREEN_DPI
    return 25.4 / across if is_real and math.isclose(across, down, rel_tol=1e-3) else None


def _tiff_dpi(page: tiff.Directory) -> list[float]:
    inches, values = _INCHES.get(page.integer(Tag.ResolutionUnit, 2)), []
    for field in map(page.fields.get, (Tag.XResolution, Tag.YResolution)):
        if not inches or not field or field.type != _RATIONAL or not field.length:
            return [0, 0]
        numerator, denominator = struct.unpack_from(f"{page.order}II", field.data)
        values.append(denominator and numerator / denominator / inches)
    return values
