"""Measure finished shards while a crawl goes on, since a crawl mostly waits on rate limits.

This only gets ahead of `process`, which finds the parts and skips them. Whatever is unfinished or
has failed here is left to it, so the results are the same.
"""

import os
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

from cluster.engine import Worker
from cluster.engine.local import LocalEngine
from cluster.progress import Progress
from cluster.run.manifest import log_numbers
from cluster.store import Store
from cluster.store.tables import read_table
from imglean.pipeline.by_shard import run_image_stages
from imglean.pipeline.runner import image_stages_for
from imglean.report.name_page import NAME_PAGES
from imglean.settings import Settings
from imglean.stages import NAME_STAGES

_POLL_SECONDS = 5.0
_NICENESS = 10


@contextmanager
def measuring_ahead(
    store: Store, settings: Settings, until: str, workers: int | None, progress: Progress
) -> Iterator[None]:
    """Run the image stages on the shards that are committed during the block.

    The crawl's own workers must keep answering, so this starts local ones of lower priority, once
    there is a shard for them. They end with the block.
    """
    is_over, seen = threading.Event(), set(log_numbers(store, "rows"))
    engine, quiet = _SpareEngine(workers, is_over), _NotesOnly(progress, is_over)

    def measure() -> None:
        models = None
        with suppress(Exception):  # `process` meets the same error, and reports it.
            while not is_over.wait(_POLL_SECONDS):
                keys = log_numbers(store, "rows").keys() - seen
                seen.update(keys)
                shards: Counter[str] = Counter()
                for key in keys:
                    shards.update(
                        read_table(store, key, ["shard"])["shard"].drop_null().to_pylist()
                    )
                if shards:
                    models = models or settings.processing_models(quiet)
                    stages = image_stages_for(NAME_STAGES, NAME_PAGES, until, models)
                    timeout = settings.image_timeout
                    run_image_stages(engine, store, models, stages, shards, timeout, quiet)

    with ThreadPoolExecutor(1) as thread, closing(engine):
        thread.submit(measure)
        yield


class _SpareEngine(LocalEngine):
    """Its workers give way to other processes. Another thread may close it, for good."""

    def __init__(self, workers: int | None, is_over: threading.Event) -> None:
        super().__init__(workers)
        self._is_over, self._lock = is_over, threading.Lock()

    def workers(self) -> list[Worker]:
        with self._lock:
            if self._is_over.is_set():
                raise CancelledError
            earlier = list(self._workers)
            workers = super().workers()
            for worker in workers:
                if worker not in earlier and hasattr(os, "nice"):  # Windows has none.
                    worker.submit(os.nice, _NICENESS)
            return workers

    def close(self) -> None:
        with self._lock:
            self._is_over.set()
            super().close()


class _NotesOnly(Progress):
    """The progress line is the crawl's. An update is the moment to give up a model's download."""

    def __init__(self, progress: Progress, is_over: threading.Event) -> None:
        self._progress, self._is_over = progress, is_over

    def update(self, stage: str, done: int, total: int) -> None:
        if self._is_over.is_set():
            raise CancelledError

    def note(self, message: str) -> None:
        self._progress.note(message)
