"""The contract of an engine, and the scheduling that all engines share."""

import gc
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from operator import length_hint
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


def preload(modules: Sequence[str]) -> None:
    """Import modules in a worker, ahead of the work that needs them."""
    gc.disable()  # Modules are no garbage, and looking through them is slow.
    try:
        for module in modules:
            import_module(module)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


class WorkerLost(Exception):
    """The process or its node died. The task may be innocent."""


class Worker(ABC):
    """One process that runs calls in turn and keeps its module state between them."""

    @abstractmethod
    def submit(self, function: Callable[..., T], *arguments: object) -> Future[T]:
        """Start a call. The future raises the function's own exception, or `WorkerLost`."""


@dataclass(frozen=True)
class Backlog:
    """The tasks that no worker has started, and the time that one worker would need for them."""

    tasks: int
    seconds: float


@dataclass(frozen=True)
class _Attempt:
    future: Future[Any]
    index: int
    task: Any
    number: int
    started: float


class Engine(ABC):
    @abstractmethod
    def workers(self) -> list[Worker]:
        """Return the live workers. Lost ones are replaced, and new nodes show up here."""

    @abstractmethod
    def close(self) -> None:
        """End the workers, whatever they are doing."""

    def gpu_workers(self) -> AbstractContextManager[list[Worker]]:
        """Hold a worker on each free GPU of a cluster. Other workers can submit calls to them."""
        return nullcontext([])

    def scale_for(self, backlog: Backlog, busy: Collection[Worker]) -> None:  # noqa: B027
        """Hear how much work is waiting. An engine that can grow or shrink does so."""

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
        expected = length_hint(tasks)
        fresh = ((index, task, 1) for index, task in enumerate(tasks))
        waiting: deque[tuple[int, Any, int]] = deque()
        running: dict[Worker, _Attempt] = {}
        results: dict[int, T] = {}
        spent = 0.0  # By the attempts that have ended.

        def has_work() -> bool:
            if not waiting and (task := next(fresh, None)):
                waiting.append(task)
            return bool(waiting)

        def backlog() -> Backlog:
            begun = len(results) + len(running)
            count = max(expected - begun, has_work())
            so_far = spent + sum(time.monotonic() - one.started for one in running.values())
            return Backlog(count, count * so_far / max(begun, 1))

        while has_work() or running:
            for worker in self.workers() if waiting else ():
                if worker not in running and has_work():
                    index, task, number = waiting.popleft()
                    future = worker.submit(function, task)
                    running[worker] = _Attempt(future, index, task, number, time.monotonic())
            self.scale_for(backlog(), running)
            if not running:
                time.sleep(0.2)
            wait([attempt.future for attempt in running.values()], 1, FIRST_COMPLETED)
            for worker in [worker for worker in running if running[worker].future.done()]:
                attempt = running.pop(worker)
                spent += time.monotonic() - attempt.started
                try:
                    results[attempt.index] = attempt.future.result()
                except WorkerLost as error:
                    if attempt.number < _ATTEMPTS:
                        waiting.append((attempt.index, attempt.task, attempt.number + 1))
                        continue
                    if not allow_crashes:
                        raise ImgleanError(
                            f"A task killed its worker {_ATTEMPTS} times, "
                            f"perhaps for lack of memory. {error}"
                        ) from error
                    results[attempt.index] = CRASHED
                if on_done:
                    on_done(len(results))
        return [results[index] for index in range(len(results))]
