"""What is recorded about an image's bytes as they enter a run."""

import hashlib
from typing import NamedTuple

from processing.images.headers import Header, open_image, read_header


class Arrival(NamedTuple):
    id: str  # The SHA-256 of the bytes received.
    extension: str
    width: int  # Of the upright original.
    height: int
    data: bytes  # What is to be stored.
    position: tuple[float, float] | None = None  # From EXIF.
    detail: str | None = None  # What the row should say about a file that is read only in part.


def admit(data: bytes, max_pixels: int) -> Arrival:
    """Describe an image from its header alone, and keep its bytes. Raises `Refusal`."""
    return _described(data, read_header(data, max_pixels))


def admit_resized(data: bytes, max_pixels: int, max_side: int, quality: int) -> Arrival:
    """Describe an image, and keep a JPEG with no side over `max_side`. Raises `Refusal`."""
    from processing.images.decoding import decode_opened, encode_jpeg  # It loads OpenCV.

    header, image = open_image(data, max_pixels)
    resized = encode_jpeg(decode_opened(data, header, image, max_side).rgb, quality)
    return _described(data, header)._replace(extension="jpg", data=resized)


def is_jpeg_within(data: bytes, max_pixels: int) -> bool:
    """Tell quickly whether the bytes have the header of a JPEG of at most so many pixels."""
    from simplejpeg import decode_jpeg_header

    try:
        height, width, *_ = decode_jpeg_header(data)
    except (KeyError, ValueError):  # It has no name for a rare kind of subsampling.
        return False
    return bool(width * height <= max_pixels)


def _described(data: bytes, header: Header) -> Arrival:
    digest = hashlib.sha256(data).hexdigest()
    detail = f"only the first of {header.pages:,} pages is read" if header.pages > 1 else None
    size = header.width, header.height
    return Arrival(digest, header.extension, *size, data, header.position, detail)
