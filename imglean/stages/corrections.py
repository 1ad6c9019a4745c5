"""Put the outlines that the user corrected into their rows, and cluster that name again."""

import pyarrow as pa

from imglean.dataset.corrections import read_corrections, with_corrections
from imglean.pipeline.by_name import NameContext
from imglean.pipeline.context import RunContext
from imglean.pipeline.stage import NameStage, RunResult, RunStage
from imglean.stages import shapes
from imglean.stages.user_input import KINDS, LABELS


def _read(context: RunContext) -> RunResult:
    return RunResult(by_name=read_corrections(context.store))


CORRECTIONS = RunStage(name="corrections", version=1, compute=_read)


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    corrected = with_corrections(table, context.own(CORRECTIONS, {}))
    is_final = corrected is table or context.own(KINDS)
    return corrected if is_final else shapes.clustered(corrected, context)


# The settings and seed that it clusters with are part of its key through the shapes stage's.
STAGE = NameStage(
    name="correct", version=1, step="shapes", inputs=[CORRECTIONS, KINDS, LABELS], apply=_apply
)
