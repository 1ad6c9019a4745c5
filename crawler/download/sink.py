"""Image bodies into shards. Writing and long decoding happen off the event loop."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from cluster.engine import WorkerLost
from cluster.engine.watchdog import exit_if_stuck
from cluster.run.removals import Removals
from cluster.run.shards import WEB_SHARDS, Shard
from cluster.store import Store
from crawler.config import CrawlSettings
from crawler.download.outbox import Outbox
from crawler.messages import Job, Outcome
from processing.images.intake import Arrival, admit, admit_resized, is_jpeg_within
from processing.reasons import Reason, Refusal

_MAX_WAITING_BYTES = 96 << 20
_DECODING_SECONDS = 60
_SMALL_BYTES, _SMALL_PIXELS = 500_000, 1_000_000  # Such a JPEG takes a few milliseconds.


class ImageSink:
    """Checks downloaded images, packs them into shards, and writes each shard when it is full."""

    def __init__(
        self,
        store: Store,
        settings: CrawlSettings,
        outbox: Outbox,
        has_room: asyncio.Event,
        isolate: bool,
    ) -> None:
        """With `isolate`, images are opened in a process of their own, which may crash."""
        self._store, self._outbox, self._has_room = store, outbox, has_room
        self._admit: Callable[[bytes], Arrival] = partial(admit, max_pixels=settings.max_pixels)
        if settings.resize:
            self._admit = partial(
                admit_resized,
                max_pixels=settings.max_pixels,
                max_side=settings.resize,
                quality=settings.jpeg_quality,
            )
        self._removals = Removals.read(store)
        self._decodes = bool(settings.resize)
        # More than one thread, since a single busy host leaves the other workers' cores free.
        threads = 1 if isolate else min(4, os.cpu_count() or 1)
        self._threads = ThreadPoolExecutor(threads)
        self._subprocess = None
        if isolate:
            from cluster.engine.local import LocalEngine

            self._subprocess = LocalEngine(1)
        self._shard = Shard(WEB_SHARDS)
        self._writes: set[asyncio.Task[None]] = set()
        self._waiting_bytes = 0

    async def add(self, job: Job, body: bytes) -> None:
        """Store the body and report its outcome. Raises `Refusal` if it is no usable image."""
        try:
            image = await self._admitted(body)
        except MemoryError:
            raise Refusal(Reason.OUT_OF_MEMORY) from None
        if self._removals.covers({"id": image.id, "final_url": job.url}):
            raise Refusal(Reason.REMOVED)
        self._outbox.finished(Outcome(job, self._shard.add(image) | {"final_url": job.url}))
        if self._shard.is_full:
            self.seal()

    def seal(self) -> None:
        """Start writing the open shard, and open a new one."""
        if self._shard.size:
            shard, self._shard = self._shard, Shard(WEB_SHARDS)
            self._count(shard.size)
            task = asyncio.create_task(self._write(shard))
            self._writes.add(task)
            task.add_done_callback(self._writes.discard)

    async def flush(self) -> None:
        self.seal()
        await asyncio.gather(*self._writes)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._subprocess:
            self._subprocess.close()

    async def _admitted(self, body: bytes) -> Arrival:
        if not self._subprocess:
            if not self._decodes:
                return self._admit(body)
            # Handing it to a thread would take a sixth as long as decoding it does.
            if len(body) <= _SMALL_BYTES and is_jpeg_within(body, _SMALL_PIXELS):
                return self._admit_with_watchdog(body)
        admit = self._admit_in_subprocess if self._subprocess else self._admit_with_watchdog
        self._count(len(body))
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, admit, body)
        finally:
            self._count(-len(body))

    def _admit_with_watchdog(self, body: bytes) -> Arrival:
        """Decode in this process. A thread cannot be stopped, so a hang ends the whole worker."""
        with exit_if_stuck(_DECODING_SECONDS):
            return self._admit(body)

    def _admit_in_subprocess(self, body: bytes) -> Arrival:
        assert self._subprocess
        try:
            return self._subprocess.workers()[0].submit(self._admit, body).result(_DECODING_SECONDS)
        except (WorkerLost, TimeoutError):
            self._subprocess.close()
            raise Refusal(Reason.CRASHED) from None

    async def _write(self, shard: Shard) -> None:
        try:
            await asyncio.to_thread(shard.write, self._store)
            self._outbox.sealed(shard.key)
        except Exception as error:
            self._outbox.crashed(error)
        self._count(-shard.size)

    def _count(self, change: int) -> None:
        self._waiting_bytes += change
        if self._waiting_bytes > _MAX_WAITING_BYTES:
            self._has_room.clear()
        else:
            self._has_room.set()
