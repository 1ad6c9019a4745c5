"""Take pictures again from the files and URLs that they first came from."""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from tempfile import TemporaryDirectory

from cluster.engine import Engine
from cluster.progress import Progress
from cluster.run.rows import Row, row_log
from cluster.run.shards import read_image
from cluster.store import Store, open_store
from crawler.config import CrawlSettings
from imglean.inputs.containers import PictureReader
from processing.reasons import Reason, Refusal

Reader = Callable[[Row], bytes]  # Gives what a row's source holds now, or raises `Refusal`.

_PAUSES = "frontier/pauses.json"


@contextmanager
def open_sources(
    store: Store,
    rows: Collection[Row],
    settings: CrawlSettings,
    open_engine: Callable[[], Engine],
    progress: Progress,
) -> Iterator[Reader]:
    """Download the URLs of `rows` into a temporary run, and give a reader of files and URLs."""
    urls = sorted({row["source"] for row in rows if row["provider"] != "file"})
    with TemporaryDirectory(prefix="imglean-repair-") as folder, closing(PictureReader()) as files:
        downloads = open_store(folder)
        if urls:
            with open_engine() as engine:
                _download(store, downloads, urls, settings, engine, progress)
        outcomes = {
            row["source"]: row for table in row_log(downloads).tables() for row in table.to_pylist()
        }

        def read(row: Row) -> bytes:
            if row["provider"] == "file":
                return files.read_source(row["source"])
            outcome = outcomes.get(row["source"], {"reason": Reason.DEFERRED, "detail": None})
            if outcome["reason"]:
                raise Refusal(Reason(outcome["reason"]), outcome["detail"] or "")
            return read_image(downloads, outcome)

        yield read


def _download(
    store: Store,
    downloads: Store,
    urls: list[str],
    settings: CrawlSettings,
    engine: Engine,
    progress: Progress,
) -> None:
    """Crawl as `fetch` does, within the run's pauses and quotas, and without resizing."""
    from crawler.frontier.driver import crawl_on
    from crawler.harvest import open_session
    from crawler.lists import ListWork, store_list

    session = open_session(downloads, settings.model_copy(update={"resize": None}), searches=False)
    work = ListWork(store_list(downloads, ({"source": url} for url in urls)))
    with suppress(KeyError):
        downloads.write(_PAUSES, store.read(_PAUSES))
    try:
        crawl_on(engine, session, work, progress)
    finally:
        with suppress(KeyError):
            store.write(_PAUSES, downloads.read(_PAUSES))
