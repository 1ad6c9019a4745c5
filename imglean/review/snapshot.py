"""The rows of some names as they were at one moment, held in memory for the review page."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.run.rows import Row
from cluster.store import Store
from imglean.dataset.columns import equals, updated
from imglean.dataset.labels import Picture
from imglean.dataset.results import unlabelled_tables
from imglean.dataset.schema import RESULT
from imglean.dataset.verdict import with_labels
from imglean.review.labelling import LabelState
from processing.arrays import Floats, Integers
from processing.reasons import Reason

Scope = Collection[str | None] | None  # Some names, or None for all of the run's.

SHOWN = [
    *("name", "id", "source", "page_url", "provider", "query", "title", "alt", "file_name"),
    *("caption", "creator", "author", "licence", "licence_url", "width", "height"),
    *("status", "reason", "detail", "score", "suggested_name", "cluster"),
    *("split", "moved_from", "discarded"),
]
_EXPLAINED = ["text_score", "visual_score", "drawing", "has_outline", "outline_flaw", "curated"]
_ORDERING = ["status", "reason", "score", "drawing", "cluster", "cluster_place"]
_ORDERING += ["suggested_name", "suggestion_margin", "discarded"]
_STORED_AT = ["shard", "offset", "length", "format"]
_COLUMNS = sorted({*SHOWN, *_EXPLAINED, *_ORDERING, *_STORED_AT, "duplicate_of"})


class Snapshot:
    """Rows keep their numbers whatever is labelled, and hold the models' verdicts alone."""

    def __init__(self, store: Store, scope: Scope, version: str) -> None:
        self._store, self._scope, self.version = store, scope, version
        table = _joined(unlabelled_tables(store, _COLUMNS, scope), _COLUMNS)
        self.keys = _keys(table["name"], table["id"])
        self.table = _with_exact_copies_dropped(table, self.keys)
        self._labelled: tuple[int, pa.Table] | None = None
        self._visual_scores: dict[str, Floats] = {}

    def labelled(self, labels: LabelState) -> pa.Table:
        """Give the columns that order rows, with `row` and `label`, under the labels' verdicts."""
        if (cached := self._labelled) and cached[0] == labels.version:
            return cached[1]
        table = self.table.select(_ORDERING).append_column("id", self.keys)
        table = table.append_column("row", pa.array(np.arange(len(table))))
        by_key = {key_of(picture): verdict for picture, verdict in labels.verdicts.items()}
        table = with_labels(table, by_key).drop_columns("id")
        self._labelled = labels.version, table
        return table

    def rows(self, numbers: Integers | Sequence[int]) -> list[Row]:
        return list(self.table.take(pa.array(numbers, pa.int64())).to_pylist())

    def find(self, pictures: Sequence[Picture]) -> list[int | None]:
        """Give the row number of each picture. Among exact copies, it is the one that was kept."""
        wanted = pa.array(map(key_of, pictures), pa.string())
        is_match = np.asarray(pc.is_in(self.keys, wanted))
        rows = np.flatnonzero(is_match & ~equals(self.table, "reason", Reason.DUPLICATE.value))
        places = pc.index_in(wanted, self.keys.take(rows))
        return list(pa.array(rows).take(places).to_pylist())

    def find_sources(self, files: Sequence[tuple[str | None, str]]) -> list[int | None]:
        """Give the row number of each name and source, which tells exact copies apart."""
        keys = _keys(self.table["name"], self.table["source"])
        return list(pc.index_in(pa.array(map(key_of, files), pa.string()), keys).to_pylist())

    def typicality(self, row: Row) -> float | None:
        """Give the share of the other pictures of a row's name that have a lower `visual_score`."""
        if row["visual_score"] is None:
            return None
        if (scores := self._visual_scores.get(name := row["name"])) is None:
            own = self.table["visual_score"].filter(pc.equal(self.table["name"], name))
            scores = self._visual_scores[name] = np.sort(own.drop_null().to_numpy())
        lower = int(np.searchsorted(scores, row["visual_score"]))
        return lower / (len(scores) - 1) if len(scores) > 1 else None

    def outlines(self, numbers: Integers | Sequence[int]) -> list[list[bytes] | None]:
        """Give the `outline` column of some rows. It is the bulk of a table, so it is read last."""
        keys, outlines = self._outlines
        places = pc.index_in(self.keys.take(pa.array(numbers, pa.int64())), keys).to_pylist()
        return [None if place is None else outlines[place].as_py() for place in places]

    @cached_property
    def _outlines(self) -> tuple[pa.Array, pa.ChunkedArray]:
        tables = [*unlabelled_tables(self._store, ["outline"], self._scope)]
        table = pa.concat_tables([part.select(["name", "id", "outline"]) for part in tables])
        return _keys(table["name"], table["id"]), table["outline"]


def key_of(picture: Picture) -> str:
    """Join a name and an id into one text, as `Snapshot.keys` holds them."""
    name, image = picture
    return image if name is None else f"{image} {name}"


def _keys(names: pa.ChunkedArray, ids: pa.ChunkedArray) -> pa.Array:
    return pc.coalesce(pc.binary_join_element_wise(ids, names, " "), ids).combine_chunks()


def _joined(tables: Iterable[pa.Table], columns: list[str]) -> pa.Table:
    parts = [table.select(columns) for table in tables] or [RESULT.empty_table().select(columns)]
    return pa.concat_tables(parts, promote_options="default").combine_chunks()


def _with_exact_copies_dropped(table: pa.Table, keys: pa.Array) -> pa.Table:
    """Keep each id once, as an export does. Rows that are not processed yet repeat them."""
    rows = np.flatnonzero(equals(table, "status", "kept"))
    if table["score"].take(rows).null_count == 0:
        return table
    kept_keys, is_copy = keys.take(rows), np.zeros(len(table), bool)
    is_copy[rows] = np.asarray(pc.index_in(kept_keys, kept_keys)) < np.arange(len(rows))
    reason = Reason.DUPLICATE.value
    return updated(table, is_copy, status="dropped", reason=reason, duplicate_of=table["id"])
