"""Workers as processes on this machine. loky starts them without needing a main guard."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress

import loky
import psutil

from cluster.engine.base import WORKER_ENVIRONMENT, Engine, T, Worker, WorkerLost, preload

# loky replaces a worker that has grown by 300 MB, which would lose the state that it holds.
_ENVIRONMENT = {**WORKER_ENVIRONMENT, "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}


class LocalWorker(Worker):
    def __init__(self) -> None:
        self.is_lost = False
        self._process = loky.ProcessPoolExecutor(
            1, initializer=_serve, initargs=(os.getpid(),), env=_ENVIRONMENT
        )

    def submit(self, function: Callable[..., T], *arguments: object) -> Future[T]:
        result: Future[T] = Future()
        result.set_running_or_notify_cancel()

        def fail(error: BaseException) -> None:
            if isinstance(error, loky.BrokenProcessPool):
                self.is_lost = True
                error = WorkerLost("A worker process died.")
            result.set_exception(error)

        def relay(call: Future[T]) -> None:
            if error := call.exception():
                fail(error)
            else:
                result.set_result(call.result())

        try:
            self._process.submit(function, *arguments).add_done_callback(relay)
        except loky.BrokenProcessPool as error:
            fail(error)
        return result

    def close(self) -> None:
        self._process.shutdown(kill_workers=True)


_started_early: list[LocalWorker] = []


def start_early(count: int | None, modules: Sequence[str]) -> None:
    """Start the next engine's workers, so that they import `modules` while the driver starts."""
    for _ in range(count or loky.cpu_count()):
        _started_early.append(LocalWorker())
        _started_early[-1].submit(preload, modules)


class LocalEngine(Engine):
    def __init__(self, workers: int | None = None) -> None:
        self._count = workers or loky.cpu_count()
        self._workers = _started_early[: self._count]
        del _started_early[: self._count]

    def workers(self) -> list[Worker]:
        self._workers = [worker for worker in self._workers if not worker.is_lost]
        self._workers += [LocalWorker() for _ in range(self._count - len(self._workers))]
        return list(self._workers)

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def watch() -> None:
        # On Windows an orphan keeps its parent's id, so the parent itself is watched.
        with suppress(psutil.Error):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
