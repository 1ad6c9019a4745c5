"""What is computed from each image's pixels. Raise a stage's version when its output changes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from cluster.run.rows import Row
from processing.arrays import Floats, Pixels, Points
from processing.numeric import logistic

if TYPE_CHECKING:
    from processing.shapes.tracing import Tracing

THUMBNAIL_SIDE = 160
_OUTLINE_POINTS, _HOLE_POINTS = 240, 48


@dataclass(frozen=True)
class ImageStage:
    name: str
    label: str
    version: int
    measure: Callable[[bytes], Row]  # May raise `Refusal`.
    columns: dict[str, pa.DataType]
    finish: Callable[[list[Row]], None] | None = None  # Completes a batch of rows in place.
    is_first: bool = False  # Otherwise it passes over what `SCREEN` could not decode.


# The algorithms are imported where they run, so that the driver loads no decoder.
def _screen(data: bytes) -> Row:
    import cv2

    from processing.copies.frames import unframed
    from processing.copies.index import codes_of
    from processing.copies.landmarks import find_landmarks
    from processing.filtering.drawings import SIDE, drawing_probability
    from processing.filtering.junk import junk_content
    from processing.images.decoding import decode

    rgb = decode(data, SIDE).rgb
    content = unframed(rgb)
    return {
        "thumbnail": _thumbnail(rgb),
        "junk": junk_content(rgb),
        "drawing": drawing_probability(rgb),
        "content": content.size / rgb.size,
        "codes": codes_of(
            find_landmarks(cv2.cvtColor(content, cv2.COLOR_RGB2GRAY)).patches
        ).tobytes(),
    }


def thumbnail_of(data: bytes) -> bytes:
    from processing.images.decoding import decode

    return _thumbnail(decode(data, THUMBNAIL_SIDE).rgb)


def _thumbnail(rgb: Pixels) -> bytes:
    from processing.images.decoding import encode_jpeg
    from processing.images.shrinking import fitted_size, shrink

    return encode_jpeg(shrink(rgb, fitted_size(rgb.shape[1], rgb.shape[0], THUMBNAIL_SIDE)), 80)


def _describe(data: bytes) -> Row:
    from processing.images.decoding import decode
    from processing.ranking.features import appearance

    return {"features": appearance(decode(data, 128).rgb).astype("<f2").tobytes()}


def _prepare_embedding(data: bytes) -> Row:
    from processing.images.decoding import decode
    from processing.neural.encoders import dino_input

    return {"input": dino_input(decode(data, 224).rgb)}


def _embed(rows: list[Row]) -> None:
    from processing.models import load_model
    from processing.neural.encoders import dino_features

    model, features = load_model("neural"), dino_features([row.pop("input") for row in rows])
    drawings = logistic(features @ model["drawing_weights"] + model["drawing_bias"])
    for row, vector, drawing in zip(rows, features, drawings, strict=True):
        row.update(features=vector.astype("<f2").tobytes(), drawing=float(drawing))


def traced(data: bytes, is_neural: bool) -> "Tracing":
    from processing.shapes.tracing import trace

    def with_dino(rgb: Pixels, log_odds: Floats) -> Floats:
        from processing.neural.objects import improved_log_odds  # Plain pictures need no torch.

        return improved_log_odds(rgb, log_odds)

    return trace(data, with_dino if is_neural else None)


def _outline(data: bytes, is_neural: bool = False) -> Row:
    from processing.shapes.fourier import describe
    from processing.shapes.polygons import resample, smoothed

    tracing = traced(data, is_neural)
    if not tracing.outlines:
        return {"outline_flaw": "no object found", "objects": 0}
    main = tracing.outlines[0]
    loops = [
        resample(smoothed(main.points), _OUTLINE_POINTS),
        *(resample(smoothed(it), _HOLE_POINTS) for it in main.holes),
    ]
    # As shares of the width and height, which hold for the original and for any thumbnail.
    shares = [(loop + 0.5) / tracing.picture.rgb.shape[1::-1] for loop in loops]
    return {
        "outline": [loop.astype("<f4").tobytes() for loop in shares],
        "terms": describe(loops[0]).terms.astype("<c8").tobytes(),
        "outline_flaw": main.flaw,
        "objects": len(tracing.outlines),
    }


def terms_of(rows: Iterable[Row]) -> Floats:
    return np.array([np.frombuffer(row["terms"], "<c8") for row in rows])


def outline_loops(row: Row) -> list[Points]:
    """A row's outline and then its holes, in the pixels of the upright original."""
    size = np.array([row["width"], row["height"]], float)
    return [np.frombuffer(loop, "<f4").reshape(-1, 2) * size for loop in row["outline"]]


SCREEN = ImageStage(
    "screen",
    "checking images",
    4,
    _screen,
    {
        "thumbnail": pa.binary(),
        "junk": pa.string(),
        "drawing": pa.float32(),
        "content": pa.float32(),
        "codes": pa.binary(),
    },
    is_first=True,
)
DESCRIBE = ImageStage("describe", "describing images", 2, _describe, {"features": pa.binary()})
EMBED = ImageStage(
    "embed",
    "embedding images",
    2,
    _prepare_embedding,
    {"features": pa.binary(), "drawing": pa.float32()},
    _embed,
)
OUTLINE = ImageStage(
    "outline",
    "finding outlines",
    2,
    _outline,
    {
        "outline": pa.list_(pa.binary()),
        "terms": pa.binary(),
        "outline_flaw": pa.string(),
        "objects": pa.int32(),
    },
)
NEURAL_OUTLINE = replace(
    OUTLINE, name="neural-outline", version=3, measure=partial(_outline, is_neural=True)
)
