"""Bytes of any common format to upright sRGB pixels, at the least resolution needed."""

import io
import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
import simplejpeg
from PIL import Image, ImageCms

from processing.arrays import Pixels
from processing.images.headers import open_image, orientation, upright_size
from processing.images.limits import MAX_PIXELS
from processing.images.shrinking import fitted_size, shrink
from processing.reasons import Reason, Refusal

# libjpeg reports missing or garbled scan data with these warnings, and paints the rest grey.
_DAMAGE = ("premature end", "bad huffman", "bad arithmetic", "instead of rst")


@dataclass(frozen=True)
class Picture:
    rgb: Pixels  # transparent parts are white
    alpha: Pixels | None  # None if every pixel is opaque
    width: int  # of the upright original, whatever size was decoded
    height: int


def decode(data: bytes, max_side: int | None = None, max_pixels: int = MAX_PIXELS) -> Picture:
    """Decode the first frame, shrunk so that no side passes `max_side`. Raises `Refusal`."""
    image = open_image(data, max_pixels)
    try:
        width, height = upright_size(image)
        turn, stored_size = orientation(image), image.size
        profile = image.info.get("icc_profile")
        colour, alpha = _pixels(image, data, max_side)
    except (MemoryError, Refusal):
        raise
    except Exception as error:  # Pillow's plugins raise many types on corrupt input.
        raise Refusal(Reason.BROKEN, str(error)) from error

    size = fitted_size(*stored_size, max_side)
    # A reduced JPEG decode rounds its sides up, to a pixel that the picture only partly fills.
    reduction = 1 << round(math.log2(max(stored_size) / max(colour.shape[:2])))
    extent = stored_size[0] / reduction, stored_size[1] / reduction
    if alpha is None:
        rgb = _to_srgb(shrink(colour, size, extent), profile)
        return Picture(_turned(rgb, turn), None, width, height)
    # Hidden pixels often hold black, which would bleed into the edge when shrunk.
    rgb = shrink(_on_white(_to_srgb(colour, profile), alpha), size)
    return Picture(_turned(rgb, turn), _turned(shrink(alpha, size), turn), width, height)


def encode_jpeg(rgb: Pixels, quality: int) -> bytes:
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), quality, colorsubsampling="420"))


def encode_png(picture: Picture) -> bytes:
    image = Image.fromarray(picture.rgb)
    if picture.alpha is not None:
        image.putalpha(Image.fromarray(picture.alpha))
    image.save(file := io.BytesIO(), "PNG", compress_level=3)
    return file.getvalue()


def _pixels(image: Image.Image, data: bytes, max_side: int | None) -> tuple[Pixels, Pixels | None]:
    """Grey, RGB or CMYK pixels, and alpha."""
    reduction = 1
    while max_side and reduction < 8 and max(image.size) >= 2 * reduction * max_side:
        reduction *= 2
    least = -(-image.width // reduction), -(-image.height // reduction)

    if image.format in ("JPEG", "MPO"):
        pixels = _checked_jpeg(data, least, grey=image.mode == "L")
        if pixels is not None and image.mode != "CMYK":
            return pixels, None
        image.draft(None, least)
    elif image.format == "PNG":
        Image.open(io.BytesIO(data), formats=["PNG"]).verify()  # Loading skips the checksums.

    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        return _eight_bits(image)
    if image.has_transparency_data:
        rgba = np.asarray(image.convert("RGBA"))
        return rgba[..., :3], rgba[..., 3] if rgba[..., 3].min() < 255 else None
    return np.asarray(image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")), None


def _checked_jpeg(data: bytes, least: tuple[int, int], grey: bool) -> Pixels | None:
    """Decode with libjpeg's warnings as errors; None if the complaint is harmless."""
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(
            data, "GRAY" if grey else "RGB", min_width=least[0], min_height=least[1]
        )
    except ValueError as error:
        if any(sign in str(error).lower() for sign in _DAMAGE):
            raise Refusal(Reason.BROKEN, str(error)) from error
        return None
    return pixels[..., 0] if grey else pixels


def _turned(pixels: Pixels, exif_orientation: int) -> Pixels:
    if exif_orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if exif_orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if exif_orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def _eight_bits(image: Image.Image) -> tuple[Pixels, Pixels | None]:
    values = np.nan_to_num(np.asarray(image))
    white = 65535 if image.mode.startswith("I;16") else max(float(values.max()), 1.0)
    grey = np.clip(values * (255 / white) + 0.5, 0, 255).astype(np.uint8)
    clear = image.info.get("transparency")
    return grey, None if clear is None else np.where(values == clear, 0, 255).astype(np.uint8)


def _on_white(rgb: Pixels, alpha: Pixels) -> Pixels:
    ink = cv2.multiply(255 - rgb, cv2.merge([alpha] * 3), scale=1 / 255)
    return 255 - ink


def _to_srgb(pixels: Pixels, profile: bytes | None) -> Pixels:
    mode = "L" if pixels.ndim == 2 else {3: "RGB", 4: "CMYK"}[pixels.shape[2]]
    transform = _transform(profile, mode) if isinstance(profile, bytes) else None
    if mode == "RGB" and transform is None:
        return pixels
    image = Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes())
    return np.asarray(transform.apply(image) if transform else image.convert("RGB"))


@lru_cache(maxsize=64)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where the profile is sRGB already, or unusable, which viewers treat alike."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "sRGB" in ImageCms.getProfileDescription(source):
            return None
        return ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (OSError, ImageCms.PyCMSError):
        return None
