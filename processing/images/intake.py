"""What is recorded about an image's bytes as they enter a run."""

import hashlib
from typing import NamedTuple

from processing.images.headers import read_header


class Arrival(NamedTuple):
    id: str  # The SHA-256 of the bytes received.
    extension: str
    width: int  # Of the upright original.
    height: int
    data: bytes  # What is to be stored.
    position: tuple[float, float] | None = None  # From EXIF.


def admit(data: bytes, max_pixels: int) -> Arrival:
    """Keep the bytes untouched. Only the header is read. Raises `Refusal`."""
    header = read_header(data, max_pixels)
    digest = hashlib.sha256(data).hexdigest()
    return Arrival(digest, header.extension, header.width, header.height, data, header.position)


def admit_resized(data: bytes, max_pixels: int, max_side: int, quality: int) -> Arrival:
    """Keep a JPEG with no side over `max_side`. Raises `Refusal`."""
    from processing.images.decoding import decode, encode_jpeg  # A plain crawl needs no OpenCV.

    picture = decode(data, max_side, max_pixels)
    return admit(data, max_pixels)._replace(extension="jpg", data=encode_jpeg(picture.rgb, quality))
