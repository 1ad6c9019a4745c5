"""Workers as actors on a Ray cluster that is already running. This never starts Ray."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import nullcontext, suppress
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from cluster.engine.base import WORKER_ENVIRONMENT, Engine, T, Worker, WorkerLost
from cluster.engine.node_check import find_fault, installation, marker_in
from cluster.errors import ImgleanError, InputError
from cluster.progress import Progress
from cluster.store import Store

_POLL_SECONDS = 2  # Between checks of the cluster's size.
_STARTUP_SECONDS = 30  # For the first workers, whose cores another job may hold.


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
        try:
            self._wait_for_checks()
        except BaseException:
            self.close()
            raise

    def workers(self) -> list[Worker]:
        for worker in [worker for worker in self._checks if worker.is_lost]:
            worker.close()
            del self._checks[worker]
            self._polled = 0
        if time.monotonic() - self._polled > _POLL_SECONDS:
            self._polled = time.monotonic()
            wanted = self._count or max(int(ray.cluster_resources().get("CPU", 0)), 1)
            for _ in range(wanted - len(self._checks)):
                self._add_worker()
        # A faulty node's actors stay, idle, or Ray would place their successors there again.
        for fault in self._found_faults() - self._faults:
            self._faults.add(fault)
            self._progress.note(f"{fault} It is left out.")
        return [
            worker
            for worker, check in self._checks.items()
            if check.done() and not worker.is_lost and not check.result()
        ]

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

    def _add_worker(self) -> None:
        worker = RayWorker(self._actor_class.remote())
        check = self._checks[worker] = Future()

        def run_check() -> None:
            try:
                check.set_result(self._fault_of(worker))
            except WorkerLost:
                check.set_result(None)
            except Exception as error:
                check.set_exception(error)

        threading.Thread(target=run_check, daemon=True).start()

    def _fault_of(self, worker: RayWorker) -> str | None:
        node = worker.node()
        with marker_in(self._store) if self._store else nullcontext("") as marker:
            try:
                fault = worker.submit(find_fault, installation(), self._store, marker).result()
            except (ImportError, AttributeError, RayError) as error:
                cause = str(error).strip().rpartition("\n")[2]
                fault = f"cannot load imglean {installation()}: {cause}"
        return fault and f"Node {node} {fault}"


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
