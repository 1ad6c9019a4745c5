"""Take one name's table through the name stages, redoing only what has changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import pyarrow as pa
import pyarrow.compute as pc

from cluster.progress import Progress
from cluster.store.tables import read_table, to_parquet
from imglean.dataset.columns import equals, flags, updated
from imglean.dataset.keys import digest
from imglean.dataset.results import unjudged
from imglean.dataset.schema import RESULT
from imglean.dataset.steps import STEPS
from imglean.dataset.verdict import best_first
from imglean.pipeline.bucket import BucketTask
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.stage import NameStage, RunStage

_FEW_ROWS = 16  # Up to here, storing each stage's table costs more than making it again.


@dataclass
class NameTable:
    """The rows of a name or a slice, as far as the stages have got."""

    task: BucketTask
    earlier: Mapping[str, str]  # The `parts` of the last `process`.
    key: str = ""  # That of the latest part, or at first a digest of the rows.
    parts: dict[str, str] = field(default_factory=dict)
    pooled_inputs: str = ""  # A digest of all slices, as they were last pooled.
    _table: pa.Table | None = None  # None while it is only in the store.
    _is_stored: bool = True

    def begin(self, rows: pa.Table) -> None:
        self.key, self._table = digest(rows.to_pydict()), unjudged(rows, RESULT.names)

    def read(self) -> pa.Table:
        if self._table is None:
            self._table = read_table(self.task.store, self.key)
        return self._table

    def unload(self) -> None:
        """Let go of the table, which `apply` has stored."""
        self._table = None

    def next_part(self, stage: NameStage, name: str | None) -> str:
        """The key for a running stage's result."""
        inputs = self.key, stage.pool and self.pooled_inputs, self.task.stage_key(stage, name)
        return f"parts/{stage.name}/{digest(*inputs)}.parquet"

    def apply(self, stages: Sequence[NameStage], context: NameContext) -> None:
        """Apply the stages in turn, and store the result."""
        for previous, stage in zip([stages[0], *stages], stages, strict=False):
            if STEPS.index(stage.step) < STEPS.index(previous.step):
                self._store(context)  # An earlier `--until` runs this stage alone, from this table.
            if stage.name in self.task.stage_keys:
                self._run(stage, context)
            elif part := self._standing_part(stage):
                if part != self.key:
                    self._take(part)
            else:
                continue
            self.parts[stage.name] = self.key
        self._store(context)

    def _run(self, stage: NameStage, context: NameContext) -> None:
        if (part := self.next_part(stage, context.name)) in self.task.existing:
            self._take(part)
            return
        after = _applied(stage, before := self.read(), context)
        is_small = len(before) <= _FEW_ROWS
        if not self.parts or not (after is before or (is_small and after.equals(before))):
            self.key, self._table, self._is_stored = part, best_first(after), False
            if not is_small:
                self._store(context)

    def _take(self, part: str) -> None:
        self.key, self._table, self._is_stored = part, None, True

    def _store(self, context: NameContext) -> None:
        if not self._is_stored:
            context.write(self.key, to_parquet(self._table))
            self._is_stored = True

    def _standing_part(self, stage: NameStage) -> str:
        """The earlier result of a stage beyond `--until`. It stands while its input does."""
        before = takewhile(lambda part: part[0] != stage.name, self.earlier.items())
        beyond = [part for name, part in self.earlier.items() if name not in self.task.stage_keys]
        stands = dict(before) == self.parts and beyond and beyond[-1] in self.task.existing
        return self.earlier.get(stage.name, "") if stands else ""


def _applied(stage: NameStage, table: pa.Table, context: NameContext) -> pa.Table:
    """Fail the rows whose image an input could not measure, and then apply the stage."""
    for model in stage.models_in(context.models):
        model.fetch(Progress())
    for source in stage.inputs_with(context.models):
        if not isinstance(source, RunStage):
            found = context.measured(source, table["id"])
            # An image whose bytes were given up is missing from any part that is made later.
            faults = pc.if_else(found["id"].is_null(), table["discarded"], found["fault"])
            fails = flags(faults.is_valid()) & ~equals(table, "status", "failed")
            if fails.any():
                why = {"reason": faults, "detail": found["fault_detail"]}
                table = updated(table, fails, status="failed", **why)
    for column, kind in stage.columns.items():
        table = table.append_column(column, pa.nulls(len(table), kind))
    return stage.apply(table, context)
