"""The stream of a name's shortlist from a caption list."""

from collections.abc import Callable

import orjson

from crawler.frontier.frontier import Frontier
from crawler.frontier.rounds import stream_key
from crawler.frontier.streams import END, CandidateStream, SlotContent, Subject, candidate_row
from crawler.providers import CAPTIONS
from crawler.providers.base import Hit

Shortlists = Callable[[str], list[Hit]]  # Gives a name's candidates, the best first.

_PAGE_HITS = 20


class CaptionStream(CandidateStream):
    """It asks nothing of the network. Like a search's hits, the shortlist waits on disk."""

    def __init__(
        self, frontier: Frontier, subject: Subject, name: str, shortlists: Shortlists
    ) -> None:
        super().__init__(frontier, subject, stream_key(CAPTIONS))
        self._name, self.last_index = name, 0
        if frontier.db.result(self._page_key(0)) is None:
            hits = shortlists(name)
            frontier.db.remember(
                (self._page_key(start // _PAGE_HITS), {"hits": hits[start : start + _PAGE_HITS]})
                for start in range(0, len(hits) + 1, _PAGE_HITS)
            )

    def position(self, rank: int, index: int) -> int:
        return rank

    def fill(self, rank: int, index: int, priority: int) -> SlotContent:
        page, place = divmod(rank - 1, _PAGE_HITS)
        hits = (self._frontier.db.result(self._page_key(page)) or {}).get("hits", [])
        if place >= len(hits):
            return END
        origin = {"provider": CAPTIONS, "mode": "image", "rank": rank}
        return SlotContent(candidate_row(hits[place], origin))

    def _page_key(self, page: int) -> str:
        return orjson.dumps([CAPTIONS, self._name, page]).decode()
