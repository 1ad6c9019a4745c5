"""What the user has said about each name, as inputs that other stages can declare."""

from imglean.dataset.kinds import read_kinds
from imglean.dataset.labels import read_labels
from imglean.pipeline.context import RunContext
from imglean.pipeline.stage import RunResult, RunStage


def _kinds(context: RunContext) -> RunResult:
    return RunResult(by_name=dict(read_kinds(context.store).items()))


def _labels(context: RunContext) -> RunResult:
    return RunResult(by_name=read_labels(context.store))


KINDS = RunStage(name="kinds", version=1, compute=_kinds)  # Objects are left out.
LABELS = RunStage(name="labels", version=1, compute=_labels)
