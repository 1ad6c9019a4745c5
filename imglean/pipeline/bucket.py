"""The task of judging one bucket of names, or one slice of a large name."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import pyarrow as pa

from cluster.run.rows import current_rows
from cluster.store import Store
from cluster.store.regroup import Section, gather
from cluster.store.write_behind import Write
from imglean.dataset.columns import is_among
from imglean.dataset.keys import digest
from imglean.dataset.labels import NameLabels
from imglean.dataset.results import split_by_name
from imglean.dataset.summaries import NameSummary
from imglean.models.base import Models
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.stage import ImageStage, NameStage, RunResult, RunStage


@dataclass(frozen=True)
class NamePages:
    """What is written for people to read, from each name's final table."""

    version: int
    inputs: Sequence[ImageStage]
    keys: Callable[[str | None], list[str]]
    # Gives the SVG paths of the main prototypes, for the overview.
    write: Callable[[NameSummary, pa.Table, NameContext], list[str]]

    def is_finished(self, summary: NameSummary, existing: Set[str]) -> bool:
        """Whether a name's latest parts and its pages are among these objects."""
        return existing >= {*summary.latest_parts, *self.keys(summary.name)}


@dataclass(frozen=True)
class BucketTask:
    store: Store
    models: Models
    settings: Mapping[str, Any]
    stages: Sequence[NameStage]
    stage_keys: Mapping[str, str]  # Of those that `--until` lets run.
    pages: NamePages
    bucket: int
    names: Sequence[str | None]  # The sections may hold others too.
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

    def read_rows(self) -> pa.Table:
        """The current rows of the task's names, each name's in the order of its search results."""
        table = gather(self.store, self.rows)
        table = current_rows(table.filter(is_among(table["name"], self.names)))
        return table.sort_by([("order", "ascending"), ("source", "ascending")])

    def contexts(self, write: Write | None = None) -> Callable[[str | None], NameContext]:
        """Make a context for any name. They share the measurements, which are read on first use."""

        @cache
        def by_name(stage: str, columns: tuple[str, ...]) -> dict[str | None, pa.Table]:
            if not (sections := self.views[stage][columns]):
                return {}
            table = gather(self.store, sections)
            return dict(split_by_name(table.filter(is_among(table["name"], self.names))))

        def context(name: str | None) -> NameContext:
            common = self.store, write or self.store.write, self.models, self.settings, self.results
            return NameContext(name, *common, lambda *view: by_name(*view).get(name))

        return context

    def stage_key(self, stage: NameStage, name: str | None) -> str:
        """A digest of all that a running stage reads for a name, but for the name's table."""
        sources = [s.name for s in stage.inputs_with(self.models) if isinstance(s, RunStage)]
        values = [(self.results[s].shared, self.results[s].by_name.get(name)) for s in sources]
        return digest(self.stage_keys[stage.name], values)
