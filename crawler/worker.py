"""Run a crawl's jobs inside an engine's worker, in a thread that lasts between calls."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from cluster.engine import Engine
from cluster.engine.base import preload
from cluster.errors import ImgleanError
from crawler.messages import Instructions, Report

# The rest is imported where it is used, since the driver imports this module and runs no job.
if TYPE_CHECKING:
    from crawler.download.runner import JobRunner
    from crawler.session import Session

DOWNLOAD_MODULES = ("crawler.settings", "crawler.download.runner")
_CRAWL_MODULES = ("crawler.spiders.launch",)
_running: "tuple[JobRunner, asyncio.AbstractEventLoop] | None" = None


def warm_up(engine: Engine, modules: Sequence[str] = _CRAWL_MODULES) -> None:
    """Have the workers import what they need while the driver prepares."""
    for worker in engine.workers():
        worker.submit(preload, modules)


def start(session: "Session") -> Report:
    """Start a job runner in this process, and wait until it takes jobs."""
    global _running
    started: Future[tuple[JobRunner, asyncio.AbstractEventLoop]] = Future()

    def run() -> None:
        try:
            _serve(session, lambda runner: started.set_result((runner, asyncio.get_running_loop())))
        except Exception as error:
            if started.done():
                raise
            started.set_exception(ImgleanError(f"Scrapy did not start: {error!r}"))
        if not started.done():
            started.set_exception(ImgleanError("Scrapy closed the spider before it started."))

    threading.Thread(target=run, daemon=True).start()
    _running = started.result()
    return Report()


def exchange(instructions: Instructions) -> Report:
    """Pass the driver's instructions to the job runner, and return its report."""
    assert _running
    runner, loop = _running
    return asyncio.run_coroutine_threadsafe(runner.exchange(instructions), loop).result()


def _serve(session: "Session", on_open: Callable[["JobRunner"], None]) -> None:
    """Run jobs until the driver stops them, with the spider unless it would get none."""
    from crawler.download.runner import JobRunner
    from crawler.settings import ADDONS, ASYNCIO_EVENT_LOOP

    module, loop, crawl = session.settings.scrapy_settings, ASYNCIO_EVENT_LOOP, None
    if module or ADDONS or not session.has_only_images:
        from crawler.spiders.launch import crawl_for, scrapy_settings

        settings = scrapy_settings(module)
        loop, crawl = settings["ASYNCIO_EVENT_LOOP"], partial(crawl_for, settings)

    async def serve() -> None:
        runner = JobRunner(session)
        if crawl:
            await crawl(runner, on_open)
        else:
            on_open(runner)
            await runner.has_stopped.wait()

    with asyncio.Runner(loop_factory=resolve_name(loop) if loop else None) as events:
        events.run(serve())
