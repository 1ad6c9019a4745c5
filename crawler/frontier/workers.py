"""The driver's connection to its Scrapy workers. One worker owns each group."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from functools import partial

from cluster.engine import Worker
from crawler import worker as remote
from crawler.messages import Instructions, Job, Outcome, Report
from crawler.politeness.budgets import parent_group
from crawler.session import Session

_BUCKETS = 8192  # Groups are owned by bucket, so that millions of hosts need no more memory.
_STOP_SECONDS = 60


@dataclass(eq=False)
class WorkerChannel:
    """One worker: the call in progress, and the instructions gathered for the next."""

    exchange: Callable[[Instructions], Future[Report]]
    pending: Future[Report] | None = None
    instructions: Instructions = field(default_factory=Instructions)
    jobs_out: int = 0


def open_channel(worker: Worker, session: Session) -> WorkerChannel:
    return WorkerChannel(
        partial(worker.submit, remote.exchange), worker.submit(remote.start, session)
    )


class WorkerPool:
    """Routes each job to the worker that owns its group, and collects the reports."""

    def __init__(self, channels: Sequence[WorkerChannel]) -> None:
        self._channels = list(channels)
        self._owners: dict[int, WorkerChannel] = {}
        self._askers: dict[Job, list[WorkerChannel]] = {}

    def __len__(self) -> int:
        return len(self._channels)

    def assign(self, job: Job) -> None:
        bucket = zlib.crc32(parent_group(job.group).encode()) % _BUCKETS
        if bucket not in self._owners:
            self._owners[bucket] = min(self._channels, key=lambda channel: channel.jobs_out)
        self._owners[bucket].instructions.jobs.append(job)
        self._owners[bucket].jobs_out += 1

    def seal(self) -> None:
        for channel in self._channels:
            channel.instructions.seal = True

    def exchange(self, timeout: float) -> Iterator[Report]:
        """Send the instructions gathered so far, and yield the reports that have come back."""
        for channel in self._channels:
            if channel.pending is None:
                channel.pending, channel.instructions = (
                    channel.exchange(channel.instructions),
                    Instructions(),
                )
        wait(
            [channel.pending for channel in self._channels if channel.pending],
            timeout,
            FIRST_COMPLETED,
        )
        for channel in self._channels:
            if channel.pending and channel.pending.done():
                yield self._receive(channel)

    def stop(self) -> Iterator[Report]:
        """Abandon running requests, and have every finished download written.

        The first failure of any worker is raised once the others have stopped.
        """
        channels, self._channels = self._channels, []
        errors: dict[WorkerChannel, Exception] = {}
        for is_last_report in (False, True):
            for channel in channels:
                try:
                    if channel.pending and channel not in errors:
                        yield self._receive(channel)
                except Exception as error:
                    errors[channel] = error
                if not is_last_report:
                    channel.pending = channel.exchange(Instructions(stop=True))
        if errors:
            raise next(iter(errors.values()))

    def _receive(self, channel: WorkerChannel) -> Report:
        assert channel.pending
        report = channel.pending.result(_STOP_SECONDS)
        channel.pending = None
        channel.jobs_out -= len(report.outcomes) + len(report.moved)
        for question in report.questions:
            if question not in self._askers and self._channels:
                self.assign(question)
            self._askers.setdefault(question, []).append(channel)
        for outcome in report.outcomes:
            if outcome.job.kind == "rules":
                self._relay(outcome)
        report.outcomes = [outcome for outcome in report.outcomes if outcome.job.kind != "rules"]
        return report

    def _relay(self, answer: Outcome) -> None:
        for asker in self._askers.pop(answer.job):
            asker.instructions.answers.append(answer)
