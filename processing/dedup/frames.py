"""Take frames and margins off, so that copies show the same part at the same size."""

import cv2

from processing.arrays import Pixels

_TOLERANCE = 24  # Grey levels by which a frame's colour may vary.
_LEAST_SIDE = 24  # In pixels. Anything smaller is a speck, and not the picture.


def unframed(rgb: Pixels) -> Pixels:
    """An RGB picture without any border in the colour of its top left corner."""
    for _ in range(2):  # A frame, and then the picture's own margin.
        corner = rgb[0, 0].astype(float)
        smooth = cv2.blur(rgb, (3, 3))
        x, y, width, height = cv2.boundingRect(
            255 - cv2.inRange(smooth, corner - _TOLERANCE, corner + _TOLERANCE)
        )
        if min(width, height) < _LEAST_SIDE or (height, width) == rgb.shape[:2]:
            break
        rgb = rgb[y + 3 : y + height - 3, x + 3 : x + width - 3]  # Past the frame's soft edge.
    return rgb
