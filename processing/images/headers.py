"""What an image's first bytes tell, without decoding it. File names play no part."""

import io
from dataclasses import dataclass

from pi_heif import register_heif_opener
from PIL import ExifTags, Image, UnidentifiedImageError

from processing.images.limits import MAX_PIXELS
from processing.reasons import Reason, Refusal

register_heif_opener()

# A fixed list, because some of Pillow's other plugins run outside programs.
EXTENSIONS = {
    "JPEG": "jpg",
    "PNG": "png",
    "GIF": "gif",
    "BMP": "bmp",
    "WEBP": "webp",
    "AVIF": "avif",
    "HEIF": "heic",
    "TIFF": "tif",
    "ICO": "ico",
}
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*")


@dataclass(frozen=True)
class Header:
    extension: str
    width: int  # upright
    height: int
    position: tuple[float, float] | None  # latitude and longitude


def read_header(data: bytes, max_pixels: int = MAX_PIXELS) -> Header:
    """Raises `Refusal` for anything but an image of an allowed size."""
    image = open_image(data, max_pixels)
    # The JPEG plugin names a file with several frames MPO.
    return Header(EXTENSIONS.get(image.format or "", "jpg"), *upright_size(image), position(image))


def open_image(data: bytes, max_pixels: int) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(data), formats=list(EXTENSIONS))
    except UnidentifiedImageError:
        if data.startswith(_SIGNATURES):
            raise Refusal(Reason.BROKEN, "the header is damaged") from None
        raise Refusal(Reason.NOT_IMAGE) from None
    except Image.DecompressionBombError as error:
        raise Refusal(Reason.TOO_MANY_PIXELS, str(error)) from error
    except Exception as error:  # Pillow's plugins raise many types on corrupt input.
        raise Refusal(Reason.BROKEN, str(error)) from error
    if image.width * image.height > max_pixels:
        raise Refusal(Reason.TOO_MANY_PIXELS, f"{image.width} x {image.height}")
    return image


def orientation(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied, from 1 to 8."""
    if image.format in ("TIFF", "HEIF"):
        return 1  # These plugins turn the pixels themselves.
    if "exif" not in image.info and "xmp" not in image.info:
        return 1  # Asking a PNG for EXIF that it has not shown would decode it.
    try:
        value = image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # Damaged EXIF does not spoil the pixels.
        return 1
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def position(image: Image.Image) -> tuple[float, float] | None:
    if "exif" not in image.info and image.format != "TIFF":
        return None
    try:
        gps = image.getexif().get_ifd(ExifTags.IFD.GPSInfo)
        lat, lon = (
            sum(float(part) / 60**n for n, part in enumerate(gps[tag + 1]))
            * (-1 if gps[tag].upper().startswith(("S", "W")) else 1)
            for tag in (ExifTags.GPS.GPSLatitudeRef, ExifTags.GPS.GPSLongitudeRef)
        )
    except Exception:  # It is absent, or damaged in one of many ways.
        return None
    # A camera without a fix writes zeros.
    return (
        (round(lat, 7), round(lon, 7))
        if abs(lat) <= 90 and abs(lon) <= 180 and (lat or lon)
        else None
    )


def upright_size(image: Image.Image) -> tuple[int, int]:
    return (image.height, image.width) if orientation(image) >= 5 else image.size
