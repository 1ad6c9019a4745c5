"""Hand out a bounded window of each group's queue, so that no group crowds out another."""

from collections.abc import Iterator, Mapping

from cluster.run.rows import Row
from crawler.frontier.database import FrontierDb
from crawler.messages import Job

_SMALLEST, _LARGEST = 8, 512
_JOBS_FOR_EACH_WORKER = 4096


class GroupQueues:
    """A priority queue for each host group, of which only a window is with the workers."""

    def __init__(self, db: FrontierDb, workers: int, fixed: Mapping[str, int]) -> None:
        """`fixed` gives small windows to groups whose order matters, such as those with quotas."""
        self._db, self._fixed = db, fixed
        self._capacity = workers * _JOBS_FOR_EACH_WORKER
        self._out: dict[str, int] = {}  # Jobs in the window of each open group.
        self._changed: dict[str, None] = {}
        self.unfinished = 0

    def push(self, job: Job, priority: int, rows: list[Row]) -> None:
        self._db.push(job, priority, rows)
        self.unfinished += 1
        if job.group in self._out or job.group in self._fixed or self._vacancies() > 0:
            self._open(job.group)
        else:
            self._db.postpone(job.group)

    def has_no_backlog(self, group: str) -> bool:
        """Whether the group has no jobs queued behind its window."""
        return not self._db.has_jobs(group)

    def release(self, group: str) -> None:
        self._out[group] -= 1
        self._changed[group] = None
        self.unfinished -= 1

    def take(self) -> Iterator[tuple[Job, list[Row]]]:
        """The jobs that now fit their windows. Release each when it is done."""
        while True:
            for group in self._db.next_postponed(max(self._vacancies(), 0)):
                self._open(group)
            if not self._changed:
                return
            share = max(_SMALLEST, min(_LARGEST, self._capacity // len(self._out)))
            changed, self._changed = self._changed, {}
            for group in changed:
                room = self._fixed.get(group, share) - self._out.get(group, share)
                entries = self._db.pop(group, room) if room > 0 else []
                if entries:
                    self._out[group] += len(entries)
                    yield from entries
                elif self._out.get(group) == 0:
                    del self._out[group]
                    self._changed.pop(group, None)

    def _open(self, group: str) -> None:
        self._out.setdefault(group, 0)
        self._changed[group] = None

    def _vacancies(self) -> int:
        return self._capacity // _SMALLEST - len(self._out)
