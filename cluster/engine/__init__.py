"""Where work runs. Code that takes an `Engine` works on every kind."""

from cluster.engine.base import CRASHED, Engine, Worker, WorkerLost

__all__ = ["CRASHED", "Engine", "Worker", "WorkerLost", "open_engine"]


def open_engine(workers: int | None = None) -> Engine:
    from cluster.engine.local import LocalEngine

    return LocalEngine(workers)
