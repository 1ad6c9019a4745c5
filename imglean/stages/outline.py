"""Trace each image's objects. The stage `objects` chooses those that a name means."""

from typing import TYPE_CHECKING

import pyarrow as pa

from cluster.run.rows import Row
from imglean.dataset.schema import INSTANCE, JUDGEMENT
from imglean.models.base import Models
from imglean.pipeline.by_shard import StageImage
from imglean.pipeline.stage import ImageStage
from processing.arrays import Points

if TYPE_CHECKING:
    from processing.shapes.outlines import Outline
    from processing.shapes.tracing import Tracing

OUTLINE_POINTS, HOLE_POINTS = 240, 48
_CANDIDATE = pa.struct(
    [
        *INSTANCE,
        JUDGEMENT.field("outline"),  # Smoothed, and at equal steps.
        JUDGEMENT.field("terms"),
        pa.field("is_prominent", pa.bool_()),
        pa.field("view", pa.int32()),  # Its place in the column `views`.
    ]
)


def _measure(image: StageImage, models: Models) -> Row:
    from processing.shapes.naming import views_of

    tracing = models.segmenter.trace(image.data)
    outlines = [*tracing.outlines, *tracing.minor]
    candidates = [
        _candidate(outline, tracing) | {"is_prominent": number < len(tracing.outlines)}
        for number, outline in enumerate(outlines)
    ]
    if not models.text or not outlines or outlines[0].embedding is None:
        return {"candidates": candidates, "views": []}
    crops, numbers = views_of(tracing.picture.rgb, outlines, models.pictures.side)
    return {
        "candidates": [row | {"view": view} for row, view in zip(candidates, numbers, strict=True)],
        "views": [embedding.astype("<f2").tobytes() for embedding in models.pictures.embed(crops)],
    }


def _candidate(outline: "Outline", tracing: "Tracing") -> Row:
    from processing.shapes.fourier import describe
    from processing.shapes.polygons import resample, smoothed

    def packed(points: Points) -> bytes:
        """As shares of the width and height, which hold for the original and for any thumbnail."""
        return bytes((points / (tracing.picture.width, tracing.picture.height)).astype("<f4").data)

    even = [
        resample(smoothed(outline.points), OUTLINE_POINTS),
        *(resample(smoothed(hole), HOLE_POINTS) for hole in outline.holes),
    ]
    return {
        "loops": [packed(tracing.polygon(loop)) for loop in (outline.points, *outline.holes)],
        "pieces": [packed(tracing.polygon(piece)) for piece in outline.pieces],
        "flaw": outline.flaw,
        "confidence": outline.confidence,
        "outline": [packed(tracing.in_original(loop)) for loop in even],
        "terms": describe(even[0]).terms.astype("<c8").tobytes(),
    }


OUTLINE = ImageStage(
    name="outline",
    label="outlining",
    version=6,
    uses=lambda models: [models.segmenter, models.pictures if models.text else None],
    # A view is the embedding, in half-precision floats, of a crop around one kind of object.
    columns={"candidates": pa.list_(_CANDIDATE), "views": pa.list_(pa.binary())},
    measure=_measure,
)
