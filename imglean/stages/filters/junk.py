"""Drop banners, and blank or blurred images."""

import pyarrow as pa
import pyarrow.compute as pc

from cluster.run.rows import Row
from imglean.models.base import Models
from imglean.pipeline.by_shard import StageImage
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.stage import ImageStage
from imglean.stages.filters.base import Filter, drop
from imglean.stages.thumbnail import SCREENING_SIDE


def _measure(image: StageImage, models: Models) -> Row:
    from processing.filtering.junk import junk_content

    return {"junk": junk_content(image.decoded(SCREENING_SIDE).rgb)}


JUNK = ImageStage(
    name="junk", label="checking", version=2, columns={"junk": pa.string()}, measure=_measure
)


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    from processing.filtering.junk import junk_shape

    sizes = zip(table["width"].to_pylist(), table["height"].to_pylist(), strict=True)
    by_shape = pa.array([junk_shape(*size) if all(size) else None for size in sizes], pa.string())
    reasons = pc.coalesce(by_shape, context.measured(JUNK, table["id"])["junk"])
    return drop(table, reasons.is_valid(), reasons)


FILTER = Filter(name="junk", version=1, inputs=[JUNK], apply=_apply)
