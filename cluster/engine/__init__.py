"""Where work runs. Code that takes an `Engine` works on every kind."""

from importlib.util import find_spec

from cluster.engine.base import CRASHED, Engine, Worker, WorkerLost
from cluster.errors import InputError
from cluster.progress import Progress
from cluster.store import Store

__all__ = ["CRASHED", "Engine", "Worker", "WorkerLost", "open_engine"]


def open_engine(
    workers: int | None = None,
    address: str | None = None,
    store: Store | None = None,
    progress: Progress | None = None,
) -> Engine:
    """Start local workers, or join the Ray cluster at `address`, whose nodes must reach `store`."""
    if address is not None:
        if find_spec("ray") is None:
            raise InputError(
                "--cluster needs Ray, which is not installed. Ray has builds for Python 3.11 to "
                "3.14 on Linux (x86-64 and ARM64), macOS (Apple silicon) and Windows (x86-64)."
            )
        from cluster.engine.ray_cluster import RayEngine

        return RayEngine(address, workers, store, progress or Progress())
    from cluster.engine.local import LocalEngine

    return LocalEngine(workers)
