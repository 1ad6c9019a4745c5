"""Ask providers a few questions, as politely as a crawl does but without a run."""

import tempfile
from collections.abc import Sequence

from cluster.engine import open_engine
from cluster.errors import ImgleanError
from cluster.progress import Progress
from cluster.store import open_store
from crawler.config import CrawlSettings
from crawler.frontier.driver import Work, crawl_on
from crawler.frontier.frontier import Frontier
from crawler.frontier.summary import CrawlSummary
from crawler.harvest import open_session
from crawler.keywords.names import Name
from crawler.messages import Result
from crawler.providers.base import Hit, Search


class Lookups:
    """A context manager for single searches. It checks the contact and keys when it is made."""

    def __init__(
        self, settings: CrawlSettings, progress: Progress, names: Sequence[Name] = ()
    ) -> None:
        self._folder, self._progress = tempfile.TemporaryDirectory(), progress
        self._session = open_session(
            open_store(self._folder.name), settings, searches=True, names=names
        )
        self._engine = open_engine(1)

    def __enter__(self) -> "Lookups":
        return self

    def __exit__(self, *_: object) -> None:
        self._engine.close()
        self._folder.cleanup()

    def run(self, work: Work) -> CrawlSummary:
        return crawl_on(self._engine, self._session, work, self._progress)

    def hits(self, provider: str, query: str) -> list[Hit]:
        """The first page of results. Raises `ImgleanError` if the provider fails."""
        work = _OneSearch(self._session.providers[provider].search(query))
        crawl_on(self._engine, self._session, work, Progress())
        if "hits" not in work.answer:
            raise ImgleanError(
                f"{provider} failed: {work.answer['reason']} ({work.answer['detail']})"
            )
        return list(work.answer["hits"])

    def titles(self, query: str) -> list[str]:
        """The titles of the top hits of each image source. One that fails is only reported."""
        titles = []
        for source in self._session.settings.sources:
            if (provider := self._session.providers.get(source)) and provider.finds == "images":
                try:
                    hits = self.hits(source, query)[:20]
                    titles += [hit["title"] for hit in hits if "title" in hit]
                except ImgleanError as error:
                    self._progress.note(str(error))
        return titles


class _OneSearch(Work):
    def __init__(self, search: Search) -> None:
        self._search = search
        self.answer: Result = {}

    def begin(self, frontier: Frontier, summary: CrawlSummary) -> None:
        self._frontier = frontier

    def feed(self) -> bool:
        self.answer = self._frontier.search(self._search, 0)[1] or {}
        # An answer can come in parts, of which only the last has the hits.
        if self.answer.get("next") and not self.answer["hits"]:
            self._search = self._search._replace(cursor=self.answer["next"])
            return True
        return False

    def counts(self) -> tuple[int, int]:
        return bool(self.answer), 1
