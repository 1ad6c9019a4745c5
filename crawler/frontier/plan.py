"""Fill one name's limit by rank across its lanes.

Slots are admitted in one fixed order, and a slot that waits for an answer keeps its place. So the
name ends with the first `limit` downloadable images of that order, whichever host answers first.
"""

import heapq
from collections.abc import Callable, Sequence

from cluster.run.rows import Row
from crawler.frontier.frontier import Frontier
from crawler.frontier.lanes import Filling, Lane, Waiting
from crawler.licences import permits
from crawler.messages import Result, failure
from processing.reasons import Reason, Refusal

# A slot is one integer, which sorts by position, then lane, rank and index.
_LANE_SHIFT, _RANK_SHIFT, _POSITION_SHIFT = 26, 10, 34
_MAX_RANK = (1 << (_LANE_SHIFT - _RANK_SHIFT)) - 1
MAX_LANES = 1 << (_POSITION_SHIFT - _LANE_SHIFT)


class Plan:
    def __init__(
        self,
        frontier: Frontier,
        about: Row,
        lanes: Sequence[Lane],
        limit: int,
        subscribe: Callable[[str, "Plan"], None],
    ) -> None:
        """`about` has the name, and whatever else goes into each of its rows.

        `subscribe` asks for `answered` to be called when the answer with a key has come.
        """
        self.name: str = about["name"]
        self.limit, self._about = limit, about
        self._frontier, self._lanes, self._subscribe = frontier, lanes, subscribe
        self._earlier = frontier.scratch.claims(self.name)
        self._orders = {url: it.order or 0 for url, it in self._earlier.items() if not it.reason}
        self.stored = self._held = len(self._orders)
        self._next = [self._slot(lane, 1, 0) for lane in range(len(lanes))]
        heapq.heapify(self._next)
        self._waiting: dict[str, list[int]] = {}
        self._downloading: set[str] = set()
        # Bounds the search when every download fails, as when a provider's image host is down.
        self._failures_left = 3 * limit + 100
        self._is_advancing = False

    @property
    def is_done(self) -> bool:
        return not (self._waiting or self._downloading or self._can_admit())

    def advance(self) -> None:
        if self._is_advancing:  # A download that is already known finishes within this call.
            return
        self._is_advancing = True
        while self._can_admit():
            slot = heapq.heappop(self._next)
            self._held += 1
            lane, rank, index = _parts(slot)
            filling = self._fill(slot)
            if index == 0 and filling.has_next_rank and rank < _MAX_RANK:
                heapq.heappush(self._next, self._slot(lane, rank + 1, 0))
            if filling.has_next_index and index < self._lanes[lane].last_index:
                heapq.heappush(self._next, self._slot(lane, rank, index + 1))
        self._is_advancing = False

    def answered(self, key: str) -> None:
        for slot in self._waiting.pop(key):
            self._fill(slot)
        self.advance()

    def row_finished(self, row: Row) -> None:
        reason = row.get("reason")
        self._frontier.scratch.record_claims([(self.name, row["source"], row["order"], reason)])
        if row["source"] in self._downloading and "stamp" in row:
            self._downloading.remove(row["source"])
            if reason:
                self._held -= 1
                self._failures_left -= 1
            else:
                self.stored += 1
            self.advance()

    def _can_admit(self) -> bool:
        return bool(self._next) and self._held < self.limit and self._failures_left > 0

    def _fill(self, slot: int) -> Filling:
        lane, rank, index = _parts(slot)
        try:
            filling = self._lanes[lane].fill(rank, index, slot)
        except Waiting as waiting:
            if waiting.key not in self._waiting:
                self._subscribe(waiting.key, self)
            self._waiting.setdefault(waiting.key, []).append(slot)
            return Filling(has_next_index=True)
        if filling.row is None:
            self._held -= 1
        else:
            self._take(filling.row | self._about | {"order": slot}, filling.refusal)
        return filling

    def _take(self, row: Row, refusal: Result | None) -> None:
        frontier, url, order = self._frontier, row["source"], row["order"]
        if not refusal and not permits(row.get("licence"), frontier.session.settings.licence):
            refusal = failure(Refusal(Reason.LICENCE, row.get("licence") or "unknown"))
        earlier = self._earlier.get(url)
        if refusal:
            self._held -= 1
            self._failures_left -= 1
            if earlier is None or earlier.reason not in (None, refusal["reason"]):
                frontier.settle(row, refusal)
        elif url in self._orders:
            self._held -= 1
            if order < self._orders[url]:  # The same image, under a better rank.
                self._orders[url] = order
                frontier.download(row, order)
        elif earlier and (frontier.scratch.result(url) or {}).get("reason"):
            self._held -= 1  # Its failure is recorded, and final.
            self._orders[url] = earlier.order or 0
        else:
            self._orders[url] = order
            self._downloading.add(url)
            frontier.download(row, order)

    def _slot(self, lane: int, rank: int, index: int) -> int:
        position = self._lanes[lane].position(rank, index)
        return position << _POSITION_SHIFT | lane << _LANE_SHIFT | rank << _RANK_SHIFT | index


def _parts(slot: int) -> tuple[int, int, int]:
    lane = slot >> _LANE_SHIFT & (MAX_LANES - 1)
    return lane, slot >> _RANK_SHIFT & _MAX_RANK, slot & ((1 << _RANK_SHIFT) - 1)
