"""What is known of each indexed image, found by its id without reading the rest."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.run.rows import Row
from cluster.store import Store
from cluster.store.regroup import bucket_of, find_sections, gather, scatter
from cluster.store.tables import read_table
from imglean.dataset.columns import flags, updated
from imglean.dataset.kinds import read_kinds
from imglean.dataset.results import name_tables
from imglean.identification.features import ADDRESS, table_of
from processing.reasons import Reason
from processing.retrieval.naming.titles import WordCounts

_TEXTS = ("title", "caption", "alt", "image_title", "page_title")
_COLUMNS = [
    *("id", "name", "source", "page_url", "provider", "creator", "author", "licence", "tags"),
    *("curated", "lat", "lon", "width", "height", "shard", "offset", "length", "file_name"),
    *(*_TEXTS, "extra"),
]
_ROWS_IN_BUCKET = 32
_MAX_COUNTED = 20_000


def current_entries(store: Store, feature_files: Sequence[str]) -> pa.Table:
    """The rows to index, with their features' addresses, sorted by id.

    Blank images are left out, and so are search results that `process` cut.
    """
    tables, kinds = [], read_kinds(store)
    for table in name_tables(store, _COLUMNS):
        reason = table["reason"].fill_null("")
        is_empty = pc.is_in(reason, pa.array([Reason.BLANK.value, Reason.PLACEHOLDER.value]))
        is_empty = pc.or_(is_empty, table["offset"].is_null())  # Its bytes were given up.
        is_searched = table["order"].is_valid()
        is_wrong = pc.and_(pc.equal(reason, Reason.LOW_SCORE.value), is_searched)
        table = table.filter(pc.invert(pc.or_(is_empty, is_wrong))).select(_COLUMNS)
        if not len(table):
            continue
        name = table["name"][0].as_py()
        if is_creator := kinds.get(name) == "creator":
            table = updated(table, creator=table["creator"].fill_null(name))
        # Only a name's raw pictures are expected to repeat each other, and may be wrong.
        is_raw = ~flags(table["curated"]) & (name is not None and not is_creator)
        tables.append(table.append_column("pool_size", pa.array(np.where(is_raw, is_raw.sum(), 1))))
    if not tables:
        return pa.table({})
    table = pa.concat_tables(tables)
    addresses = pa.concat_tables(read_table(store, table_of(file)) for file in feature_files)
    found = pc.index_in(table["id"], addresses["id"].combine_chunks())
    table, addresses = table.filter(found.is_valid()), addresses.take(found.drop_null())
    for column in ADDRESS.names[1:]:
        table = table.append_column(column, addresses[column])
    return table.sort_by("id")


def write_entries(store: Store, key: str, table: pa.Table) -> int:
    """Store the entries in buckets by id, and return the number of buckets."""
    buckets = min(1 + len(table) // _ROWS_IN_BUCKET, 1 << 15)
    scatter(store, key, table, "id", buckets)
    return buckets


def write_word_counts(store: Store, key: str, table: pa.Table) -> None:
    rows = table.slice(0, _MAX_COUNTED).select(list(_TEXTS)).to_pylist()
    store.write_json(key, WordCounts.of([text for row in rows if (text := text_of(row))]))


class Entries:
    def __init__(self, store: Store, key: str, buckets: int) -> None:
        self._store, self._sections = store, find_sections(store, [key], buckets)

    def rows(self, ids: Collection[str]) -> dict[str, list[Row]]:
        """The rows of each image, which may be filed under several names and sources."""

        def of(image_id: str) -> list[Row]:
            if not (sections := self._sections[bucket_of(image_id, len(self._sections))]):
                return []
            table = gather(self._store, sections)
            return list(table.filter(pc.equal(table["id"], image_id)).to_pylist())

        with ThreadPoolExecutor(8) as threads:
            return dict(zip(ids, threads.map(of, ids), strict=True))


def text_of(row: Row) -> str:
    return "\n".join(dict.fromkeys(filter(None, map(row.get, _TEXTS))))


def tags_of(row: Row) -> list[str]:
    return [tag for part in (row["tags"] or "").split(",") if (tag := part.strip())]
