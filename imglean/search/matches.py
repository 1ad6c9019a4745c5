"""The results of a search."""

from collections.abc import Sequence
from dataclasses import dataclass

from cluster.run.rows import Row
from cluster.store import Store


@dataclass(frozen=True)
class Match:
    source: str
    name: str | None
    id: str
    score: float  # The cosine with the query. It orders the matches, and is no probability.


class Matches(list[Match]):
    """A list, best first, that a notebook shows as pictures."""

    def __init__(self, store: Store, rows: Sequence[Row]) -> None:
        super().__init__(Match(row["source"], row["name"], row["id"], row["score"]) for row in rows)
        self._store, self._rows = store, rows

    def _repr_html_(self) -> str:
        from imglean.dataset.notebook import pictures_html

        return pictures_html(
            self._store, self._rows, lambda row: f"{row['name'] or ''} {row['score']:.3f}"
        )
