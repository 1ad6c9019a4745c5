"""Fill one name's limit by rank across its streams.

Slots are admitted in one fixed order, and a slot that waits for an answer keeps its place. So the
name ends with the first `limit` downloadable images of that order, whichever host answers first.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cluster.run.rows import Row
from crawler.frontier.frontier import Frontier
from crawler.frontier.rounds import Round, RoundEnd
from crawler.frontier.streams import AnswerPending, CandidateStream, SlotContent
from crawler.messages import Result

# A slot is one integer, which sorts by position, then stream, rank and index.
_STREAM_SHIFT, _RANK_SHIFT, _POSITION_SHIFT = 26, 10, 34
_MAX_RANK = (1 << (_STREAM_SHIFT - _RANK_SHIFT)) - 1
_MAX_POSITION = (1 << (63 - _POSITION_SHIFT)) - 1
MAX_STREAMS = 1 << (_POSITION_SHIFT - _STREAM_SHIFT)


class Place(NamedTuple):
    """The parts of a slot, which is also the `order` of its row."""

    position: int
    stream: int
    rank: int
    picture: int


class Plan:
    """A k-way merge of one name's streams, which keeps `limit` slots stored or under way."""

    def __init__(
        self,
        frontier: Frontier,
        about: Row,
        streams: Sequence[CandidateStream],
        this_round: Round,
        max_failures: int,
        subscribe: Callable[[str, "Plan"], None],
    ) -> None:
        """`about` has the name, and whatever else goes into each of its rows.

        `subscribe` asks for `answered` to be called when the answer with a key has come.
        """
        self.name: str = about["name"]
        self.limit, self._round, self._about = this_round.limit, this_round, about
        self._frontier, self._streams, self._subscribe = frontier, streams, subscribe
        self._earlier = frontier.db.row_states(self.name)
        self._orders = {
            url: state.order or 0 for url, state in self._earlier.items() if not state.reason
        }
        self.stored = self._held = len(self._orders)
        self._next = [self._slot(stream, 1, 0) for stream in range(len(streams))]
        heapq.heapify(self._next)
        self._waiting: dict[str, list[int]] = {}
        self._refused: dict[str, int] = {}  # The best order of each. A logo is on many pages.
        self._downloading: set[str] = set()
        # Bounds the search when every download fails, as when a provider's image host is down.
        self._failures_left = max_failures
        self._is_advancing = False

    @property
    def is_done(self) -> bool:
        return not (self._waiting or self._downloading or self._can_admit())

    def end(self) -> RoundEnd:
        states = self._frontier.db.row_states(self.name).values()
        last = max((state.order or 0 for state in states if not state.reason), default=0)
        keys = [stream.key for stream in self._streams]
        return RoundEnd(self.stored, place_of(last).position, keys)

    def advance(self) -> None:
        """Admit the next slots, until the limit is taken up or the streams have ended."""
        if self._is_advancing:  # A download that is already known finishes within this call.
            return
        self._is_advancing = True
        while self._can_admit():
            slot = heapq.heappop(self._next)
            self._held += 1
            _, stream, rank, index = place_of(slot)
            content = self._fill(slot)
            if index == 0 and content.has_next_rank and rank < _MAX_RANK:
                heapq.heappush(self._next, self._slot(stream, rank + 1, 0))
            if content.has_next_index and index < self._streams[stream].last_index:
                heapq.heappush(self._next, self._slot(stream, rank, index + 1))
        self._is_advancing = False

    def answered(self, key: str) -> None:
        for slot in self._waiting.pop(key):
            self._fill(slot)
        self.advance()

    def row_finished(self, row: Row) -> None:
        reason = row.get("reason")
        self._frontier.db.record_row_states([(self.name, row["source"], row["order"], reason)])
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

    def _fill(self, slot: int) -> SlotContent:
        _, stream, rank, index = place_of(slot)
        try:
            content = self._streams[stream].fill(rank, index, slot)
        except AnswerPending as waiting:
            if waiting.key not in self._waiting:
                self._subscribe(waiting.key, self)
            self._waiting.setdefault(waiting.key, []).append(slot)
            return SlotContent(has_next_index=True)
        placing = self._about | {"order": slot}
        for row, refusal in content.decorations:
            self._refuse(row | placing, refusal)
        if content.row is None or self._round.avoids(content.row):
            self._held -= 1
        else:
            self._take(content.row | placing, content.refusal, content.referer)
        return content

    def _refuse(self, row: Row, refusal: Result) -> None:
        """Record a candidate that is not downloaded, unless its row says so already."""
        earlier = self._earlier.get(row["source"])
        is_repeat = self._refused.get(row["source"], math.inf) <= row["order"]
        if is_repeat or (earlier and earlier.reason is None):
            return
        if (
            not earlier
            or earlier.reason != refusal["reason"]
            or row["order"] < (earlier.order or 0)
        ):
            self._refused[row["source"]] = row["order"]
            self._frontier.settle(row, refusal)

    def _take(self, row: Row, refusal: Result | None, referer: str | None) -> None:
        frontier, url, order = self._frontier, row["source"], row["order"]
        earlier = self._earlier.get(url)
        if refusal := refusal or frontier.licence_refusal(row):
            self._held -= 1
            self._failures_left -= 1
            self._refuse(row, refusal)
        elif url in self._orders:
            self._held -= 1
            if order < self._orders[url]:  # The same image, under a better rank.
                self._orders[url] = order
                frontier.download(row, order, referer)
        elif earlier and (frontier.db.result(url) or {}).get("reason"):
            self._held -= 1  # Its failure is recorded, and final.
            self._orders[url] = earlier.order or 0
        else:
            self._orders[url] = order
            self._downloading.add(url)
            frontier.download(row, order, referer)

    def _slot(self, stream: int, rank: int, index: int) -> int:
        source = self._streams[stream]
        position = min(
            self._round.position(source.key, source.position(rank, index)), _MAX_POSITION
        )
        return position << _POSITION_SHIFT | stream << _STREAM_SHIFT | rank << _RANK_SHIFT | index


def place_of(slot: int) -> Place:
    stream, rank = slot >> _STREAM_SHIFT & (MAX_STREAMS - 1), slot >> _RANK_SHIFT & _MAX_RANK
    return Place(slot >> _POSITION_SHIFT, stream, rank, slot & ((1 << _RANK_SHIFT) - 1))
