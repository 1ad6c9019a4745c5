"""What all methods of `Run` share: the store, the settings, the engine and the lease."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from cluster.engine import Engine, open_engine
from cluster.progress import Progress
from cluster.run.manifest import read_settings, writing
from cluster.store import open_store
from imglean.models import default_models
from imglean.paths import Location
from imglean.settings import Settings, resolve

if TYPE_CHECKING:
    from imglean.dataset.status import Status
    from imglean.models.base import Models


class RunBase:
    def __init__(
        self,
        location: Location,
        settings: Mapping[str, Any] | None = None,
        *,
        workers: int | None = None,
        cluster: str | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._store = open_store(location)
        self._overrides = settings or {}
        self._workers, self._cluster = workers, cluster
        self._progress = progress or Progress()

    def status(self) -> "Status":
        from imglean.dataset.status import read_status

        read_settings(self._store)
        return read_status(self._store)

    def _settings(self, *, may_be_new: bool = False, processes: bool = False) -> Settings:
        settings = resolve(read_settings(self._store, may_be_new=may_be_new), self._overrides)
        if processes and settings.models is None:
            return settings.model_copy(update={"models": default_models()})
        return settings

    def _models(self) -> "Models":
        """Those that the run was processed with, or that a first `process` would use."""
        return self._settings().load_models(self._progress)

    def _engine(self) -> Engine:
        return open_engine(self._workers, self._cluster, self._store, self._progress)

    @contextmanager
    def _writing(self, settings: Settings, engine: Engine) -> Iterator[None]:
        with writing(self._store, settings.model_dump(mode="json")):
            try:
                yield
            finally:
                engine.close()  # No worker may write after the lease is given up.
