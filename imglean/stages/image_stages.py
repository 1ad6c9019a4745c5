"""What is computed from each image's pixels. Raise a stage's version when its output changes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from cluster.run.rows import Row
from processing.arrays import Floats, Pixels
from processing.numeric import logistic

if TYPE_CHECKING:
    from processing.shapes.tracing import Tracing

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

    from processing.dedup.frames import unframed
    from processing.dedup.index import codes_of
    from processing.dedup.landmarks import find_landmarks
    from processing.filtering.drawings import SIDE, drawing_probability
    from processing.filtering.junk import junk_content
    from processing.images.decoding import decode
    from processing.images.thumbnails import encode_thumbnail

    rgb = decode(data, SIDE).rgb
    content = unframed(rgb)
    return {
        "thumbnail": encode_thumbnail(rgb),
        "junk": junk_content(rgb),
        "drawing": drawing_probability(rgb),
        "content": content.size / rgb.size,
        "codes": codes_of(
            find_landmarks(cv2.cvtColor(content, cv2.COLOR_RGB2GRAY)).patches
        ).tobytes(),
    }


def _describe(data: bytes) -> Row:
    from processing.images.decoding import decode
    from processing.ranking.features import appearance

    return {"features": appearance(decode(data, 128).rgb).astype("<f2").tobytes()}


def _prepare_embedding(data: bytes) -> Row:
    from processing.images.decoding import decode
    from processing.networks.encoders import dino_input

    return {"input": dino_input(decode(data, 224).rgb)}


def _embed(rows: list[Row]) -> None:
    from processing.networks.encoders import dino_features
    from processing.weights import load_weights

    model, features = load_weights("neural"), dino_features([row.pop("input") for row in rows])
    drawings = logistic(features @ model["drawing_weights"] + model["drawing_bias"])
    for row, vector, drawing in zip(rows, features, drawings, strict=True):
        row.update(features=vector.astype("<f2").tobytes(), drawing=float(drawing))


def traced(data: bytes, is_neural: bool) -> "Tracing":
    from processing.shapes.tracing import trace

    def with_dino(rgb: Pixels, log_odds: Floats) -> Floats:
        from processing.networks.objects import improved_log_odds  # Plain pictures need no torch.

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
