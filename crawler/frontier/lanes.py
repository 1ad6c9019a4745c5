"""A lane is one stream of candidates for a name: a provider's results for a query, or a seed.

A slot in a lane is a result's rank and a picture's index within that result. What fills a slot
depends only on stored answers, never on when they came.
"""

from abc import ABC, abstractmethod
from bisect import bisect_right
from typing import Any, NamedTuple

from cluster.run.rows import CANDIDATE, Row
from crawler.frontier.frontier import Frontier
from crawler.messages import Result
from crawler.pages.pictures import MAX_PICTURES
from crawler.pages.variants import identity
from crawler.providers.base import Hit, Provider
from crawler.urls import path_features

_MAX_WEB_RESULTS = 200
_MAX_EMPTY_ANSWERS = 10  # In a row. Some providers take several calls for one page.
_CREDITS_AT_ONCE = 50
_COLUMNS = frozenset(CANDIDATE.names)


class Waiting(Exception):
    """The slot depends on the answer with this key."""

    def __init__(self, key: str) -> None:
        self.key = key


class Filling(NamedTuple):
    row: Row | None = None
    refusal: Result | None = None  # The page's owner opted out.
    has_next_rank: bool = True
    has_next_index: bool = False


_END = Filling(has_next_rank=False)


class Lane(ABC):
    def __init__(self, frontier: Frontier) -> None:
        self._frontier = frontier
        self._settings = frontier.session.settings
        self.last_index = MAX_PICTURES - 1

    @abstractmethod
    def position(self, rank: int, index: int) -> int:
        """Where the slot stands among all of a name's lanes. It grows with rank and index."""

    @abstractmethod
    def fill(self, rank: int, index: int, priority: int) -> Filling:
        """Raises `Waiting`, after asking the frontier for what is missing."""

    def _page(self, url: str, priority: int) -> Result:
        return _needed(*self._frontier.page(url, priority))


class SearchLane(Lane):
    def __init__(self, frontier: Frontier, provider: Provider, query: str) -> None:
        super().__init__(frontier)
        self._provider, self._query = provider, query
        has_neighbours = provider.has_own_pages and "neighbour" in self._settings.modes
        per_page = self._settings.images_per_page
        self.last_index = per_page - 1 if provider.finds == "pages" else per_page * has_neighbours
        # Hits stay on disk. These are the answers' keys, and the number of hits before each.
        self._keys: list[str] = []
        self._starts = [0]
        self._next = provider.search(query)
        self._has_ended = False
        self._empty_answers = 0
        self._seen: set[int] = set()

    def position(self, rank: int, index: int) -> int:
        if self._provider.finds == "pages":
            return 4 * (rank - 1) + index + 1
        return 4 * rank * index or rank  # A result's neighbours are less often right than it is.

    def fill(self, rank: int, index: int, priority: int) -> Filling:
        finds_pages = self._provider.finds == "pages"
        hit = None if finds_pages and rank > _MAX_WEB_RESULTS else self._hit(rank, priority)
        if hit is None:
            return _END
        origin = {"provider": self._provider.name, "query": self._query, "rank": rank}
        if finds_pages:
            return self._from_page(hit["page_url"], index, origin, priority)
        if "source" not in hit:
            return Filling()

        page: Result = {}
        if self._provider.has_own_pages and hit.get("page_url", hit["source"]) != hit["source"]:
            page = self._page(hit["page_url"], priority)
        own = identity(hit["source"]) if page.get("pictures") else None
        pictures = page.get("pictures", [])
        others = [picture for picture in pictures if own not in picture["identities"]]
        others = others[: self._settings.images_per_page]
        if index:
            origin |= {"mode": "neighbour", "page_url": hit.get("page_url")}
            return _filling(page, others, index - 1, origin)
        context: Hit = next((picture for picture in pictures if own in picture["identities"]), {})
        row = _row({"page_title": page.get("title")}, context, hit, origin, {"mode": "image"})
        is_wanted = "image" in self._settings.modes
        return Filling(row if is_wanted else None, page.get("opt_out"), True, bool(others))

    def _from_page(self, url: str, index: int, origin: Row, priority: int) -> Filling:
        page = self._page(url, priority)
        pictures = page.get("pictures", [])[: self._settings.images_per_page]
        credit: Hit = {}
        if self._provider.credits and index < len(pictures) and "file" in pictures[index]:
            start = index - index % _CREDITS_AT_ONCE
            batch = pictures[start : start + _CREDITS_AT_ONCE]
            titles = "|".join(f"File:{picture['file']}" for picture in batch if "file" in picture)
            search = self._frontier.session.providers[self._provider.credits].search(titles)
            files = _needed(*self._frontier.search(search, priority)).get("hits", [])
            credit = next((file for file in files if file["file"] == pictures[index]["file"]), {})
            credit = {key: credit[key] for key in credit.keys() - {"page_title", "caption"}}
        return _filling(page, pictures, index, credit | origin | {"mode": "page", "page_url": url})

    def _hit(self, rank: int, priority: int) -> Hit | None:
        while rank > self._starts[-1] and not self._has_ended:
            key, answer = self._frontier.search(self._next, priority)
            self._extend(key, _needed(key, answer))
        if rank > self._starts[-1]:
            return None
        page = bisect_right(self._starts, rank - 1) - 1
        return self._hits(self._keys[page])[rank - 1 - self._starts[page]]

    def _extend(self, key: str, answer: Result) -> None:
        hits = answer.get("hits", [])
        self._empty_answers = 0 if hits else self._empty_answers + 1
        if self._keys:  # Most lanes never turn a page, and need not remember the first.
            self._seen.update(map(_fingerprint, self._hits(self._keys[-1])))
        if hits and self._seen.issuperset(map(_fingerprint, hits)):
            self._has_ended = True
            return
        self._keys.append(key)
        self._starts.append(self._starts[-1] + len(hits))
        self._next = self._provider.search(self._query, answer.get("next"))
        self._has_ended = self._next.cursor is None or self._empty_answers > _MAX_EMPTY_ANSWERS

    def _hits(self, key: str) -> list[Hit]:
        return (self._frontier.scratch.result(key) or {}).get("hits", [])  # type: ignore[no-any-return]


class SeedLane(Lane):
    """The pictures of a page, then of the pages that it links to on its host, breadth first."""

    def __init__(self, frontier: Frontier, url: str) -> None:
        super().__init__(frontier)
        self._depths = {url: 0}
        self._urls = [url]
        self._expanded = 0

    def position(self, rank: int, index: int) -> int:
        return MAX_PICTURES * (rank - 1) + index + 1

    def fill(self, rank: int, index: int, priority: int) -> Filling:
        if rank > self._settings.seed_pages:
            return _END
        while rank > len(self._urls) > self._expanded:
            url = self._urls[self._expanded]
            if self._depths[url] < self._settings.seed_depth:
                for link in self._page(url, priority).get("links", []):
                    if link not in self._depths:
                        self._depths[link] = self._depths[url] + 1
                        self._urls.append(link)
            self._expanded += 1
        if rank > len(self._urls):
            return _END
        page = self._page(self._urls[rank - 1], priority)
        origin = {
            "provider": "seed",
            "mode": "page",
            "rank": rank,
            "page_url": self._urls[rank - 1],
        }
        return _filling(page, page.get("pictures", []), index, origin)


def _needed(key: str, answer: Result | None) -> Result:
    if answer is None:
        raise Waiting(key)
    return answer


def _filling(page: Result, pictures: list[Hit], index: int, origin: Row) -> Filling:
    if index >= len(pictures):
        return Filling()
    row = _row({"page_title": page["title"] or None}, pictures[index], origin)
    return Filling(row, page["opt_out"], True, index + 1 < len(pictures))


def _row(*layers: dict[str, Any]) -> Row:
    row = {key: value for layer in layers for key, value in layer.items() if key in _COLUMNS}
    return row | path_features(row["source"])


def _fingerprint(hit: Hit) -> int:
    return hash(hit.get("source") or hit.get("page_url"))
