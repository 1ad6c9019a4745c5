"""Encode a PIL image or an array without loss, so that it is read as a file would be."""

import io
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from processing.reasons import Reason, Refusal

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")
_DEEP_MODES = ("I", "F")  # And `I;16` in any byte order.


def encode_losslessly(picture: Any) -> bytes:
    """A PNG of a PIL image, or of a grey, RGB or RGBA array with its channels last.

    Raises `Refusal`.
    """
    try:
        if not isinstance(picture, Image.Image) or picture.mode.partition(";")[0] in _DEEP_MODES:
            picture = Image.fromarray(_as_bytes(np.asarray(picture)))
        upright = ImageOps.exif_transpose(picture)
        if upright.mode not in _PNG_MODES:
            upright = upright.convert("RGBA" if upright.has_transparency_data else "RGB")
            upright.info.pop("icc_profile", None)  # It describes the colours that it had.
        upright.save(file := io.BytesIO(), "PNG", compress_level=1)
    except (OSError, ValueError, TypeError) as error:
        raise Refusal(Reason.BROKEN, str(error)) from None
    return file.getvalue()


def _as_bytes(array: np.ndarray) -> np.ndarray:
    """Values from 0 to 1, or else to 255, fill the 8 bits. Any others are stretched to fit."""
    has_channels = array.ndim == 3 and array.shape[2] in (1, 3, 4)
    if not (array.size and array.dtype.kind in "biuf" and (array.ndim == 2 or has_channels)):
        raise Refusal(
            Reason.NOT_IMAGE,
            "an array must hold numbers as height x width, with 1, 3 or 4 channels last, not "
            f"{array.dtype} of shape {array.shape}",
        )
    array = array[..., 0] if array.shape[2:] == (1,) else array
    if array.dtype == np.uint8 and array.max() > 1:
        return array
    values = np.nan_to_num(array.astype(np.float32), posinf=0, neginf=0)
    low, high = min(values.min(), 0), values.max()
    if low == 0 and high <= 255:
        high = 1 if high <= 1.001 else 255
    return np.asarray(np.rint((values - low) * (255 / max(high - low, 1e-9))), np.uint8)
