"""Share work that releases the interpreter's lock among threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

T = TypeVar("T")


def thread_map(function: Callable[[Any], T], items: Iterable[Any], workers: int | None) -> list[T]:
    with threadpool_limits(1), ThreadPoolExecutor(workers or os.cpu_count()) as threads:
        return list(threads.map(function, items))
