"""One writer at a time for a run."""

import os
import re
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson
import psutil

from cluster.errors import DamageError, ImgleanError, StoreError
from cluster.store import Store
from cluster.store.base import Fence

EXPIRY_SECONDS = 30
_RENEWAL_SECONDS = 5
_KEY = re.compile(r"lease/\d{8}\.json")


@contextmanager
def hold_lease(store: Store) -> Iterator[None]:
    """Become the run's one writer, and fence `store` so that it stops if the lease is lost.

    A dead writer's lease is taken over at once on its machine, and on expiry elsewhere.
    """
    store.check_conditional_writes()
    token = uuid.uuid4().hex
    holder = {
        "host": socket.gethostname(),
        "process_table": _process_table(),
        "pid": os.getpid(),
        "started": _started(os.getpid()),
        "token": token,
    }

    def record() -> bytes:
        return orjson.dumps({**holder, "renewed": time.time()})

    def renew() -> None:
        while not released.wait(_RENEWAL_SECONDS):
            with suppress(ImgleanError):  # The writer's own next write will report the failure.
                store.write(key, record())

    # Rivals compete to create the same next number, so exactly one of them wins.
    while True:
        dead = dead_leases(store)
        key = f"lease/{int(Path(dead[-1]).stem) + 1 if dead else 1:08}.json"
        if store.create(key, record()):
            break
    released = threading.Event()
    renewer = threading.Thread(target=renew, daemon=True)
    with store.fenced(Fence(key, token)):
        renewer.start()
        try:
            dead = dead_leases(store, own=key)
            store.discard_unfinished()  # First, so that no paused renewal brings a lease back.
            store.delete(dead)
            try:
                yield
            except Exception:
                # A successor's changes can make a stale writer fail in any way. Name the cause.
                with suppress(StoreError):
                    store.check_fence()
                raise
            store.check_fence()
        finally:
            released.set()
            renewer.join()
            with suppress(ImgleanError):
                store.delete([key])


def dead_leases(store: Store, own: str | None = None) -> list[str]:
    """List the leases of other writers, and raise if one of them is alive.

    A damaged lease counts as dead. That is safe, since it also fences off its holder.
    """
    keys = [key for key in store.list("lease") if key != own and _KEY.fullmatch(key)]
    for key in keys:
        with suppress(DamageError, KeyError, TypeError, ValueError):
            _refuse_if_alive(store, store.read_json(key))
    return keys


def _refuse_if_alive(store: Store, holder: dict[str, Any]) -> None:
    message = f"{store.location} is being written by process {holder['pid']} on {holder['host']}."
    if (holder["host"], holder["process_table"]) == (socket.gethostname(), _process_table()):
        started = _started(holder["pid"])
        if started is not None and abs(started - holder["started"]) < 1:
            raise ImgleanError(message)
    elif (left := holder["renewed"] + EXPIRY_SECONDS - time.time()) > 0:
        raise ImgleanError(f"{message} If it has died, try again in {left + 1:.0f} s.")


def _process_table() -> str:
    """Name this PID namespace. Containers may share a host name without sharing process ids."""
    link = Path("/proc/self/ns/pid")
    return str(link.readlink()) if link.is_symlink() else ""


def _started(pid: int) -> float | None:
    """Return the seconds from boot to a live process's start, which tell a reused id apart."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        return process.create_time() - psutil.boot_time()
    except psutil.NoSuchProcess:
        return None
