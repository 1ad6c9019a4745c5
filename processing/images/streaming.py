"""Decode a TIFF or PNG in strips, and shrink each strip at once, so that little memory is used."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
import pyvips  # type: ignore[import-untyped]
from PIL.ExifTags import Base as Tag

from processing.images import tiff
from processing.images.headers import Header
from processing.images.levels import Levels, Samples, finite
from processing.images.rasters import Raster, turned

_STRIP_PIXELS = 1 << 20
_OPENCV_DEPTHS = (10, 12, 14, 64)  # libvips reads neither packed samples nor doubles.
_ALPHA_SAMPLES = (1, 2)  # ExtraSamples: associated or unassociated alpha.
_SAMPLE_TYPES = {"uchar": "u1", "char": "i1", "ushort": "u2", "short": "i2", "uint": "u4"}
_SAMPLE_TYPES |= {"int": "i4", "float": "f4", "double": "f8"}


class _Source(NamedTuple):
    read_rows: Callable[[int, int], Samples]  # From a first row and a count: rows x width x bands.
    width: int
    height: int
    colours: int  # The number of colour bands. They come first.
    has_alpha: bool
    profile: bytes | None


def decode_in_strips(data: bytes, header: Header, reduction: int) -> Raster:
    """Decode to 8 bits, with each side divided by `reduction` and rounded up."""
    source = _open_tiff(data, header) if header.extension == "tif" else _open_png(data)
    step = max(_STRIP_PIXELS // source.width // reduction, 1) * reduction
    colour_levels, alpha_levels = Levels(), Levels()
    reduced: Samples | None = None
    for top in range(0, source.height, step):
        rows = source.read_rows(top, min(step, source.height - top))
        colour_levels.observe(colour := rows[..., : source.colours])
        if source.has_alpha:
            alpha_levels.observe(alpha := rows[..., source.colours, None])
            strip = _premultiplied_average(finite(colour), finite(alpha), reduction)
        else:
            strip = _average(finite(colour), reduction)
        if reduced is None:  # Keeping each strip instead would fragment the heap.
            reduced = np.empty((-(-source.height // reduction), *strip.shape[1:]), strip.dtype)
        reduced[top // reduction :][: len(strip)] = strip
    assert reduced is not None
    pixels = colour_levels.to_8_bits(reduced[..., : source.colours])
    opacity = alpha_levels.to_8_bits(reduced[..., -1]) if source.has_alpha else None
    return Raster(
        pixels[..., 0] if source.colours == 1 else pixels,
        opacity if opacity is not None and opacity.min() < 255 else None,
        source.profile,
        header.bits == 16 and source.colours > 1 and colour_levels.black_and_white()[1] == 65535,
    )


def _open_png(data: bytes) -> _Source:
    image = pyvips.Image.pngload_buffer(data, access="sequential", fail_on="error")
    return _from_libvips(image, has_alpha=image.bands in (2, 4))


def _open_tiff(data: bytes, header: Header) -> _Source:
    number, page = tiff.first_page(data)
    if header.bits in _OPENCV_DEPTHS:
        return _from_opencv(data, header)
    # A file that is one huge strip passes libtiff's own limit on memory.
    image = pyvips.Image.tiffload_buffer(
        data, page=number, access="sequential", fail_on="error", unlimited=True
    )
    if image.interpretation in ("lab", "labq", "labs"):
        image = image.colourspace("srgb")
    # libvips adds an alpha band of its own to the kinds of TIFF that libtiff converts for it.
    is_added = image.bands == 4 and page.integer(Tag.SamplesPerPixel, 1) < 4
    return _from_libvips(image, is_added or page.integer(Tag.ExtraSamples) in _ALPHA_SAMPLES)


def _from_libvips(image: pyvips.Image, has_alpha: bool) -> _Source:
    region, dtype = pyvips.Region.new(image), _SAMPLE_TYPES[image.format]

    def read_rows(top: int, count: int) -> Samples:
        samples = np.frombuffer(region.fetch(0, top, image.width, count), dtype)
        return samples.reshape(count, image.width, image.bands)

    colours = 4 if image.interpretation == "cmyk" else 3 if image.bands >= 3 else 1
    profile = image.get("icc-profile-data") if image.get_typeof("icc-profile-data") else None
    has_alpha = has_alpha and image.bands > colours
    return _Source(read_rows, image.width, image.height, colours, has_alpha, profile)


def _from_opencv(data: bytes, header: Header) -> _Source:
    """Decode the whole first page at once."""
    bgr = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if bgr is None:
        raise ValueError(f"this kind of {header.bits}-bit TIFF cannot be read")
    # OpenCV has turned the pixels upright, which the caller does too.
    undo = {6: 8, 8: 6}.get(header.orientation, header.orientation)
    rgb = turned(np.atleast_3d(bgr)[..., 2::-1], undo)
    height, width, colours = rgb.shape
    return _Source(lambda top, count: rgb[top : top + count], width, height, colours, False, None)


def _average(samples: Samples, factor: int) -> Samples:
    """The mean of each block of `factor` x `factor` samples. Edge blocks repeat the edge."""
    if factor == 1:
        return np.ascontiguousarray(samples)
    rows, columns, bands = samples.shape
    padding = 0, -rows % factor, 0, -columns % factor
    padded = cv2.copyMakeBorder(np.ascontiguousarray(samples), *padding, cv2.BORDER_REPLICATE)
    size = padded.shape[1] // factor, padded.shape[0] // factor
    return cv2.resize(padded, size, interpolation=cv2.INTER_AREA).reshape(*size[::-1], bands)


def _premultiplied_average(colour: Samples, alpha: Samples, factor: int) -> Samples:
    """`_average` of colour and then alpha, in which hidden pixels do not bleed into an edge."""
    if factor == 1 or alpha.min() == alpha.max():
        mean = _average(colour, factor)
    else:
        weights = alpha.astype(np.float32)
        mean = _average(colour * weights, factor) / np.maximum(_average(weights, factor), 1e-9)
        mean = (mean if colour.dtype.kind == "f" else mean.round()).astype(colour.dtype)
    return np.dstack([mean, _average(alpha, factor)])
