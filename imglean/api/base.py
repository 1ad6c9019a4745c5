"""What all methods of `Run` share: the store, the settings, the engine and the lease."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from cluster.engine import Engine, open_engine
from cluster.progress import Progress
from cluster.run.manifest import read_settings, writing
from cluster.store import open_store
from imglean.paths import Location
from imglean.settings import Settings, resolve
from imglean.stages.models import fetch_networks, has_neural_extra
from processing.networks.names import NETWORKS

if TYPE_CHECKING:
    from imglean.dataset.status import Status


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
            return settings.model_copy(
                update={"models": "neural" if has_neural_extra() else "classic"}
            )
        return settings

    def _engine(
        self, to_process: Settings | None = None, networks: Iterable[str] = NETWORKS
    ) -> Engine:
        is_neural = to_process and to_process.models == "neural"
        prepare = partial(fetch_networks, list(networks)) if is_neural else None
        return open_engine(self._workers, self._cluster, self._store, self._progress, prepare)

    @contextmanager
    def _writing(self, settings: Settings, engine: Engine) -> Iterator[None]:
        with writing(self._store, settings.model_dump(mode="json")):
            try:
                yield
            finally:
                engine.close()  # No worker may write after the lease is given up.
