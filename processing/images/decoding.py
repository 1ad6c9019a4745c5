"""Decode any common format to upright sRGB pixels, at the least resolution needed."""

import io
import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
import simplejpeg
from PIL import Image, ImageCms

from processing.arrays import Pixels
from processing.images.headers import Header, open_image, open_with_pillow, refusing_broken_input
from processing.images.limits import PIXEL_CEILING
from processing.images.rasters import Raster, turned
from processing.images.shrinking import fitted_size, shrink
from processing.reasons import Reason, Refusal

# libjpeg reports missing or garbled scan data with these warnings, and paints the rest grey.
_DAMAGE = ("premature end", "bad huffman", "bad arithmetic", "instead of rst")
_MAX_JPEG_REDUCTION = 8
_STREAMED_PNG_PIXELS = 8_000_000  # A larger PNG is never held whole unless it is wanted whole.


@dataclass(frozen=True)
class Picture:
    rgb: Pixels  # Rows x columns x 3. Transparent parts are white.
    alpha: Pixels | None  # None if every pixel is opaque.
    width: int  # Of the upright original, whatever size was decoded.
    height: int
    is_full_range_colour: bool = False  # The file is 16-bit colour, and uses all 16 bits.


def decode(data: bytes, max_side: int | None = None, max_pixels: int = PIXEL_CEILING) -> Picture:
    """Decode the first frame or page to 8-bit sRGB, shrunk so that no side passes `max_side`.

    Raises `Refusal` for unusable bytes, and `MemoryError` if memory runs out. The default of
    `max_pixels` takes any picture that a run may have admitted.
    """
    return decode_opened(data, *open_image(data, max_pixels), max_side)


def decode_opened(
    data: bytes, header: Header, image: Image.Image | None, max_side: int | None
) -> Picture:
    """Like `decode`, for a caller that has the results of `open_image` already."""
    with refusing_broken_input():
        stored = header.width, header.height
        stored = stored[::-1] if header.orientation >= 5 else stored
        raster = _raster(data, header, image, _reduction(max(stored), max_side))
        size = fitted_size(*stored, max_side)
        # A reduced decode rounds its sides up, to a pixel that the picture only partly fills.
        reduction = 1 << round(math.log2(max(stored) / max(raster.colour.shape[:2])))
        extent = stored[0] / reduction, stored[1] / reduction
        if raster.alpha is None:
            rgb, alpha = _to_srgb(shrink(raster.colour, size, extent), raster.profile), None
        else:
            # Hidden pixels often hold black, which would bleed into the edge when shrunk.
            flattened = _on_white(_to_srgb(raster.colour, raster.profile), raster.alpha)
            rgb = shrink(flattened, size, extent)
            alpha = turned(shrink(raster.alpha, size, extent), header.orientation)
        rgb = turned(rgb, header.orientation)
    return Picture(rgb, alpha, header.width, header.height, raster.is_full_range_colour)


def encode_jpeg(rgb: Pixels, quality: int) -> bytes:
    """Encode rows x columns x 3 pixels, with 4:2:0 chroma subsampling."""
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), quality, colorsubsampling="420"))


def encode_png(picture: Picture) -> bytes:
    """Encode as RGB, or as RGBA if the picture has transparent parts."""
    image = Image.fromarray(picture.rgb)
    if picture.alpha is not None:
        image.putalpha(Image.fromarray(picture.alpha))
    image.save(file := io.BytesIO(), "PNG", compress_level=3)
    return file.getvalue()


def _reduction(longest_side: int, max_side: int | None) -> int:
    """The largest power of two by which a side can be divided without falling under `max_side`."""
    return 1 << max((longest_side // max_side).bit_length() - 1, 0) if max_side else 1


def _raster(data: bytes, header: Header, image: Image.Image | None, reduction: int) -> Raster:
    """Decode with the sides divided by up to `reduction`, where the format allows it."""
    is_large_png = header.extension == "png" and header.width * header.height > _STREAMED_PNG_PIXELS
    if header.extension == "png":
        open_with_pillow(data).verify()  # Decoding skips the checksums.
    if image is None or header.bits > 8 or is_large_png:
        from processing.images.streaming import decode_in_strips  # Most runs never load libvips.

        return decode_in_strips(data, header, reduction)

    profile = image.info.get("icc_profile")
    if header.extension == "jpg":
        reduction = min(reduction, _MAX_JPEG_REDUCTION)
        least = -(-image.width // reduction), -(-image.height // reduction)
        pixels = _checked_jpeg(data, least, grey=image.mode == "L")
        if pixels is not None and image.mode != "CMYK":
            return Raster(pixels, None, profile)
        image.draft(None, least)
    if image.has_transparency_data:
        rgba = np.asarray(image.convert("RGBA"))
        return Raster(rgba[..., :3], rgba[..., 3] if rgba[..., 3].min() < 255 else None, profile)
    is_plain = image.mode in ("L", "RGB", "CMYK")
    return Raster(np.asarray(image if is_plain else image.convert("RGB")), None, profile)


def _checked_jpeg(data: bytes, least: tuple[int, int], grey: bool) -> Pixels | None:
    """Decode with libjpeg's warnings as errors; None if the complaint is harmless."""
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(
            data, "GRAY" if grey else "RGB", min_width=least[0], min_height=least[1]
        )
    except ValueError as error:
        if any(sign in str(error).lower() for sign in _DAMAGE):
            raise Refusal(Reason.BROKEN, str(error)) from error
        if "memory" in str(error).lower():
            raise MemoryError(str(error)) from error
        return None
    return pixels[..., 0] if grey else pixels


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
    """The ICC transform to sRGB. None if the profile is sRGB already, or is unusable."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "sRGB" in ImageCms.getProfileDescription(source):
            return None
        return ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (OSError, ImageCms.PyCMSError):
        return None
