"""Judge large names slice by slice, on all workers. No process holds all of a name's rows.

The slices advance side by side. They wait for each other only before a stage that has a `pool`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any, TypeVar

import pyarrow as pa

from cluster.engine import Engine
from cluster.progress import Progress
from imglean.dataset.columns import equals
from imglean.dataset.keys import digest
from imglean.dataset.summaries import NameSummary
from imglean.dataset.verdict import best_first, with_labels
from imglean.pipeline.bucket import BucketTask
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.name_table import NameTable
from imglean.pipeline.stage import NameStage

T = TypeVar("T")
Reader = Callable[[pa.Table, NameContext], T]  # Runs on a worker, with one slice's table.

_LABEL = "judging large names"


@dataclass(frozen=True)
class Slices:
    """The slices of one name, as a stage's `pool` sees them."""

    engine: Engine
    _tables: Sequence[NameTable]

    @property
    def context(self) -> NameContext:
        """For the name's settings and inputs. Measurements are for `map` to read."""
        return _context(self._tables[0])

    def map(self, read: Reader[T]) -> list[T]:
        return self.engine.map(partial(_read, read), self._tables)

    def loaders(self, read: Reader[T]) -> list[Callable[[], T]]:
        """For each slice, a function that any worker can call to get the result of `read`."""
        return [partial(_read, read, table) for table in self._tables]

    def run(self, function: Callable[[NameContext], T]) -> T:
        """Call a function once, on a worker."""
        [result] = self.engine.map(partial(_with_context, function), self._tables[:1])
        return result


@dataclass(frozen=True)
class _Tally:
    """A slice's share of its name's summary and page."""

    summary: NameSummary
    prototypes: pa.Table
    measurements: dict[str, pa.Table]  # Of those rows, for each of the page's inputs.


def inputs_of(tasks: Sequence[BucketTask]) -> str:
    """While this stays the same for a name's slices, so do its results."""
    return digest([task.key for task in tasks])


def process_large_names(
    engine: Engine, names: Sequence[Sequence[BucketTask]], progress: Progress
) -> list[NameSummary]:
    """Each of `names` has a task for each of its slices."""
    tables = _through_stages(engine, [list(map(_start, tasks)) for tasks in names], progress)
    # Results beyond `--until` stand for all of a name's slices, or for none.
    uneven = [at for at, own in enumerate(tables) if len({len(table.parts) for table in own}) > 1]
    anew = [[NameTable(task, {}) for task in names[at]] for at in uneven]
    for at, own in zip(uneven, _through_stages(engine, anew, progress), strict=True):
        tables[at] = own
    tallies = _nested_map(engine, _tally, tables)
    pages = [
        (own[0], replace(_summed(own, found), inputs=inputs_of(tasks)), _page_extras(found[1:]))
        for tasks, own, found in zip(names, tables, tallies, strict=True)
        if own
    ]
    return engine.map(_write_page, pages)


def _through_stages(
    engine: Engine, names: list[list[NameTable]], progress: Progress
) -> list[list[NameTable]]:
    """Apply all stages to each name's slices. Those without current rows are left out."""
    if not names:
        return []
    stages, slices = names[0][0].task.stages, sum(map(len, names))
    edges = [0, *(at for at, stage in enumerate(stages) if at and stage.pool), len(stages)]

    def report(turn: int, done: int) -> None:
        progress.update(_LABEL, (turn * slices + done) // (len(edges) - 1), slices)

    for turn, (start, end) in enumerate(pairwise(edges)):
        report(turn, 0)
        pooled = [_pool(engine, stages[start], own) if start else None for own in names]
        tasks = [
            [(table, stages[start:end], value) for table in own]
            for own, value in zip(names, pooled, strict=True)
        ]
        advanced = _nested_map(engine, _advance, tasks, partial(report, turn))
        names = [[table for table in own if table.parts] for own in advanced]
    progress.update(_LABEL, slices, slices)
    return names


def _nested_map(
    engine: Engine,
    function: Callable[[Any], T],
    tasks: Sequence[Sequence[Any]],
    on_done: Callable[[int], None] | None = None,
) -> list[list[T]]:
    results = iter(engine.map(function, list(chain(*tasks)), on_done=on_done))
    return [list(islice(results, len(own))) for own in tasks]


def _start(task: BucketTask) -> NameTable:
    earlier = task.earlier.get(task.names[0])
    return NameTable(task, earlier.parts if earlier else {})


def _context(table: NameTable) -> NameContext:
    return table.task.contexts()(table.task.names[0])


def _pool(engine: Engine, stage: NameStage, tables: Sequence[NameTable]) -> Any:
    """Run a stage's `pool`, unless every slice has its result already."""
    if not (tables and stage.pool and stage.name in tables[0].task.stage_keys):
        return None
    inputs, [name] = digest([table.key for table in tables]), tables[0].task.names
    for table in tables:
        table.pooled_inputs = inputs
    is_done = all(table.next_part(stage, name) in table.task.existing for table in tables)
    return None if is_done else stage.pool(Slices(engine, tables))


def _read(read: Reader[T], table: NameTable) -> T:
    return read(replace(table).read(), _context(table))  # A copy, so that no loader keeps it.


def _with_context(function: Callable[[NameContext], T], table: NameTable) -> T:
    return function(_context(table))


def _advance(task: tuple[NameTable, Sequence[NameStage], Any]) -> NameTable:
    table, stages, pooled = task
    if not table.parts:
        if not len(rows := table.task.read_rows()):
            return table
        table.begin(rows)
    context = _context(table)
    table.apply(stages, replace(context, pooled=pooled))
    table.unload()
    return table


def _labelled(table: NameTable) -> pa.Table:
    return with_labels(table.read(), table.task.labels.get(table.task.names[0], {}))


def _tally(table: NameTable) -> _Tally:
    rows, context = _labelled(table), _context(table)
    summary = NameSummary(context.name, parts=table.parts)
    summary.count(rows)
    summary.count_prototypes(rows)
    prototypes = rows.filter(equals(rows, "cluster_place", 0))
    inputs = table.task.pages.inputs if len(prototypes) else ()
    measurements = {stage.name: context.measured(stage, prototypes["id"]) for stage in inputs}
    return _Tally(summary, prototypes, measurements)


def _summed(tables: Sequence[NameTable], tallies: Sequence[_Tally]) -> NameSummary:
    task, summary = tables[0].task, NameSummary.of_slices([tally.summary for tally in tallies])
    summary.buckets = [table.task.bucket for table in tables]
    summary.labels = digest(task.labels.get(summary.name, {}))
    summary.page = digest(summary.latest_parts, summary.labels, task.pages.version)
    return summary


def _page_extras(tallies: Sequence[_Tally]) -> list[_Tally]:
    return [tally for tally in tallies if len(tally.prototypes)]


def _write_page(task: tuple[NameTable, NameSummary, list[_Tally]]) -> NameSummary:
    """The page shows the first slice, with the prototypes of the others."""
    table, summary, others = task
    context = _context(table)

    def view(stage: str, columns: tuple[str, ...]) -> pa.Table | None:
        own = context.view(stage, columns)
        tables = [*([] if own is None else [own]), *(one.measurements[stage] for one in others)]
        return pa.concat_tables(tables) if tables else None

    rows = best_first(pa.concat_tables([_labelled(table), *(one.prototypes for one in others)]))
    summary.drawings = table.task.pages.write(summary, rows, replace(context, view=view))
    return summary
