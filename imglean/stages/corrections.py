"""Put the outlines that the user corrected into their rows."""

import pyarrow as pa

from imglean.dataset.corrections import read_corrections, with_corrections
from imglean.pipeline.context import RunContext
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.stage import NameStage, RunResult, RunStage


def _read(context: RunContext) -> RunResult:
    return RunResult(by_name=read_corrections(context.store))


CORRECTIONS = RunStage(name="corrections", version=1, compute=_read)


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    return with_corrections(table, context.own(CORRECTIONS, {}))


STAGE = NameStage(name="correct", version=2, step="shapes", inputs=[CORRECTIONS], apply=_apply)
