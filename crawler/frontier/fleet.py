"""The driver's line to its Scrapy workers. One worker owns each group."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from functools import partial

from cluster.engine import Worker
from crawler import worker as remote
from crawler.messages import Job, Orders, Outcome, Report
from crawler.session import Session

_BUCKETS = 8192  # Groups are owned by bucket, so that millions of hosts need no more memory.
_STOP_SECONDS = 60


@dataclass(eq=False)
class Link:
    exchange: Callable[[Orders], Future[Report]]
    pending: Future[Report] | None = None
    orders: Orders = field(default_factory=Orders)
    jobs_out: int = 0


def link_to(worker: Worker, session: Session) -> Link:
    return Link(partial(worker.submit, remote.exchange), worker.submit(remote.start, session))


class Fleet:
    def __init__(self, links: Sequence[Link]) -> None:
        self._links = list(links)
        self._owners: dict[int, Link] = {}
        self._askers: dict[Job, list[Link]] = {}

    def __len__(self) -> int:
        return len(self._links)

    def assign(self, job: Job) -> None:
        bucket = zlib.crc32(job.group.encode()) % _BUCKETS
        if bucket not in self._owners:
            self._owners[bucket] = min(self._links, key=lambda link: link.jobs_out)
        self._owners[bucket].orders.jobs.append(job)
        self._owners[bucket].jobs_out += 1

    def seal(self) -> None:
        for link in self._links:
            link.orders.seal = True

    def exchange(self, timeout: float) -> Iterator[Report]:
        """Send the orders gathered so far, and yield the reports that have come back."""
        for link in self._links:
            if link.pending is None:
                link.pending, link.orders = link.exchange(link.orders), Orders()
        wait([link.pending for link in self._links if link.pending], timeout, FIRST_COMPLETED)
        for link in self._links:
            if link.pending and link.pending.done():
                yield self._receive(link)

    def stop(self) -> Iterator[Report]:
        """Abandon running requests, and have every finished download written.

        The first failure of any worker is raised once the others have stopped.
        """
        links, self._links = self._links, []
        errors: dict[Link, Exception] = {}
        for is_last_report in (False, True):
            for link in links:
                try:
                    if link.pending and link not in errors:
                        yield self._receive(link)
                except Exception as error:
                    errors[link] = error
                if not is_last_report:
                    link.pending = link.exchange(Orders(stop=True))
        if errors:
            raise next(iter(errors.values()))

    def _receive(self, link: Link) -> Report:
        assert link.pending
        report = link.pending.result(_STOP_SECONDS)
        link.pending = None
        link.jobs_out -= len(report.outcomes) + len(report.moved)
        for question in report.questions:
            if question not in self._askers and self._links:
                self.assign(question)
            self._askers.setdefault(question, []).append(link)
        for outcome in report.outcomes:
            if outcome.job.kind == "rules":
                self._relay(outcome)
        report.outcomes = [outcome for outcome in report.outcomes if outcome.job.kind != "rules"]
        return report

    def _relay(self, answer: Outcome) -> None:
        for asker in self._askers.pop(answer.job):
            asker.orders.answers.append(answer)
