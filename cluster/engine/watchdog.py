"""Turn a hang into a lost worker, which the engine knows how to handle."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_deadlines: dict[int, float] = {}


@contextmanager
def exit_if_stuck(seconds: float) -> Iterator[None]:
    """End this whole process if the block takes too long. For workers only."""
    _start_watching()
    thread = threading.get_ident()
    _deadlines[thread] = time.monotonic() + seconds
    try:
        yield
    finally:
        del _deadlines[thread]


@cache
def _start_watching() -> None:
    def watch() -> None:
        while min(_deadlines.copy().values(), default=float("inf")) > time.monotonic():
            time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
