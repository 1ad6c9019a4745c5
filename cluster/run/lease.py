"""One writer at a time for a run."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson
import psutil

from cluster.errors import ImgleanError, StoreError
from cluster.store import Store

EXPIRY_SECONDS = 30
_RENEWAL_SECONDS = 5


@contextmanager
def hold_lease(store: Store) -> Iterator[None]:
    """A dead writer's lease is taken over at once on its machine, and on expiry elsewhere."""
    holder = {
        "host": socket.gethostname(),
        "process_table": _process_table(),
        "pid": os.getpid(),
        "started": _started(os.getpid()),
    }

    def record() -> bytes:
        return orjson.dumps({**holder, "renewed": time.time()})

    def renew() -> None:
        while not released.wait(_RENEWAL_SECONDS):
            with suppress(StoreError):  # The writer's own writes will report a failing store.
                store.write(key, record())

    # Rivals compete to create the same next number, so exactly one of them wins.
    while True:
        dead = _dead_leases(store)
        key = f"lease/{int(Path(dead[-1]).stem) + 1 if dead else 1:08}.json"
        if store.create(key, record()):
            break
    released = threading.Event()
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        store.delete(_dead_leases(store, own=key))
        yield
    finally:
        released.set()
        renewer.join()
        with suppress(StoreError):
            store.delete([key])


def _dead_leases(store: Store, own: str | None = None) -> list[str]:
    """Raises if another writer lives."""
    keys = [key for key in store.list("lease") if key != own]
    for key in keys:
        if holder := store.read_json(key):
            _refuse_if_alive(store, holder)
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
    """Containers may share a host name without sharing process ids."""
    link = Path("/proc/self/ns/pid")
    return str(link.readlink()) if link.is_symlink() else ""


def _started(pid: int) -> float | None:
    """Seconds from boot to the start of a live process, which tells a reused id apart."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        return process.create_time() - psutil.boot_time()
    except psutil.NoSuchProcess:
        return None
