"""Show moved pictures under their new names.

A move is a label, so the picture's row stays under its old name, where the label hides it. The
new name gets a copy of the row, which `moved_from` marks, and which is never in the row log.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imglean.dataset.columns import equals, flags, updated
from imglean.dataset.labels import Picture
from processing.arrays import Flags

# What held only under the old name.
_FORGOTTEN = (
    *("order", "query", "rank", "reason", "detail", "listed_as", "duplicate_of"),
    *("score", "text_score", "visual_score", "suggested_name", "suggestion_margin"),
    *("cluster", "cluster_place", "cluster_spread", "cluster_keyword"),
)
_IDENTITY = ["source", "id", "shard", "offset", "discarded"]
MOVE_COLUMNS = [*_IDENTITY, "moved_from"]

FiledTable = Callable[[str | None], pa.Table | None]  # Gives a name's stored rows, if it has any.


class Arrivals:
    """The rows that labels move into each name. Each name that they leave is read once."""

    def __init__(self, moves: Mapping[Picture, str], filed_table: FiledTable) -> None:
        self._filed_table = filed_table
        self._ids: dict[str | None, dict[str | None, list[str]]] = defaultdict(dict)
        self._leaving: dict[str | None, list[str]] = defaultdict(list)
        self._left: dict[str | None, pa.Table | None] = {}
        for (origin, image), target in moves.items():
            self._ids[target].setdefault(origin, []).append(image)
            self._leaving[origin].append(image)

    @property
    def targets(self) -> list[str | None]:
        return list(self._ids)

    def joined(self, name: str | None, table: pa.Table | None) -> pa.Table | None:
        """Add a name's arrivals to its stored rows, less those whose move has been taken back."""
        if table is not None and name not in self._ids and _has_no_copies(table):
            return table
        arrivals = self.rows(name, table)
        if table is None:
            return arrivals
        is_judged, wanted = table["moved_from"].is_valid(), _identities(arrivals)
        judged = _identities(table.filter(is_judged))
        table = table.filter(~flags(is_judged) | _is_among(table, wanted))
        if arrivals is not None:
            new = arrivals.filter(~_is_among(arrivals, judged))
            table = pa.concat_tables([table, new], promote_options="default")
        return table

    def rows(self, name: str | None, table: pa.Table | None) -> pa.Table | None:
        """Make the unjudged rows that move into a name, less any that it has of its own."""
        pieces = [
            left.filter(pc.is_in(left["id"], pa.array(ids)))
            for origin, ids in sorted(self._ids.get(name, {}).items(), key=str)
            if (left := self._rows_leaving(origin)) is not None
        ]
        if not pieces:
            return None
        rows = pa.concat_tables(pieces, promote_options="default").sort_by("source")
        sources = rows["source"].combine_chunks()
        is_new = pc.equal(pc.index_in(sources, sources), pa.array(range(len(rows))))
        if table is not None:
            own = table.filter(pc.and_(table["moved_from"].is_null(), table["id"].is_valid()))
            is_new = pc.and_not(is_new, pc.is_in(sources, own["source"].combine_chunks()))
        forgotten = {column: None for column in _FORGOTTEN if column in rows.column_names}
        origins = rows["name"].fill_null("")
        return updated(rows, moved_from=origins, name=name, status="kept", **forgotten).filter(
            is_new
        )

    def _rows_leaving(self, origin: str | None) -> pa.Table | None:
        if origin not in self._left:
            if (table := self._filed_table(origin)) is not None:
                is_moved = flags(pc.is_in(table["id"], pa.array(self._leaving[origin])))
                is_own = flags(table["moved_from"].is_null()) & ~equals(table, "status", "failed")
                table = table.filter(is_moved & is_own)
            self._left[origin] = table
        return self._left[origin]


def _has_no_copies(table: pa.Table) -> bool:
    return bool(table["moved_from"].null_count == len(table))


def _identities(table: pa.Table | None) -> set[tuple[object, ...]]:
    return set() if table is None else set(_keys(table))


def _is_among(table: pa.Table, identities: set[tuple[object, ...]]) -> Flags:
    return np.array([key in identities for key in _keys(table)], bool)


def _keys(table: pa.Table) -> Iterator[tuple[object, ...]]:
    return zip(*table.select(_IDENTITY).to_pydict().values(), strict=True)
