"""What the driver and its Scrapy workers tell each other. No image bytes travel here."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from processing.reasons import Reason, Refusal

Kind = Literal["image", "page", "search", "rules"]
Result = dict[str, Any]  # Holds "reason" and "detail" if the job failed.


class Job(NamedTuple):
    """One thing to fetch, and how far its redirects and retries have got."""

    kind: Kind
    key: str  # The URL as given, or a search's description.
    group: str  # The budget that the next request is charged to.
    url: str | None = None  # Where redirects have led so far.
    redirects: int = 0
    seconds: float = 0.0  # Spent on the wire so far.
    attempts: int = 0
    referer: str | None = None  # The page that shows the image.


class Outcome(NamedTuple):
    job: Job
    result: Result


class LogLengths(NamedTuple):
    """The numbers of files that a run's logs had at some moment."""

    rows: int
    answers: int


@dataclass
class Pause:
    """The part of a group's budget that outlives a crawl."""

    until: float = 0.0
    requests_by_hour: dict[str, int] = field(default_factory=dict)


@dataclass
class Instructions:
    """One batch from the driver to a worker."""

    jobs: list[Job] = field(default_factory=list)
    # Rule files that this worker asked for because a redirect led to another worker's group.
    answers: list[Outcome] = field(default_factory=list)
    seal: bool = False  # Write the open shard now.
    stop: bool = False


@dataclass
class Report:
    """One batch from a worker to the driver."""

    outcomes: list[Outcome] = field(default_factory=list)
    # Jobs that a redirect led into another group, with the group that they leave.
    moved: list[tuple[str, Job]] = field(default_factory=list)
    questions: list[Job] = field(default_factory=list)
    sealed: list[str] = field(default_factory=list)
    pauses: dict[str, Pause] = field(default_factory=dict)
    # Groups that this run gives up on, with the time from which a rerun may try them.
    deferred: dict[str, float] = field(default_factory=dict)
    is_online: bool = False  # The worker has had its first reply.
    # For each kind of job, why a request reached no server.
    unreachable: dict[Kind, str] = field(default_factory=dict)


def failure(refusal: Refusal) -> Result:
    """The result of a job that failed."""
    detail = refusal.detail[:300].encode(errors="replace").decode()  # A server may send any bytes.
    return {"reason": refusal.reason.value, "detail": detail or None}


# A rerun tries these again. A private address counts, since trying it sends nothing.
TRANSIENT = frozenset(
    {
        Reason.PRIVATE_ADDRESS,
        Reason.ROBOTS_UNREACHABLE,
        Reason.DNS,
        Reason.CONNECTION,
        Reason.TLS,
        Reason.TIMEOUT,
        Reason.SERVER_ERROR,
        Reason.THROTTLED,
        Reason.DEFERRED,
        Reason.CRASHED,
        Reason.OUT_OF_MEMORY,
        Reason.REJECTED,  # By a user's middleware or pipeline, which may have changed.
    }
)
# A rerun tries these again if the caps have changed.
CAPPED = frozenset({Reason.TOO_LARGE, Reason.TOO_MANY_PIXELS, Reason.TOO_MANY_REDIRECTS})
