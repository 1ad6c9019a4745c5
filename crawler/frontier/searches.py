"""The stream of one provider's results for one query."""

from bisect import bisect_right
from collections.abc import Callable

from cluster.run.rows import Row
from crawler.frontier.frontier import Frontier
from crawler.frontier.rounds import stream_key
from crawler.frontier.streams import (
    END,
    CandidateStream,
    SlotContent,
    Subject,
    answered,
    candidate_row,
)
from crawler.messages import Result
from crawler.pages.variants import identity
from crawler.providers.base import Hit, Search

_MAX_WEB_RESULTS = 200
_MAX_EMPTY_ANSWERS = 10  # In a row. Some providers take several calls for one page.
_CREDITS_AT_ONCE = 50


class SearchStream(CandidateStream):
    """Image results with their pages' other pictures, or the pictures of web results."""

    def __init__(
        self,
        frontier: Frontier,
        subject: Subject,
        search: Search,
        stride: int = 1,
        is_on_topic: Callable[[Hit], bool] = lambda hit: True,
    ) -> None:
        """A stream with a `stride` of n gets one slot for every n of a stream with 1.

        Web results that `is_on_topic` refuses are not read, and a whole page of them is the end.
        """
        super().__init__(frontier, subject, stream_key(search.provider, search.query))
        self._provider = provider = frontier.session.providers[search.provider]
        self._stride = stride
        self._is_on_topic = is_on_topic if provider.gives_openings else lambda hit: True
        has_neighbours = provider.has_own_pages and "neighbour" in self._settings.modes
        per_page = self._settings.images_per_page
        self.last_index = per_page - 1 if provider.finds == "pages" else per_page * has_neighbours
        # Hits stay on disk. These are the answers' keys, and the number of hits before each.
        self._keys: list[str] = []
        self._starts = [0]
        self._next = search
        self._has_ended = False
        self._empty_answers = 0
        self._seen: set[int] = set()

    def position(self, rank: int, index: int) -> int:
        if self._provider.finds == "pages":
            return self._stride * (4 * (rank - 1) + index + 1)
        # A result's neighbours are less often right than it is.
        return self._stride * (4 * rank * index or rank)

    def fill(self, rank: int, index: int, priority: int) -> SlotContent:
        finds_pages = self._provider.finds == "pages"
        hit = None if finds_pages and rank > _MAX_WEB_RESULTS else self._hit(rank, priority)
        if hit is None:
            return END
        origin = {"provider": self._provider.name, "query": self._next.query, "rank": rank}
        if finds_pages and self._is_on_topic(hit):
            return self._from_web_result(hit["page_url"], index, origin, priority)
        if finds_pages or "source" not in hit:
            return SlotContent()
        return self._from_image_result(hit, index, origin, priority)

    def _from_image_result(self, hit: Hit, index: int, origin: Row, priority: int) -> SlotContent:
        """Index 0 is the result itself, and the later ones are the other pictures of its page."""
        page: Result = {}
        sensitive = self._if_sensitive(hit)
        has_page = hit.get("page_url", hit["source"]) != hit["source"]
        if self._provider.has_own_pages and has_page and not sensitive:
            page = self._page(hit["page_url"], priority)
        own = identity(hit["source"]) if page.get("pictures") else None
        pictures = page.get("pictures", [])
        others = [picture for picture in pictures if own not in picture["identities"]]
        if index:
            origin |= {"mode": "neighbour", "page_url": hit.get("page_url")}
            return self._page_slot(page, others, index - 1, origin)
        context: Hit = next((picture for picture in pictures if own in picture["identities"]), {})
        if "licence" in hit or "licence_url" in hit:
            context = context | {"licence": None}  # The provider's licence stands whole.
        title = {"page_title": page.get("title")}
        row = candidate_row(title, context, hit, origin, {"mode": "image"})
        return SlotContent(
            row if "image" in self._settings.modes else None,
            sensitive or page.get("opt_out"),
            page.get("referer"),
            has_next_index=bool(others),
        )

    def _from_web_result(self, url: str, index: int, origin: Row, priority: int) -> SlotContent:
        page = self._page(url, priority)
        pictures = page.get("pictures", [])
        candidates = self._candidates(pictures)[: self._settings.images_per_page]
        credit: Hit = {}
        if self._provider.credits and index < len(candidates) and "file" in candidates[index]:
            start = index - index % _CREDITS_AT_ONCE
            batch = candidates[start : start + _CREDITS_AT_ONCE]
            titles = "|".join(f"File:{picture['file']}" for picture in batch if "file" in picture)
            search = self._frontier.session.providers[self._provider.credits].search(titles)
            files = answered(*self._frontier.search(search, priority)).get("hits", [])
            credit = next((file for file in files if file["file"] == candidates[index]["file"]), {})
            credit = {key: credit[key] for key in credit.keys() - {"page_title", "caption"}}
        origin |= {"mode": "page", "page_url": url}
        return self._page_slot(page, pictures, index, origin, credit)

    def _hit(self, rank: int, priority: int) -> Hit | None:
        while rank > self._starts[-1] and not self._has_ended:
            key, answer = self._frontier.search(self._next, priority)
            self._extend(key, answered(key, answer))
        if rank > self._starts[-1]:
            return None
        page = bisect_right(self._starts, rank - 1) - 1
        return self._hits(self._keys[page])[rank - 1 - self._starts[page]]

    def _extend(self, key: str, answer: Result) -> None:
        hits = answer.get("hits", [])
        self._empty_answers = 0 if hits else self._empty_answers + 1
        if self._keys:  # Most streams never turn a page, and need not remember the first.
            self._seen.update(map(_fingerprint, self._hits(self._keys[-1])))
        is_repeat = self._seen.issuperset(map(_fingerprint, hits))
        if hits and (is_repeat or not any(map(self._is_on_topic, hits))):
            self._has_ended = True
            return
        self._keys.append(key)
        self._starts.append(self._starts[-1] + len(hits))
        self._next = self._next._replace(cursor=answer.get("next"))
        self._has_ended = self._next.cursor is None or self._empty_answers > _MAX_EMPTY_ANSWERS

    def _hits(self, key: str) -> list[Hit]:
        return (self._frontier.db.result(key) or {}).get("hits", [])  # type: ignore[no-any-return]


def _fingerprint(hit: Hit) -> int:
    return hash(hit.get("source") or hit.get("page_url"))
