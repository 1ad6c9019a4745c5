"""Write many small objects without waiting for each, which would cost more than making it."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from cluster.store.base import Bytes, Store

Write = Callable[[str, Bytes], None]

_AT_ONCE = 8


@contextmanager
def write_behind(store: Store) -> Iterator[Write]:
    """Give a `write` that returns early. All is stored, or an error raised, when the block ends."""
    pending: deque[Future[None]] = deque()
    with ThreadPoolExecutor(_AT_ONCE) as threads:

        def write(key: str, data: Bytes) -> None:
            if len(pending) == _AT_ONCE:
                pending.popleft().result()
            pending.append(threads.submit(store.write, key, data))

        yield write
    for future in pending:
        future.result()
