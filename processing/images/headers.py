"""What an image's header tells, without decoding it. File names play no part."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pi_heif import register_heif_opener
from PIL import (  # noqa: F401 (Importing a plugin registers it.)
    AvifImagePlugin,
    BmpImagePlugin,
    ExifTags,
    GifImagePlugin,
    IcoImagePlugin,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    WebPImagePlugin,
)

from processing.images import tiff
from processing.images.camera_raw import is_camera_raw
from processing.images.limits import MAX_PIXELS
from processing.reasons import Reason, Refusal

register_heif_opener()

# A fixed list, because some of Pillow's other plugins run outside programs. libvips reads TIFF.
_PILLOW_EXTENSIONS = {
    "JPEG": "jpg",
    "PNG": "png",
    "GIF": "gif",
    "BMP": "bmp",
    "WEBP": "webp",
    "AVIF": "avif",
    "HEIF": "heic",
    "ICO": "ico",
}
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8")
_RAW_ADVICE = "a camera RAW file, which is not read; convert it to JPEG or TIFF"
# How OpenCV, libvips, libjpeg, libpng, libwebp, libavif and libheif say that memory ran out.
_OUT_OF_MEMORY = (
    *("insufficient memory", "out of memory", "failed to allocate", "bad_alloc"),
    *("memory allocation", "cannot allocate", "no space for"),
)


@dataclass(frozen=True)
class Header:
    extension: str
    width: int  # Of the upright picture.
    height: int
    position: tuple[float, float] | None  # Latitude and longitude, from EXIF.
    orientation: int = 1  # EXIF's code for the turn that makes the stored pixels upright.
    bits: int = 8  # For each sample.
    pages: int = 1  # Of a TIFF. Only the first is decoded.


def read_header(data: bytes, max_pixels: int = MAX_PIXELS) -> Header:
    """Read an image's format, size and position. Raises `Refusal` unless its size is allowed."""
    return open_image(data, max_pixels)[0]


def open_image(data: bytes, max_pixels: int) -> tuple[Header, Image.Image | None]:
    """The header, and Pillow's undecoded image, which is None for a TIFF. Raises `Refusal`."""
    if is_camera_raw(data):
        raise Refusal(Reason.NOT_IMAGE, _RAW_ADVICE)
    with refusing_broken_input():
        image = None if data.startswith(tiff.SIGNATURES) else open_with_pillow(data)
        header = _tiff_header(data) if image is None else _pillow_header(image, data)
    if header.width * header.height > max_pixels:
        raise Refusal(Reason.TOO_MANY_PIXELS, f"{header.width} x {header.height}")
    return header, image


def open_with_pillow(data: bytes) -> Image.Image:
    """Like `Image.open`, but without its pixel limit, which only a global setting can lift."""
    for name in _PILLOW_EXTENSIONS:
        plugin, accepts = Image.OPEN[name]
        if accepts and accepts(data[:16]) is True:
            try:
                return plugin(io.BytesIO(data), "")
            except (SyntaxError, IndexError, TypeError, struct.error):
                continue  # This is how a plugin says that the file is not of its format.
    if data.startswith(_SIGNATURES):
        raise Refusal(Reason.BROKEN, "the header is damaged")
    raise Refusal(Reason.NOT_IMAGE)


@contextmanager
def refusing_broken_input() -> Iterator[None]:
    """Turn a decoder's errors into `Refusal`, or into `MemoryError` where that was the cause."""
    try:
        yield
    except (MemoryError, Refusal):
        raise
    except Image.DecompressionBombError as error:  # The WebP, GIF and ICO plugins check too.
        raise Refusal(Reason.TOO_MANY_PIXELS, str(error)) from error
    except Exception as error:  # Decoders raise many types on corrupt input.
        message = " ".join(str(error).split())
        if any(sign in message.lower() for sign in _OUT_OF_MEMORY):
            raise MemoryError(message) from error
        raise Refusal(Reason.BROKEN, message) from error


def _pillow_header(image: Image.Image, data: bytes) -> Header:
    # The JPEG plugin names a file with several frames MPO.
    extension = _PILLOW_EXTENSIONS.get(image.format or "", "jpg")
    orientation = _orientation(image)
    size = image.size[::-1] if orientation >= 5 else image.size
    bits = max(data[24], 8) if extension == "png" else 8
    return Header(extension, *size, _position(image.info.get("exif")), orientation, bits)


def _tiff_header(data: bytes) -> Header:
    page = tiff.first_page(data)[1]
    size = page.integer(ExifTags.Base.ImageWidth), page.integer(ExifTags.Base.ImageLength)
    if not all(size):
        raise Refusal(Reason.BROKEN, "the header is damaged")
    orientation = _valid_orientation(page.integer(ExifTags.Base.Orientation))
    return Header(
        "tif",
        *(size[::-1] if orientation >= 5 else size),
        _position(data) if ExifTags.IFD.GPSInfo in page.fields else None,
        orientation,
        bits=max(page.integer(ExifTags.Base.BitsPerSample), 8),
        pages=max(sum(directory.is_page for directory in tiff.directories(data)), 1),
    )


def _orientation(image: Image.Image) -> int:
    if image.format == "HEIF":
        return 1  # This plugin turns the pixels itself.
    if "exif" not in image.info and "xmp" not in image.info:
        return 1
    try:
        # The PNG plugin's own method would decode the picture, to look for EXIF behind it.
        return _valid_orientation(Image.Image.getexif(image).get(ExifTags.Base.Orientation))
    except Exception:  # Damaged EXIF does not spoil the pixels.
        return 1


def _valid_orientation(value: object) -> int:
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def _position(exif_data: bytes | None) -> tuple[float, float] | None:
    if not exif_data:
        return None
    try:
        exif = Image.Exif()
        exif.load_from_fp(io.BytesIO(exif_data.removeprefix(b"Exif\0\0")))
        gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
        lat, lon = (
            sum(float(part) / 60**power for power, part in enumerate(gps[tag + 1]))
            * (-1 if gps[tag].upper().startswith(("S", "W")) else 1)
            for tag in (ExifTags.GPS.GPSLatitudeRef, ExifTags.GPS.GPSLongitudeRef)
        )
    except Exception:  # It is absent, or damaged in one of many ways.
        return None
    # A camera without a fix writes zeros.
    is_valid = abs(lat) <= 90 and abs(lon) <= 180 and (lat or lon)
    return (round(lat, 7), round(lon, 7)) if is_valid else None
