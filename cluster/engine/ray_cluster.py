"""Workers as actors on a Ray cluster that is already running. This never starts Ray."""

import logging
import math
import os
import socket
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from cluster.engine.base import WORKER_ENVIRONMENT, Backlog, Engine, T, Worker, WorkerLost
from cluster.engine.node_check import find_fault, installation, marker_in
from cluster.errors import ImgleanError, InputError
from cluster.progress import Progress
from cluster.store import Store

_POLL_SECONDS = 2  # Between checks of the cluster's size.
_STARTUP_SECONDS = 30  # For the first workers, whose cores another job may hold.
_BACKLOG_SECONDS = 120  # Of work for each worker. With less, a new node would come too late.
_IDLE_SECONDS = 30  # Before a worker that has nothing left to do gives up its core.
_MIN_GROWTH = 8  # Workers that may be asked for at once. A larger cluster may double.


def _actor_class() -> Any:
    # Defined in a function, it travels by value, and so can name even a node without imglean.
    class ImgleanWorker:
        def node(self) -> str:
            context = ray.get_runtime_context()
            address = ray.util.get_node_ip_address()
            return f"{socket.gethostname()} ({address}, id {context.get_node_id()[:8]})"

        def call(self, function: Callable[..., Any], *arguments: object) -> Any:
            return function(*arguments)

    options = {"num_cpus": 1, "scheduling_strategy": "SPREAD"}
    return ray.remote(**options, runtime_env={"env_vars": WORKER_ENVIRONMENT})(ImgleanWorker)


class RayWorker(Worker):
    def __init__(self, actor: Any) -> None:
        self._actor = actor
        self.is_lost = False

    def node(self) -> str:
        return str(self._relayed(self._actor.node.remote()).result())

    def submit(self, function: Callable[..., T], *arguments: object) -> Future[T]:
        return self._relayed(self._actor.call.remote(function, *arguments))

    def close(self) -> None:
        with suppress(Exception):  # The cluster may be gone.
            ray.kill(self._actor)

    def _relayed(self, reference: Any) -> Future[Any]:
        result: Future[Any] = Future()

        def relay(call: Future[Any]) -> None:
            error = call.exception()
            if error is None:
                result.set_result(call.result())
            elif isinstance(error, RayTaskError) and isinstance(error.cause, Exception):
                error.cause.__cause__ = RuntimeError(f"On the worker:\n{error}")
                result.set_exception(error.cause)
            else:
                self.is_lost = True
                result.set_exception(WorkerLost(str(error).partition("\n")[0]))

        reference.future().add_done_callback(relay)
        return result


class RayEngine(Engine):
    def __init__(
        self,
        address: str,
        workers: int | None,
        store: Store | None,
        progress: Progress,
    ) -> None:
        """Join the cluster. With no count of workers, use every core, on later nodes too."""
        self._count, self._store, self._progress = workers, store, progress
        self._has_joined = _join(address)
        self._actor_class = _actor_class()
        self._checks: dict[RayWorker, Future[str | None]] = {}  # Each gives a fault, or None.
        self._faults: set[str] = set()
        self._polled = 0.0
        self._needed = 0  # Workers, for the backlog.
        self._idle_since: dict[Worker, float] = {}
        try:
            self._wait_for_checks()
        except BaseException:
            self.close()
            raise

    def workers(self) -> list[Worker]:
        self._idle_since.clear()  # Whoever asks has work for them.
        for worker in [worker for worker in self._checks if worker.is_lost]:
            self._release(worker)
        if time.monotonic() - self._polled > _POLL_SECONDS:
            self._polled = time.monotonic()
            self._resize()
        # A faulty node's actors stay, idle, or Ray would place their successors there again.
        for fault in self._found_faults() - self._faults:
            self._faults.add(fault)
            self._progress.note(f"{fault} It is left out.")
        return _ready(self._checks)

    @contextmanager
    def gpu_workers(self) -> Iterator[list[Worker]]:
        on_gpu = self._actor_class.options(num_cpus=0, num_gpus=1)
        free = int(ray.available_resources().get("GPU", 0))
        checks = {(worker := RayWorker(on_gpu.remote())): self._check(worker) for _ in range(free)}
        try:
            wait(checks.values(), _STARTUP_SECONDS)
            yield _ready(checks)
        finally:
            for worker in checks:
                worker.close()

    def scale_for(self, backlog: Backlog, busy: Collection[Worker]) -> None:
        """Ask for workers while there is a long backlog, and let idle ones go once there is none.

        A worker that finds no free core stays pending, which is what makes an autoscaler add a
        node. Unlike `request_resources`, that request ends with the driver.
        """
        self._needed = min(backlog.tasks + len(busy), math.ceil(backlog.seconds / _BACKLOG_SECONDS))
        if backlog.tasks:
            return
        if not self._count and not all(check.done() for check in self._checks.values()):
            self._cancel_pending(self._wanted())
        now, earlier = time.monotonic(), self._idle_since
        idle = [worker for worker in _ready(self._checks) if worker not in busy]
        self._idle_since = {worker: earlier.get(worker, now) for worker in idle}
        for worker in list(self._checks):
            if now - self._idle_since.get(worker, now) > _IDLE_SECONDS:
                self._release(worker)

    def close(self) -> None:
        while self._checks:
            self._checks.popitem()[0].close()
        if self._has_joined:
            self._has_joined = False
            ray.shutdown()

    def _wait_for_checks(self) -> None:
        self.workers()
        wait(self._checks.values(), _STARTUP_SECONDS)
        if faults := self._found_faults():
            raise ImgleanError("\n".join(sorted(faults)))
        if not self.workers():
            self._progress.note("Waiting for a free core in the Ray cluster.")

    def _found_faults(self) -> set[str]:
        return {
            fault for check in self._checks.values() if check.done() and (fault := check.result())
        }

    def _wanted(self) -> int:
        cores = int(ray.cluster_resources().get("CPU", 0))
        return self._count or max(cores, min(self._needed, cores + max(cores, _MIN_GROWTH)), 1)

    def _resize(self) -> None:
        self._cancel_pending(wanted := self._wanted())
        while len(self._checks) < wanted:
            worker = RayWorker(self._actor_class.remote())
            self._checks[worker] = self._check(worker)

    def _cancel_pending(self, wanted: int) -> None:
        """Give up the newest of the workers that have not started, until `wanted` are left."""
        for worker, check in reversed(list(self._checks.items())):
            if len(self._checks) > wanted and not check.done():
                self._release(worker)

    def _release(self, worker: RayWorker) -> None:
        worker.close()
        del self._checks[worker]
        self._polled = 0

    def _check(self, worker: RayWorker) -> Future[str | None]:
        check: Future[str | None] = Future()

        def run_check() -> None:
            try:
                check.set_result(self._fault_of(worker))
            except WorkerLost:
                check.set_result(None)
            except Exception as error:
                check.set_exception(error)

        threading.Thread(target=run_check, daemon=True).start()
        return check

    def _fault_of(self, worker: RayWorker) -> str | None:
        node = worker.node()
        with marker_in(self._store) if self._store else nullcontext("") as marker:
            try:
                fault = worker.submit(find_fault, installation(), self._store, marker).result()
            except (ImportError, AttributeError, RayError) as error:
                cause = str(error).strip().rpartition("\n")[2]
                fault = f"cannot load imglean {installation()}: {cause}"
        return fault and f"Node {node} {fault}"


def _ready(checks: dict[RayWorker, Future[str | None]]) -> list[Worker]:
    return [
        worker
        for worker, check in checks.items()
        if check.done() and not worker.is_lost and not check.result()
    ]


def _join(address: str) -> bool:
    """Connect to Ray, and tell whether that was needed. A notebook may be connected already."""
    if ray.is_initialized():
        return False
    host, _, port = address.rpartition(":")
    if address != "auto":
        if "://" in host or not host or not port.isdigit():
            raise InputError(
                f"--cluster takes the head node's HOST:PORT, or auto, not {address!r}."
            )
        try:
            socket.create_connection(
                (host.strip("[]"), int(port)), 5
            ).close()  # Ray retries for long.
        except (OSError, OverflowError) as error:
            raise ImgleanError(f"No Ray cluster answers at {address}: {error}.") from None
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError, RayError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ImgleanError(
            f"Cannot join the Ray cluster at {address}: {cause} Run imglean on one of its nodes, "
            "or through `ray job submit`."
        ) from None
    return True
