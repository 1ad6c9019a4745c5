"""The contract of an engine, and the scheduling that all engines share."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Self, TypeVar

from cluster.errors import ImgleanError

T = TypeVar("T")

CRASHED: Any = object()
"""In place of a result, where a task kept killing its worker."""

_ATTEMPTS = 3

# One thread for each worker: workers already fill the cores, and sums keep a fixed order.
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # glibc would hand each image's memory back to the system, and fault it in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "PYTHONWARNINGS": "ignore:::PIL.Image,ignore:::PIL.TiffImagePlugin",
}


class WorkerLost(Exception):
    """The process or its node died. The task may be innocent."""


class Worker(ABC):
    """One process that runs calls in turn and keeps its module state between them."""

    @abstractmethod
    def submit(self, function: Callable[..., T], *arguments: object) -> Future[T]:
        """Start a call. The future raises the function's own exception, or `WorkerLost`."""


class Engine(ABC):
    @abstractmethod
    def workers(self) -> list[Worker]:
        """Return the live workers. Lost ones are replaced, and new nodes show up here."""

    @abstractmethod
    def close(self) -> None:
        """End the workers, whatever they are doing."""

    def wait_for_workers(self) -> list[Worker]:
        while not (workers := self.workers()):
            time.sleep(0.2)
        return workers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def map(
        self,
        function: Callable[[Any], T],
        tasks: Iterable[Any],
        *,
        on_done: Callable[[int], None] | None = None,
        allow_crashes: bool = False,
    ) -> list[T]:
        """Run `function` on each task, one at a time on each worker, and return results in order.

        A task whose worker is lost runs again, so tasks must be safe to repeat. An exception in
        `function` is raised here, with the worker's traceback as its cause.
        """
        fresh = ((index, task, 1) for index, task in enumerate(tasks))
        waiting: deque[tuple[int, Any, int]] = deque()
        running: dict[Worker, tuple[Future[T], int, Any, int]] = {}
        results: dict[int, T] = {}

        def has_work() -> bool:
            if not waiting and (task := next(fresh, None)):
                waiting.append(task)
            return bool(waiting)

        while has_work() or running:
            for worker in self.workers() if waiting else ():
                if worker not in running and has_work():
                    index, task, attempt = waiting.popleft()
                    running[worker] = worker.submit(function, task), index, task, attempt
            if not running:
                time.sleep(0.2)
            wait([future for future, *_ in running.values()], 1, FIRST_COMPLETED)
            for worker in [worker for worker, (future, *_) in running.items() if future.done()]:
                future, index, task, attempt = running.pop(worker)
                try:
                    results[index] = future.result()
                except WorkerLost as error:
                    if attempt < _ATTEMPTS:
                        waiting.append((index, task, attempt + 1))
                        continue
                    if not allow_crashes:
                        raise ImgleanError(
                            f"A task killed its worker {_ATTEMPTS} times, "
                            f"perhaps for lack of memory. {error}"
                        ) from error
                    results[index] = CRASHED
                if on_done:
                    on_done(len(results))
        return [results[index] for index in range(len(results))]
