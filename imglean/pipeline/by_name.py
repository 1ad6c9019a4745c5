"""Take one bucket of names through the name stages, redoing only what has changed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import takewhile
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from cluster.progress import Progress
from cluster.run.rows import current_rows
from cluster.store import Store
from cluster.store.regroup import Section, gather
from cluster.store.tables import read_table, write_table
from crawler.config import Section as SettingsSection
from imglean.dataset.columns import equals, flags, rows_for, updated
from imglean.dataset.keys import digest
from imglean.dataset.labels import NameLabels
from imglean.dataset.results import NameSummary, split_by_name, unjudged
from imglean.dataset.schema import RESULT
from imglean.dataset.verdict import best_first, with_labels
from imglean.models.base import Models
from imglean.pipeline.stage import (
    Columns,
    ImageStage,
    NameStage,
    RunResult,
    RunStage,
    columns_of,
)

S = TypeVar("S", bound=SettingsSection)


@dataclass(frozen=True)
class NameContext:
    """What a name stage may read, beside the name's table."""

    name: str | None
    store: Store
    models: Models
    _settings: Mapping[str, Any]
    _results: Mapping[str, RunResult]
    _view: Callable[[str, tuple[str, ...]], pa.Table | None]

    @property
    def seed(self) -> int:
        return int(self._settings["seed"])

    def settings(self, section: str, kind: type[S]) -> S:
        return kind(**{key: self._settings[section][key] for key in kind.model_fields})

    def measured(self, source: ImageStage | Columns, ids: pa.Array | pa.ChunkedArray) -> pa.Table:
        """An image stage's row for each id. Its values are null where there is no sound image."""
        columns = columns_of(source)
        view = self._view(columns.stage.name, columns.names)
        return rows_for(columns.stage.schema.empty_table() if view is None else view, ids)

    def shared(self, stage: RunStage) -> Any:
        return self._results[stage.name].shared

    def own(self, stage: RunStage, default: Any = None) -> Any:
        """What a run stage gave for this name."""
        return self._results[stage.name].by_name.get(self.name, default)


@dataclass(frozen=True)
class NamePages:
    """What is written for people to read, from each name's final table."""

    version: int
    inputs: Sequence[ImageStage]
    keys: Callable[[str | None], list[str]]
    # Gives the SVG paths of the main prototypes, for the overview.
    write: Callable[[NameSummary, pa.Table, NameContext], list[str]]


@dataclass(frozen=True)
class BucketTask:
    store: Store
    models: Models
    settings: Mapping[str, Any]
    stages: Sequence[NameStage]
    stage_keys: Mapping[str, str]  # Of those that `--until` lets run.
    pages: NamePages
    rows: Sequence[Section]
    views: Mapping[str, Mapping[tuple[str, ...], Sequence[Section]]]  # By stage, then columns.
    results: Mapping[str, RunResult]  # Of the run stages, for this bucket's names.
    labels: Mapping[str | None, NameLabels]
    earlier: Mapping[str | None, NameSummary]
    existing: frozenset[str]  # Those of the earlier parts and pages that are still there.

    @cached_property
    def key(self) -> str:
        """While this stays the same, so does every result of the bucket."""
        views = [list(view.values()) for view in self.views.values()]
        shared = [result.shared for result in self.results.values()]
        by_name = [*(result.by_name for result in self.results.values()), self.labels]
        own = [sorted(values.items(), key=lambda item: item[0] or "") for values in by_name]
        return digest(self.rows, views, self.stage_keys, self.pages.version, shared, own)


def process_bucket(task: BucketTask) -> list[NameSummary]:
    @cache
    def view(stage: str, columns: tuple[str, ...]) -> pa.Table | None:
        sections = task.views[stage][columns]
        return gather(task.store, sections).combine_chunks() if sections else None

    summaries = []
    for name, table in split_by_name(current_rows(gather(task.store, task.rows))):
        context = NameContext(name, task.store, task.models, task.settings, task.results, view)
        summaries.append(replace(_process_name(task, context, table), inputs=task.key))
    return summaries


def _process_name(task: BucketTask, context: NameContext, rows: pa.Table) -> NameSummary:
    name, store = context.name, task.store
    earlier, labels = task.earlier.get(name, NameSummary(name)), task.labels.get(name, {})
    rows = rows.sort_by([("order", "ascending"), ("source", "ascending")])
    summary, key = NameSummary(name, labels=digest(labels)), digest(rows.to_pydict())
    table: pa.Table | None = unjudged(rows, RESULT.names)  # None: it is in the part `key`.
    for stage in task.stages:
        if stage.name in task.stage_keys:
            run_inputs = [s for s in stage.inputs_with(task.models) if isinstance(s, RunStage)]
            values = [(context.shared(source), context.own(source)) for source in run_inputs]
            part = f"parts/{stage.name}/{digest(key, task.stage_keys[stage.name], values)}.parquet"
        elif not (part := _standing_part(stage, summary, earlier)) or part not in task.existing:
            continue
        if part in task.existing:
            key, table = part, None
        else:
            before = read_table(store, key) if table is None else table
            table = _applied(stage, before, context)
            if table is not before or not summary.parts:
                write_table(store, key := part, table := best_first(table))
        summary.parts[stage.name] = key

    summary.page = digest(key, summary.labels, task.pages.version)
    if summary.page == earlier.page and task.existing.issuperset(task.pages.keys(name)):
        return replace(earlier, parts=summary.parts)
    table = with_labels(read_table(store, key) if table is None else table, labels)
    summary.count(table)
    if "shapes" in summary.parts:
        summary.prototypes = int(equals(table, "cluster_place", 0).sum())
    summary.drawings = task.pages.write(summary, table, context)
    return summary


def _standing_part(stage: NameStage, summary: NameSummary, earlier: NameSummary) -> str:
    """The earlier result of a stage beyond `--until`. It stands for as long as its input does."""
    before = takewhile(lambda part: part[0] != stage.name, earlier.parts.items())
    return earlier.parts.get(stage.name, "") if dict(before) == summary.parts else ""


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
