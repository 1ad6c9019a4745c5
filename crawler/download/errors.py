"""The ways in which a request can end without a usable reply."""

from typing import TYPE_CHECKING

from crawler.messages import Job
from processing.reasons import Reason, Refusal

if TYPE_CHECKING:
    from crawler.download.client import Reply


class Moved(Exception):
    """A redirect led into a group that another worker may own."""

    def __init__(self, job: Job) -> None:
        self.job = job


class BadStatus(Refusal):
    """A reply whose status is not 200."""

    def __init__(self, reply: "Reply") -> None:
        status = reply.status
        if reply.is_throttled:
            reason = Reason.THROTTLED
        elif status >= 500 or status == 408:
            reason = Reason.SERVER_ERROR
        else:
            reason = Reason.NOT_FOUND if status in (404, 410) else Reason.HTTP_ERROR
        super().__init__(reason, f"HTTP {status}")
        self.reply = reply


class Unreachable(Refusal):
    """The request never left: the name has no address, or no route leads there."""


class FinalRefusal(Refusal):
    """A failure that this run does not retry, and that says nothing about the host's health."""
