"""What is known and what is wanted. Nothing is fetched twice, for any name or on any rerun."""

from collections import Counter
from collections.abc import Callable, Iterator

from cluster.run.rows import OUTCOME, Row, with_outcome
from crawler.frontier.database import FrontierDb
from crawler.frontier.journal import Journal, log_lengths
from crawler.frontier.queues import GroupQueues
from crawler.licences import parse_licence, permits
from crawler.messages import CAPPED, TRANSIENT, Job, Outcome, Result, failure
from crawler.politeness.budgets import group_of
from crawler.providers.base import Search
from crawler.session import Session
from crawler.urls import web_url
from processing.reasons import Reason, Refusal


class Frontier:
    """Queues the jobs that no stored answer covers, and journals each outcome."""

    def __init__(self, session: Session, workers: int) -> None:
        self.session = session
        self.journal = Journal(session.store)
        self.db = FrontierDb()
        # About a second's worth: queued searches can still be overtaken by other names' first ones.
        searches = {
            provider.group: int(max(2, min(64, (provider.budget.per_minute or 60) / 60)))
            for provider in session.providers.values()
        }
        self.queues = GroupQueues(self.db, workers, searches)
        self.on_answer: Callable[[str, Result], None] = lambda key, result: None
        self.on_row: Callable[[Row], None] = lambda row: None
        self.reasons: Counter[str | None] = Counter()  # Of this run's downloads.
        self._waiting_rows: dict[str, list[Row]] = {}  # By URL in a window.
        self._asked: set[str] = set()
        self._caps = session.settings.caps

    def load(self, checkpoint: Callable[[], None]) -> None:
        """Index what earlier runs stored, less the failures that are worth another try.

        That is long in a large run, and `checkpoint` may raise to cut it short.
        """
        began = self.session.began or log_lengths(self.session.store)
        self.db.remember(
            (key, result)
            for number, key, reason, result in self.journal.stored_answers()
            if not _is_worth_retrying(reason, is_recent=number >= began.answers)
        )
        state_columns = ["name", "source", "order", "reason"]
        tables = self.journal.rows.tables([*state_columns[:3], "provider", *OUTCOME.names])
        for number, table in enumerate(tables):
            checkpoint()
            columns = table.to_pydict()
            self.db.record_row_states(zip(*(columns[name] for name in state_columns), strict=True))
            outcomes = zip(*(columns[name] for name in OUTCOME.names), strict=True)
            self.db.remember(
                (source, outcome)
                for source, provider, values in zip(
                    columns["source"], columns["provider"], outcomes, strict=True
                )
                if provider != "file"
                and self._is_final(
                    outcome := dict(zip(OUTCOME.names, values, strict=True)), number >= began.rows
                )
            )

    def download(self, row: Row, priority: int, referer: str | None = None) -> None:
        """Queue a row's image. `on_row` gets the finished row, perhaps within this call."""
        if self.journal.removals.covers(row):
            self.settle(row, failure(Refusal(Reason.REMOVED)) | {"stamp": self._caps})
            return
        if (result := self.db.result(row["source"])) is not None:
            self.settle(row, result)
            return
        try:
            job = Job("image", row["source"], group_of(web_url(row["source"])), referer=referer)
        except Refusal as refusal:
            self.reasons[refusal.reason] += 1
            self.settle(row, failure(refusal) | {"stamp": self._caps})
        else:
            self.queues.push(job, priority, [row])

    def licence_refusal(self, row: Row) -> Result | None:
        """The failure for a row that the licence filter refuses. Unknown licences are counted."""
        name, url, wanted = (
            row.get("licence"),
            row.get("licence_url"),
            self.session.settings.licence,
        )
        if permits(name, wanted, url):
            return None
        if parse_licence(name, url):
            return failure(Refusal(Reason.LICENCE, name or ""))
        self.db.record_unknown_licence(row.get("name"), row["source"])
        return failure(Refusal(Reason.LICENCE, f"unknown: {name}" if name else "unknown"))

    def settle(self, row: Row, result: Result) -> None:
        """Journal a row with its outcome."""
        row = with_outcome(row, result)
        self.journal.add_row(row)
        self.on_row(row)

    def search(self, search: Search, priority: int) -> tuple[str, Result | None]:
        """The search's key and its answer. If there is none yet, `on_answer` gets it later."""
        group = self.session.providers[search.provider].group
        return self._ask(Job("search", search.key, group), search.key, priority)

    def page(self, url: str, priority: int) -> tuple[str, Result | None]:
        """As `search`, for a web page or a sitemap."""
        try:
            if self.journal.removals.covers({"source": url}):
                raise Refusal(Reason.REMOVED)
            return self._ask(Job("page", url, group_of(web_url(url))), page_key(url), priority)
        except Refusal as refusal:
            return page_key(url), failure(refusal)

    def due_jobs(self) -> Iterator[Job]:
        """The jobs to send to workers now. A URL that is known or under way is not sent again."""
        for job, rows in self.queues.take():
            if job.kind != "image":
                yield job
            elif job.key in self._waiting_rows:
                self._waiting_rows[job.key] += rows
                self.queues.release(job.group)
            elif (result := self.db.result(job.key)) is not None:
                self.queues.release(job.group)
                for row in rows:
                    self.settle(row, result)
            else:
                self._waiting_rows[job.key] = rows
                yield job

    def finished(self, outcome: Outcome) -> None:
        job, result = outcome
        self.queues.release(job.group)
        if job.kind == "image":
            result["stamp"] = self._caps
            self.reasons[result.get("reason")] += 1
            if "shard" in result:
                self.journal.shard_opened(result["shard"])
            self.db.remember([(job.key, result)])
            for row in self._waiting_rows.pop(job.key):
                self.settle(row, result)
            return
        key = page_key(job.key) if job.kind == "page" else job.key
        self._asked.discard(key)
        self.db.remember([(key, result)])
        if job.kind == "page" or "reason" not in result:  # A rerun repeats any failed search.
            self.journal.add_answer(key, result)
        self.on_answer(key, result)

    def moved(self, left_group: str, job: Job) -> None:
        """Queue a job again under the group that a redirect has led it to."""
        self.queues.release(left_group)
        self.queues.push(job, 0, self._waiting_rows.pop(job.key) if job.kind == "image" else [])

    def _ask(self, job: Job, key: str, priority: int) -> tuple[str, Result | None]:
        if key in self._asked:
            return key, None
        if (result := self.db.result(key)) is None:
            self._asked.add(key)
            self.queues.push(job, priority, [])
        return key, result

    def _is_final(self, outcome: Result, is_recent: bool) -> bool:
        # Without a stamp it was no download, but a refusal that the plan makes anew each time.
        if outcome["stamp"] is None or _is_worth_retrying(outcome["reason"], is_recent):
            return False
        if outcome["id"] and outcome["offset"] is None:  # `compact` has given up its bytes.
            return False
        return outcome["reason"] not in CAPPED or outcome["stamp"] == self._caps


def _is_worth_retrying(reason: str | None, is_recent: bool) -> bool:
    """A failure of an earlier round of this very command is recent. A deferral was no attempt."""
    return reason == Reason.DEFERRED or (reason in TRANSIENT and not is_recent)


def page_key(url: str) -> str:
    return f"page {url}"
