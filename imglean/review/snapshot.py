"""One name's rows as the review page asks for them: in some order, and a screenful at a time."""

from collections import Counter
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.errors import StoreError
from cluster.run.rows import Row
from cluster.run.shards import read_image
from cluster.store import Store
from cluster.store.tables import read_table
from imglean.dataset.labels import NameLabels
from imglean.dataset.results import unlabelled_tables
from imglean.dataset.verdict import with_labels
from imglean.models.base import Models
from imglean.report import figures
from imglean.stages.filters import meaning_of
from imglean.stages.thumbnail import THUMBNAIL
from processing.images.decoding import decode, encode_jpeg
from processing.images.thumbnails import thumbnail_of
from processing.reasons import Reason

_SHOWN = [
    *("id", "source", "page_url", "provider", "query", "title", "alt", "file_name", "caption"),
    *("creator", "author", "licence", "licence_url", "width", "height", "status", "reason"),
    *("detail", "score", "text_score", "visual_score", "drawing", "cluster", "outline_flaw"),
]
_COLUMNS = [*_SHOWN, "outline", "cluster_place", "curated", "shard", "offset", "length"]
_ORDERED_BY = ["row", "id", "status", "reason", "score", "drawing", "cluster", "cluster_place"]
_CACHED_SHARDS = 32
_LARGE_SIDE = 900


class NameSnapshot:
    """Rows keep their numbers whatever is labelled, so that nothing moves under the cursor."""

    def __init__(self, store: Store, models: Models, name: str | None, cut: float) -> None:
        self._store, self._models, self.name, self._cut = store, models, name, cut
        table = next(unlabelled_tables(store, _COLUMNS, [name])).combine_chunks()
        self._table = table.append_column("row", pa.array(np.arange(len(table))))
        self._has_few_shards = pc.count_distinct(table["shard"]).as_py() <= _CACHED_SHARDS

    def views(self, labels: NameLabels) -> list[Row]:
        table = with_labels(self._table.select(_ORDERED_BY), labels)
        views: list[Row] = [
            {"key": key, "title": title, "count": len(self._ordered(table, key))}
            for key, title in (
                ("uncertain", "To review"),
                ("kept", "Kept"),
                ("labelled", "Labelled"),
            )
        ]
        sizes = Counter(self._table["cluster"].drop_null().to_pylist())
        leaders = self._table.filter(pc.equal(self._table["cluster_place"], 0)).sort_by("cluster")
        for row in leaders.to_pylist():
            number, shape = row["cluster"], figures.silhouette(row)
            views.append(
                {
                    "key": f"cluster {number}",
                    "title": f"Cluster {number}",
                    "count": sizes[number],
                    "shape": shape,
                }
            )
        for reason, count in Counter(table["reason"].drop_null().to_pylist()).most_common():
            views.append(
                {"key": f"reason {reason}", "title": reason.replace("_", " "), "count": count}
            )
        return views

    def order(self, view: str, labels: NameLabels) -> list[int]:
        table = with_labels(self._table.select(_ORDERED_BY), labels)
        return list(self._ordered(table, view)["row"].to_pylist())

    def rows(self, numbers: list[int]) -> list[Row]:
        """With the models' verdicts. The page lays the labels over them."""
        return [
            {key: row[key] for key in (*_SHOWN, "row")}
            | {"outline": row["outline"] and figures.overlay(row), "why": self._why(row)}
            for row in self._table.take(pa.array(numbers, pa.int64())).to_pylist()
        ]

    def ids(self, cluster: int | None = None) -> set[str]:
        table = self._table
        wanted = table["id"].is_valid() if cluster is None else pc.equal(table["cluster"], cluster)
        return set(table["id"].filter(wanted).to_pylist())

    def picture(self, number: int, is_large: bool) -> bytes:
        """Raises `Refusal` or `IndexError`."""
        [row] = self._table.take([number]).select(["id", "shard", "offset", "length"]).to_pylist()
        if not row["id"]:
            raise IndexError("This row has no picture.")
        # A ranking scatters over its shards, so with many it is quicker to shrink the original.
        part = THUMBNAIL.part_key(self._models, row["shard"])
        may_be_stored = self._has_few_shards and not is_large
        if may_be_stored and (stored := _thumbnails(self._store, part).get(row["id"])):
            return stored
        data = read_image(self._store, row)
        return encode_jpeg(decode(data, _LARGE_SIDE).rgb, 88) if is_large else thumbnail_of(data)

    def _ordered(self, table: pa.Table, view: str) -> pa.Table:
        kind, _, value = view.partition(" ")
        if kind == "uncertain":
            is_drawing = pc.equal(table["reason"], Reason.DRAWING.value).fill_null(False)
            is_ranked = pc.is_in(table["reason"], pa.array([None, Reason.LOW_SCORE.value]))
            from_cut = pc.subtract(table["score"], self._cut)
            # A picture dropped as a drawing is in doubt only if it may be a photo, and is right.
            as_drawing = pc.max_element_wise(
                pc.subtract(table["drawing"], 0.5), pc.negate(from_cut)
            )
            table = table.append_column(
                "margin", pc.if_else(is_drawing, as_drawing, pc.abs(from_cut))
            )
            is_open = pc.and_(pc.or_(is_ranked, is_drawing), table["label"].is_null())
            return table.filter(is_open).sort_by("margin")
        if kind == "cluster" and value.isdigit():
            return table.filter(pc.equal(table["cluster"], int(value))).sort_by("cluster_place")
        if kind == "labelled":
            return table.filter(table["label"].is_valid())
        return table.filter(
            pc.equal(table["reason"], value) if value else table["reason"].is_null()
        )

    def _why(self, row: Row) -> str:
        if row["reason"]:
            return f"{row['status'].title()}: {meaning_of(row['reason'])} {row['detail'] or ''}"
        if row["curated"]:
            return "Kept: you added it as curated."
        if row["score"] is None:
            return "Kept: it has not been ranked."
        return "Kept: it passed the filters, and its score is not under the cut."


@lru_cache(maxsize=_CACHED_SHARDS)
def _thumbnails(store: Store, part: str) -> dict[str, bytes]:
    try:
        return dict(
            zip(*read_table(store, part, ["id", "thumbnail"]).to_pydict().values(), strict=True)
        )
    except StoreError:  # The shard is not processed yet.
        return {}
