"""Look each name up on Wikipedia, and settle its queries."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from crawler.frontier.driver import Work
from crawler.frontier.frontier import Frontier
from crawler.frontier.streams import AnswerPending, answered
from crawler.frontier.summary import CrawlSummary
from crawler.keywords.names import Name, Queries
from crawler.keywords.vocabulary import Vocabulary
from crawler.providers.base import Hit
from crawler.providers.mediawiki import ArticlePosition, ArticleText

_MAX_PARTS = 5


class Expansion(Work):
    """Fills `queries`, in the order of the names. It asks only if Wikipedia is a source."""

    stage = "choosing keywords"

    def __init__(self, names: Sequence[Name], vocabulary: Vocabulary) -> None:
        self._names, self._vocabulary = names, vocabulary
        self.queries: list[Queries] = []

    def begin(self, frontier: Frontier, summary: CrawlSummary) -> None:
        self._frontier = frontier
        self.queries = []
        frontier.on_answer = summary.record_failure
        for name in self._names:  # The first lookups are all queued at once.
            with suppress(AnswerPending):
                self._placed(name)
                self._own_article(name)

    def feed(self) -> bool:
        if len(self.queries) == len(self._names):
            return False
        name = self._names[len(self.queries)]
        try:
            self.queries.append(
                self._vocabulary.queries(self._placed(name), self._own_article(name))
            )
        except AnswerPending:
            return False
        return True

    def counts(self) -> tuple[int, int]:
        return len(self.queries), len(self._names)

    def _placed(self, name: Name) -> Name:
        is_unplaced = name.kind == "place" and name.position is None
        hit = self._first_hit(ArticlePosition.name, name.text) if is_unplaced else None
        return replace(name, position=(hit["lat"], hit["lon"])) if hit else name

    def _own_article(self, name: Name) -> Hit | None:
        for title in self._vocabulary.article_titles(name):
            hit = self._first_hit(ArticleText.name, title)
            if hit and self._vocabulary.is_own_article(name, hit):
                return hit
        return None

    def _first_hit(self, provider: str, title: str) -> Hit | None:
        """Raises `AnswerPending` until the answer has come. It may come in several parts."""
        if (lookup := self._frontier.session.providers.get(provider)) is None:
            return None
        search = lookup.search(title)
        for _ in range(_MAX_PARTS):
            answer = answered(*self._frontier.search(search, 0))
            if answer.get("hits") or not answer.get("next"):
                break
            search = search._replace(cursor=answer["next"])
        return next(iter(answer.get("hits", [])), None)
