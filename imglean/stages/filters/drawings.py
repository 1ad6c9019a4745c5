"""Drop drawings, charts and maps."""

import numpy as np
import pyarrow as pa

from cluster.run.rows import Row
from crawler.config import Section
from imglean.dataset.columns import equals, numbers, updated
from imglean.models.base import Models
from imglean.pipeline.by_shard import StageImage
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.stage import ImageStage
from imglean.stages.embedding import EMBEDDING
from imglean.stages.filters.base import Filter, drop
from imglean.stages.thumbnail import SCREENING_SIDE
from imglean.stages.user_input import KINDS
from processing.reasons import Reason


class DrawingSettings(Section):
    keep_drawings: bool = False


def _measure(image: StageImage, models: Models) -> Row:
    if models.style.reads_embeddings:
        packed = image.results[EMBEDDING.name]["embedding"]
        evidence = np.frombuffer(packed, "<f2").astype(np.float32)
    else:
        evidence = image.decoded(SCREENING_SIDE).rgb
    return {"drawing": models.style.drawing_probability(evidence)}


STYLE = ImageStage(
    name="style",
    label="checking",
    version=1,
    inputs=lambda models: [EMBEDDING] if models.style.reads_embeddings else [],
    uses=lambda models: [models.style],
    columns={"drawing": pa.float32()},
    measure=_measure,
)


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    probabilities = numbers(context.measured(STYLE, table["id"])["drawing"]).copy()
    if (is_sound := ~equals(table, "status", "failed")).any():
        probabilities[is_sound] = context.models.style.in_context(probabilities[is_sound]).round(4)
    table = updated(table, is_sound, drawing=probabilities)
    # A creator's works may be drawings.
    if context.settings("filter", DrawingSettings).keep_drawings or context.own(KINDS) == "creator":
        return table
    return drop(table, probabilities > 0.5, Reason.DRAWING)


FILTER = Filter(
    name="drawings", version=1, inputs=[STYLE, KINDS], settings=DrawingSettings, apply=_apply
)
