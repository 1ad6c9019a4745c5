"""Where work runs. Code that takes an `Engine` works on every kind."""

from collections.abc import Callable

from cluster.engine.base import CRASHED, Engine, Worker, WorkerLost
from cluster.progress import Progress
from cluster.store import Store

__all__ = ["CRASHED", "Engine", "Worker", "WorkerLost", "open_engine"]


def open_engine(
    workers: int | None = None,
    address: str | None = None,
    store: Store | None = None,
    progress: Progress | None = None,
    prepare: Callable[[], None] | None = None,
) -> Engine:
    """Start local workers, or join the Ray cluster at `address`, whose nodes must reach `store`.

    `prepare` gets a machine what the work needs, or raises `ImgleanError`.
    """
    if address is not None:
        from cluster.engine.ray_cluster import RayEngine

        return RayEngine(address, workers, store, progress or Progress(), prepare)
    from cluster.engine.local import LocalEngine

    if prepare:
        prepare()
    return LocalEngine(workers)
