"""Small JPEGs for pages and for comparing copies."""

from processing.arrays import Pixels
from processing.images.decoding import decode, encode_jpeg
from processing.images.shrinking import fitted_size, shrink

THUMBNAIL_SIDE = 160


def thumbnail_of(data: bytes) -> bytes:
    """Decode an image and encode its thumbnail. Raises `Refusal`."""
    return encode_thumbnail(decode(data, THUMBNAIL_SIDE).rgb)


def encode_thumbnail(rgb: Pixels) -> bytes:
    return encode_jpeg(shrink(rgb, fitted_size(rgb.shape[1], rgb.shape[0], THUMBNAIL_SIDE)), 80)
