"""Cut the specimens of a scene out of the original, each as a PNG with a clear background."""

import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from processing.images.decoding import decode
from processing.specimens.regions import Region
from processing.specimens.scenes import Scene

_MARGIN = 0.06  # Of a specimen's longer side.
_MIN_MARGIN = 4  # Pixels.


class Cutout(NamedTuple):
    png: bytes
    left: int  # Where it lay in the upright original. The margin may reach beyond that.
    top: int


def cutouts_of(data: bytes, scene: Scene, regions: Sequence[Region]) -> Iterator[Cutout]:
    """Each region at the original's resolution. Alpha is the share of a pixel that it covers."""
    rgb = scene.picture.rgb if (scene.zoom == 1).all() else decode(data).rgb
    original = Image.fromarray(rgb)
    for region in regions:
        low, high = region.contour.min(axis=0), region.contour.max(axis=0) + 1
        margin = max(_MARGIN * ((high - low) * scene.zoom).max(), _MIN_MARGIN)
        start, end = (
            (low * scene.zoom - margin).astype(int),
            (high * scene.zoom + margin).astype(int),
        )
        # From the centre of a pixel of the region's box to that of one of the cutout.
        shift = (np.array([region.left, region.top]) + 0.5) * scene.zoom - 0.5 - start
        warp = np.column_stack([np.diag(scene.zoom), shift])
        alpha = cv2.warpAffine(scene.coverage_of(region), warp, (end - start).tolist())
        colours = np.asarray(original.crop((*start, *end)))
        pixels = np.dstack([colours, np.rint(alpha * 255).astype(np.uint8)])
        pixels[pixels[..., 3] == 0, :3] = 255
        # Two specimens may be alike to the last pixel, and are no copies all the same.
        notes = PngImagePlugin.PngInfo()
        notes.add_text("Comment", "Cut out at {}, {}".format(*start))
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", pnginfo=notes, compress_level=2)
        yield Cutout(file.getvalue(), *start.tolist())
