"""What is computed from each image's pixels. Raise a stage's version when its output changes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cluster.run.rows import Row
from processing.arrays import Points

THUMBNAIL_SIDE = 160
_OUTLINE_POINTS, _HOLE_POINTS = 240, 48


@dataclass(frozen=True)
class ImageStage:
    name: str
    label: str
    version: int
    measure: Callable[[bytes], Row]  # May raise `Refusal`.
    columns: dict[str, pa.DataType]


# The algorithms are imported where they run, so that the driver loads no decoder.
def _screen(data: bytes) -> Row:
    from processing.images.decoding import decode, encode_jpeg

    return {"thumbnail": encode_jpeg(decode(data, THUMBNAIL_SIDE).rgb, 70)}


def _describe(data: bytes) -> Row:
    from processing.images.decoding import decode
    from processing.ranking.features import appearance

    return {"features": appearance(decode(data, 128).rgb).astype("<f2").tobytes()}


def _outline(data: bytes) -> Row:
    from processing.images.decoding import decode
    from processing.shapes.fourier import describe, resample
    from processing.shapes.outlines import WORKING_SIDE, find_outlines

    picture = decode(data, WORKING_SIDE)
    outlines = find_outlines(picture.rgb, picture.alpha)
    if not outlines or outlines[0].flaw:
        return {"outline_flaw": outlines[0].flaw if outlines else "no object found"}
    main = outlines[0]
    loops = [
        resample(main.points, _OUTLINE_POINTS),
        *(resample(it, _HOLE_POINTS) for it in main.holes),
    ]
    # As shares of the width and height, which hold for the original and for any thumbnail.
    shares = [(loop + 0.5) / picture.rgb.shape[1::-1] for loop in loops]
    return {
        "outline": [loop.astype("<f4").tobytes() for loop in shares],
        "terms": describe(main.points).terms.astype("<c8").tobytes(),
    }


def outline_loops(row: Row) -> list[Points]:
    """A row's outline and then its holes, in the pixels of the upright original."""
    size = np.array([row["width"], row["height"]], float)
    return [np.frombuffer(loop, "<f4").reshape(-1, 2) * size for loop in row["outline"]]


SCREEN = ImageStage("screen", "checking images", 1, _screen, {"thumbnail": pa.binary()})
DESCRIBE = ImageStage("describe", "describing images", 1, _describe, {"features": pa.binary()})
OUTLINE = ImageStage(
    "outline",
    "finding outlines",
    1,
    _outline,
    {"outline": pa.list_(pa.binary()), "terms": pa.binary(), "outline_flaw": pa.string()},
)
