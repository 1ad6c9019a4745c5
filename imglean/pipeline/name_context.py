"""What the runner gives to a stage that works on one name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa

from cluster.store import Store
from cluster.store.write_behind import Write
from crawler.config import Section
from imglean.dataset.columns import rows_for
from imglean.models.base import Models
from imglean.pipeline.stage import Columns, ImageStage, RunResult, RunStage, columns_of

S = TypeVar("S", bound=Section)


@dataclass(frozen=True)
class NameContext:
    """What a name stage may read, beside the name's table."""

    name: str | None
    store: Store
    write: Write  # For results, which nothing reads before the task has ended.
    models: Models
    _settings: Mapping[str, Any]
    _results: Mapping[str, RunResult]
    view: Callable[[str, tuple[str, ...]], pa.Table | None]  # By stage and columns, for `measured`.
    pooled: Any = None  # For a slice of a large name, what the stage's `pool` gave.

    @property
    def seed(self) -> int:
        return int(self._settings["seed"])

    def settings(self, section: str, kind: type[S]) -> S:
        return kind(**{key: self._settings[section][key] for key in kind.model_fields})

    def measured(self, source: ImageStage | Columns, ids: pa.Array | pa.ChunkedArray) -> pa.Table:
        """An image stage's row for each id. Its values are null where there is no sound image."""
        columns = columns_of(source)
        view = self.view(columns.stage.name, columns.names)
        return rows_for(columns.stage.schema.empty_table() if view is None else view, ids)

    def shared(self, stage: RunStage) -> Any:
        return self._results[stage.name].shared

    def own(self, stage: RunStage, default: Any = None) -> Any:
        """What a run stage gave for this name."""
        return self._results[stage.name].by_name.get(self.name, default)
