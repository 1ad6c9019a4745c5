"""Drop the images that score too low."""

import pyarrow as pa
from pydantic import Field

from crawler.config import Section
from imglean.dataset.verdict import with_cut
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.stage import NameStage
from imglean.stages.user_input import KINDS


class CutSettings(Section):
    min_score: float = Field(default=0.5, ge=0, le=1)


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    if table["score"].null_count == len(table):
        return table
    min_score = context.settings("rank", CutSettings).min_score
    return with_cut(table, min_score, context.own(KINDS, "object"))


# It runs at every step, so that the cut moves on whatever scores still stand.
STAGE = NameStage(
    name="cut",
    version=2,
    step="filter",
    inputs=[KINDS],
    settings={"rank": [CutSettings]},
    apply=_apply,
)
