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
from crawler.frontier.frontier import Frontier
from crawler.frontier.journal import read_pauses
from crawler.frontier.network import NetworkWatch, proxy_advice
from crawler.frontier.summary import CrawlSummary
from crawler.frontier.workers import WorkerChannel, WorkerPool, open_channel
from crawler.messages import Report
from crawler.session import Session
from processing.reasons import Reason

_MAX_RESTARTS_WITHOUT_COMMIT = 5
_WAKE_SECONDS = 0.2  # Not every system wakes a waiting thread for Ctrl-C.


class Work(ABC):
    """A source of jobs for a crawl, such as a list of names or a list of URLs."""

    stage = "downloading"
    has_only_images = False  # It needs no searches and no pages.

    @abstractmethod
    def begin(self, frontier: Frontier, summary: CrawlSummary) -> None:
        """Start afresh from what the frontier knows. Called again after a lost worker."""

    @abstractmethod
    def feed(self) -> bool:
        """Give the frontier a little more, and tell whether more can be given right away."""

    @abstractmethod
    def counts(self) -> tuple[int, int]:
        """The number of items that are done, and the number in all."""

    def finish(self) -> None:  # noqa: B027
        """Add to the summary what can be said only when all is done."""


class _NodesJoined(Exception):
    pass


def crawl_on(engine: Engine, session: Session, work: Work, progress: Progress) -> CrawlSummary:
    """Crawl on an engine's workers. Losing or gaining one restarts from the last commit."""
    restarts, session = 0, replace(session, has_only_images=work.has_only_images)
    while True:
        workers = engine.wait_for_workers()
        commits = len(session.store.list("rows"))
        try:
            return crawl_with(
                lambda session: [open_channel(worker, session) for worker in workers],  # noqa: B023
                session,
                work,
                progress,
                has_grown=lambda: len(engine.workers()) > len(workers),  # noqa: B023
            )
        except _NodesJoined:
            progress.note("More workers have joined. Sharing out the hosts again.")
        except WorkerLost as error:
            restarts = restarts + 1 if len(session.store.list("rows")) == commits else 1
            if restarts > _MAX_RESTARTS_WITHOUT_COMMIT:
                raise ImgleanError(f"Crawl workers keep dying. {error}") from error
            progress.note("A worker was lost. Resuming from the last commit.")
            session = replace(session, losses=session.losses + 1)


def crawl_with(
    connect: Callable[[Session], list[WorkerChannel]],
    session: Session,
    work: Work,
    progress: Progress,
    has_grown: Callable[[], bool] = lambda: False,
) -> CrawlSummary:
    """Crawl on the workers that `connect` gives.

    It runs in a thread, where Ctrl-C cannot come between an outcome and its row.
    """
    is_cancelled = Event()

    def stop_if_cancelled() -> None:
        if is_cancelled.is_set():
            raise CancelledError

    def crawl() -> CrawlSummary:
        pool = WorkerPool(connect(replace(session, pauses=read_pauses(session.store))))
        frontier = Frontier(session, len(pool))
        with closing(frontier.db):
            return _Crawl(pool, frontier, work, progress).run(has_grown, stop_if_cancelled)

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
    """One pass of the main loop, on one set of workers."""

    def __init__(
        self, pool: WorkerPool, frontier: Frontier, work: Work, progress: Progress
    ) -> None:
        self._pool, self._frontier, self._work, self._progress = pool, frontier, work, progress
        self._store = frontier.session.store
        self._has_warned = is_later_round = frontier.session.began is not None
        last = CrawlSummary.read(self._store)
        self._summary = last if is_later_round else CrawlSummary(last.limits, wanted=last.wanted)
        self._unknown_licences = self._summary.unknown_licences
        self._network = NetworkWatch(
            progress, frontier.session.settings, is_rerun=bool(frontier.journal.rows.keys)
        )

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
        frontier, pool = self._frontier, self._pool
        self._save_summary(is_complete=False)
        sealed = time.monotonic()
        while True:
            checkpoint()
            for job in frontier.due_jobs():
                pool.assign(job)
            has_more = self._work.feed()
            if not has_more and not frontier.queues.unfinished:
                return
            for report in pool.exchange(0 if has_more else 1):
                self._absorb(report)
            frontier.journal.flush_if_due()
            self._network.warn_if_offline()
            if time.monotonic() - sealed > frontier.session.settings.commit_seconds:
                if has_grown():
                    raise _NodesJoined
                pool.seal()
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
        self._network.observe(report)
        frontier.journal.add_pauses(report.pauses)
        self._summary.deferred |= report.deferred

    def _finish(self, is_complete: bool) -> None:
        try:
            for report in self._pool.stop():
                self._absorb(report)
        finally:
            self._frontier.journal.flush()
        if is_complete:
            self._work.finish()
        self._save_summary(is_complete)
        if is_complete:
            done, _ = self._work.counts()
            self._progress.update(self._work.stage, done, done)
            self._warn_if_one_error_dominates()

    def _save_summary(self, is_complete: bool) -> None:
        done, total = self._work.counts()
        self._summary.unfinished = 0 if is_complete else max(total - done, 1)
        counted = self._frontier.db.count_unknown_licences()
        self._summary.unknown_licences = max(counted, self._unknown_licences)
        self._summary.offline = self._network.diagnosis
        self._summary.write(self._store)

    def _warn_if_one_error_dominates(self) -> None:
        reasons = self._frontier.reasons
        reason, count = reasons.most_common(1)[0] if reasons else (None, 0)
        if reason and count >= 10 and 2 * count > reasons.total() and not self._has_warned:
            self._has_warned = True
            self._progress.note(
                f"{count / reasons.total():.0%} of downloads fail as {reason}. "
                f"{Reason(reason).meaning}{proxy_advice(reason, self._frontier.session.settings)}"
            )
