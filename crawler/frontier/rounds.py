"""One round of a name's crawl: how many images to have, and where to look for them first."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from cluster.run.rows import Row
from cluster.store import Store

_KEY = "frontier/rounds.json"


@dataclass(frozen=True)
class Pace:
    """How a stream takes part in a round, as in stride scheduling (Waldspurger and Weihl)."""

    reached: float = 0  # The position in the stream up to which earlier rounds have come.
    stride: float = 1  # It gets one slot for every `stride` of a stream with 1.


@dataclass(frozen=True)
class Round:
    """With only a limit, it is a whole crawl in the fixed order."""

    limit: int  # The images that the name is to have at the end, with those of earlier rounds.
    start: int = 0  # The round's first position, which lies after all of earlier rounds.
    paces: dict[str, Pace] = field(default_factory=dict)  # By the stream's key.
    avoided: list[str] = field(default_factory=list)  # Candidates of these `origins` have to wait.
    may_avoid: bool = True  # Once all others are used up, nothing is avoided again.

    def position(self, stream: str, position: int) -> int:
        """Where a position of one stream stands among all of the name's streams and rounds."""
        if (pace := self.paces.get(stream)) is None:
            return self.start + position
        return self.start + int(max(position - pace.reached, 0) * pace.stride)

    def avoids(self, candidate: Row) -> bool:
        return bool(self.avoided) and any(origin in self.avoided for origin in origins(candidate))


class RoundEnd(NamedTuple):
    """Where a round has left a name."""

    stored: int
    position: int  # That of the last stored image.
    streams: list[str]  # Their keys.


class Origins(NamedTuple):
    """The groups that a candidate belongs to among its source's results."""

    site: str
    mode: str
    query: str


def origins(row: Row) -> Origins:
    try:
        host = urlsplit(row["source"]).netloc
    except ValueError:
        host = ""
    values = {"site": host, "mode": row.get("mode"), "query": row.get("query")}
    return Origins(*(f"{row['provider']} {kind} {value}" for kind, value in values.items()))


def stream_key(provider: str, query: str = "") -> str:
    return f"{provider} {query}"


def read_rounds(store: Store) -> dict[str, Round]:
    """Each name's latest round, which may be unfinished."""
    return {name: _parsed(stored) for name, stored in store.read_json(_KEY, {}).items()}


def write_rounds(store: Store, rounds: dict[str, Round]) -> None:
    store.write_json(_KEY, rounds)


def _parsed(stored: dict[str, Any]) -> Round:
    paces = {key: Pace(**pace) for key, pace in stored["paces"].items()}
    return replace(Round(**stored), paces=paces)
