"""What the runner gives to a stage that works across the whole run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cluster.engine import Engine
from cluster.progress import Progress
from cluster.store import Store
from cluster.store.regroup import Section
from imglean.dataset.keys import digest
from imglean.models.base import Models
from imglean.pipeline.by_shard import retries_by_part
from imglean.pipeline.census import Census
from imglean.pipeline.regrouping import View, regroup
from imglean.pipeline.slicing import Route, find_routes
from imglean.pipeline.stage import Columns, ImageStage, RunResult, RunStage, columns_of


@dataclass
class RunContext:
    engine: Engine
    store: Store
    models: Models
    settings: Mapping[str, Any]  # Nested, as in the manifest.
    census: Census
    refit: bool  # Whether to learn the run's shared models anew.
    progress: Progress
    copies: RunStage | None = None  # Gives the groups that a large name's slices must keep whole.
    results: dict[str, RunResult] = field(default_factory=dict)  # Of the run stages so far.
    _shuffled: dict[View, list[list[Section]]] = field(default_factory=dict)

    @cached_property
    def retry_state(self) -> str:
        """A digest that changes when a failed image has been measured after all."""
        return digest(retries_by_part(self.store))

    def view(self, source: ImageStage | Columns) -> View:
        """Describe an image stage's columns, for `read_view` on any worker."""
        columns = columns_of(source)
        stage_key = columns.stage.key(self.models)
        return View(columns.stage.name, stage_key, columns.names, self.retry_state)

    def by_name(self, view: View) -> list[list[Section]]:
        """Shuffle a view by name, and give the sections of each bucket of names."""
        self.shuffle_by_name([view])
        return self._shuffled[view]

    def shuffle_by_name(self, views: Iterable[View]) -> None:
        """Prepare views for `by_name`, which is quicker for several at once."""
        if new := [view for view in dict.fromkeys(views) if view not in self._shuffled]:
            self._shuffled |= regroup(self.engine, self.store, self.census, self._routes, new)

    def result(self, stage: RunStage) -> RunResult:
        """Compute a run stage, unless that has been done."""
        if stage.name not in self.results:
            self.results[stage.name] = stage.compute(self)
        return self.results[stage.name]

    @cached_property
    def _routes(self) -> list[Route]:
        groups = self.result(self.copies).by_name if self.copies else {}
        return find_routes(self.engine, self.store, self.census, groups)
