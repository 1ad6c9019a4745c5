"""The crawl's main loop: move jobs to their workers, and outcomes into the journal."""

import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import replace
from threading import Event

from cluster.engine import Engine, WorkerLost
from cluster.errors import ImgleanError
from cluster.progress import Progress
from crawler.frontier.fleet import Fleet, Link, link_to
from crawler.frontier.frontier import Frontier
from crawler.frontier.journal import read_pauses
from crawler.frontier.summary import CrawlSummary
from crawler.messages import Report
from crawler.session import Session
from processing.reasons import Reason

_FRUITLESS_RESTARTS = 5
_WAKE_SECONDS = 0.2  # Not every system wakes a waiting thread for Ctrl-C.


class Work(ABC):
    """What a crawl is after: names or a list."""

    stage = "downloading"

    @abstractmethod
    def begin(self, frontier: Frontier, summary: CrawlSummary) -> None:
        """Start afresh from what the frontier knows. Called again after a lost worker."""

    @abstractmethod
    def feed(self) -> bool:
        """Give the frontier a little more, and tell whether more can be given right away."""

    @abstractmethod
    def counts(self) -> tuple[int, int]:
        """Done, and in all."""


class _NodesJoined(Exception):
    pass


def crawl_on(engine: Engine, session: Session, work: Work, progress: Progress) -> CrawlSummary:
    """Losing or gaining a worker restarts the crawl from the run, as a rerun would."""
    fruitless = 0
    while True:
        workers = engine.wait_for_workers()
        commits = len(session.store.list("rows"))
        try:
            return crawl_with(
                lambda session: [link_to(worker, session) for worker in workers],  # noqa: B023
                session,
                work,
                progress,
                has_grown=lambda: len(engine.workers()) > len(workers),  # noqa: B023
            )
        except _NodesJoined:
            progress.note("More workers have joined. Sharing out the hosts again.")
        except WorkerLost as error:
            fruitless = fruitless + 1 if len(session.store.list("rows")) == commits else 1
            if fruitless > _FRUITLESS_RESTARTS:
                raise ImgleanError(f"Crawl workers keep dying. {error}") from error
            progress.note("A worker was lost. Resuming from the last commit.")
            session = replace(session, losses=session.losses + 1)


def crawl_with(
    connect: Callable[[Session], list[Link]],
    session: Session,
    work: Work,
    progress: Progress,
    has_grown: Callable[[], bool] = lambda: False,
) -> CrawlSummary:
    """Crawls in a thread, where Ctrl-C cannot strike between an outcome and its row."""
    is_cancelled = Event()

    def stop_if_cancelled() -> None:
        if is_cancelled.is_set():
            raise CancelledError

    def crawl() -> CrawlSummary:
        fleet = Fleet(connect(replace(session, pauses=read_pauses(session.store))))
        frontier = Frontier(session, len(fleet))
        with closing(frontier.scratch):
            return _Crawl(fleet, frontier, work, progress).run(has_grown, stop_if_cancelled)

    try:
        with ThreadPoolExecutor(1) as thread:
            try:
                crawling = thread.submit(crawl)
                while not wait([crawling], _WAKE_SECONDS).done:
                    pass
            finally:
                is_cancelled.set()
        return crawling.result()
    except sqlite3.OperationalError as error:
        raise ImgleanError(
            f"The crawl's index in the temporary folder failed: {error}. Free some space or "
            "point SQLITE_TMPDIR elsewhere, then run the same command to resume."
        ) from error


class _Crawl:
    def __init__(self, fleet: Fleet, frontier: Frontier, work: Work, progress: Progress) -> None:
        self._fleet, self._frontier, self._work, self._progress = fleet, frontier, work, progress
        self._store = frontier.session.store
        self._summary = CrawlSummary(CrawlSummary.read(self._store).limits)
        self._has_warned = False

    def run(self, has_grown: Callable[[], bool], checkpoint: Callable[[], None]) -> CrawlSummary:
        try:
            self._frontier.load(checkpoint)
            self._work.begin(self._frontier, self._summary)
            self._loop(has_grown, checkpoint)
        except BaseException:
            with suppress(Exception):  # Save what can be saved, and report the first error.
                self._finish(is_complete=False)
            raise
        self._finish(is_complete=True)
        return self._summary

    def _loop(self, has_grown: Callable[[], bool], checkpoint: Callable[[], None]) -> None:
        frontier, fleet = self._frontier, self._fleet
        self._save_summary(is_complete=False)
        sealed = time.monotonic()
        while True:
            checkpoint()
            for job in frontier.due_jobs():
                fleet.assign(job)
            has_more = self._work.feed()
            if not has_more and not frontier.windows.unfinished:
                return
            for report in fleet.exchange(0 if has_more else 1):
                self._absorb(report)
            frontier.journal.flush_if_due()
            if time.monotonic() - sealed > frontier.session.settings.commit_seconds:
                if has_grown():
                    raise _NodesJoined
                fleet.seal()
                sealed = time.monotonic()
                self._save_summary(is_complete=False)
                self._warn_if_one_error_dominates()
            self._progress.update(self._work.stage, *self._work.counts())

    def _absorb(self, report: Report) -> None:
        frontier = self._frontier
        for outcome in report.outcomes:
            frontier.finished(outcome)
        for left_group, job in report.moved:
            frontier.moved(left_group, job)
        for shard in report.sealed:
            frontier.journal.shard_written(shard)
        frontier.journal.add_pauses(report.pauses)
        self._summary.deferred |= report.deferred

    def _finish(self, is_complete: bool) -> None:
        try:
            for report in self._fleet.stop():
                self._absorb(report)
        finally:
            self._frontier.journal.flush()
        self._save_summary(is_complete)
        if is_complete:
            done, _ = self._work.counts()
            self._progress.update(self._work.stage, done, done)
            self._warn_if_one_error_dominates()

    def _save_summary(self, is_complete: bool) -> None:
        done, total = self._work.counts()
        self._summary.unfinished = 0 if is_complete else max(total - done, 1)
        self._summary.write(self._store)

    def _warn_if_one_error_dominates(self) -> None:
        reasons = self._frontier.reasons
        reason, count = reasons.most_common(1)[0] if reasons else (None, 0)
        if reason and count >= 10 and 2 * count > reasons.total() and not self._has_warned:
            self._has_warned = True
            self._progress.note(
                f"{count / reasons.total():.0%} of downloads fail as {reason}. "
                f"{Reason(reason).meaning}"
            )
