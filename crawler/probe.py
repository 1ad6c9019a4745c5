"""Try one source with a real search and a real download, and keep nothing."""

from tempfile import TemporaryDirectory

from cluster.engine import Engine
from cluster.errors import ImgleanError
from cluster.progress import Progress
from cluster.run.rows import Row, row_log
from cluster.store import open_store
from crawler.config import CrawlSettings
from crawler.frontier.driver import crawl_on
from crawler.frontier.network import proxy_advice
from crawler.frontier.summary import CrawlSummary
from crawler.harvest import Harvest, open_session
from crawler.keywords.names import Name
from crawler.providers import CAPTIONS
from processing.reasons import Reason

_MAX_FAILURES = 6  # A few dead links say nothing about the source.
_MAX_WAIT_SECONDS = 15


def probe_source(engine: Engine, settings: CrawlSettings, source: str) -> str:
    """A sentence on the image that the source gave. Raises `ImgleanError` if it gave none."""
    if source == CAPTIONS:
        return "A caption list needs no service. A harvest reads it from --captions."
    small = {"sources": (source,), "limit": 1, "retries": 0, "max_wait": _MAX_WAIT_SECONDS}
    settings = settings.model_copy(update=small)
    with TemporaryDirectory() as folder:
        session = open_session(store := open_store(folder), settings, searches=True)
        query = session.providers[source].sample_query
        work = Harvest([Name(query, keywords=(query,))], (), settings, Progress(), _MAX_FAILURES)
        summary = crawl_on(engine, session, work, Progress())
        rows = [row for table in row_log(store).tables() for row in table.to_pylist()]
    for row in rows:
        if row["id"]:
            size = f"{row['width']} x {row['height']}"
            return f"A search for {query!r} worked, and gave a picture of {size} pixels."
    raise ImgleanError(_diagnosis(query, summary, rows, settings))


def _diagnosis(query: str, summary: CrawlSummary, rows: list[Row], settings: CrawlSettings) -> str:
    if summary.offline:
        return summary.offline
    if rows:
        reason, detail = Reason(rows[-1]["reason"]), rows[-1]["detail"]
        return (
            f"The search worked, but no picture could be downloaded: {reason}"
            f"{f' ({detail})' if detail else ''}. {reason.meaning}{proxy_advice(reason, settings)}"
        )
    for why in summary.provider_failures.values():
        reason = Reason(why.split()[0])
        return f"The search failed: {why}. {reason.meaning}{proxy_advice(reason, settings)}"
    return " ".join([f"A search for {query!r} found no picture.", *summary.remarks()])
