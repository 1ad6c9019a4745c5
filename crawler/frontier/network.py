"""Notice that no server can be reached, and say what to do."""

import os
import time

from cluster.progress import Progress
from crawler.config import CrawlSettings
from crawler.messages import Report
from processing.reasons import Reason

OFFLINE = "No server could be reached"

_PATIENCE_SECONDS = 2  # One dead host may fail before any other has had the time to answer.
_PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY")
_CONNECTION_FAILURES = (Reason.DNS, Reason.CONNECTION, Reason.TIMEOUT, Reason.TLS)


class NetworkWatch:
    """Follows the workers' reports until the first reply from any server."""

    def __init__(self, progress: Progress, settings: CrawlSettings, is_rerun: bool) -> None:
        self._is_rerun = is_rerun
        self._progress, self._settings = progress, settings
        self._is_online = self._has_warned = False
        self._first_failure: tuple[float, str] | None = None  # When, and why.

    def observe(self, report: Report) -> None:
        self._is_online |= report.is_online
        for kind, why in report.unreachable.items():
            # All that a rerun has left to try may be dead hosts, which show nothing.
            if not self._first_failure and (kind == "search" or not self._is_rerun):
                self._first_failure = time.monotonic(), why

    @property
    def diagnosis(self) -> str | None:
        """What to tell the user if requests have failed to leave and none has had a reply."""
        if self._is_online or not self._first_failure:
            return None
        return (
            f"{OFFLINE} ({self._first_failure[1]}). This machine seems to be offline. Check the "
            f"connection and any address that you gave, then run the same command."
            f"{proxy_advice(Reason.CONNECTION, self._settings)}"
        )

    def warn_if_offline(self) -> None:
        if self._has_warned or not (self._first_failure and self.diagnosis):
            return
        if time.monotonic() - self._first_failure[0] > _PATIENCE_SECONDS:
            self._has_warned = True
            self._progress.note(self.diagnosis)


def proxy_advice(reason: str, settings: CrawlSettings) -> str:
    """A sentence to append, if an unused proxy variable may explain this kind of failure."""
    names = [name for upper in _PROXY_VARIABLES for name in (upper, upper.lower())]
    name = next(filter(os.environ.get, names), None)
    if settings.proxy or name is None or reason not in _CONNECTION_FAILURES:
        return ""
    return f' {name} is set, but imglean uses a proxy only when told to: add --proxy "${name}".'
