"""Change stored rows and results in place. An object is replaced whole, if it differs."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pyarrow as pa

from cluster.errors import DamageError
from cluster.run.manifest import log_files
from cluster.run.rows import SCHEMA
from cluster.store import Store
from cluster.store.tables import read_table, write_table
from imglean.dataset.summaries import ResultIndex
from imglean.pipeline.by_shard import RETRIES
from imglean.pipeline.stage import FAULT_COLUMNS

Change = Callable[[pa.Table], pa.Table]  # Gets a table that has every column of a row.

THREADS = 8


def rewrite_rows(store: Store, key: str, change: Change) -> pa.Table | None:
    """Rewrite a table of rows, and return it if it changed.

    A column that the table lacked is added only if it is filled, because exports tell the files
    of format 1 by their columns.
    """
    stored = before = read_table(store, key)
    absent = [column for column in SCHEMA if column.name not in stored.column_names]
    for column in absent:
        before = before.append_column(column, pa.nulls(len(stored), column.type))
    if (after := change(before)).equals(before):
        return None
    empty = [column.name for column in absent if after[column.name].null_count == len(after)]
    write_table(store, key, after.drop_columns(empty))
    return after


def rewrite_row_log(store: Store, change: Change) -> None:
    """Rewrite each row file, oldest first, so that a kill never uncovers a superseded row."""
    for key in log_files(store, "rows"):
        rewrite_rows(store, key, change)


def delete_derived_parts(store: Store, kept: Collection[str]) -> list[str]:
    """Delete every part that is quick to make again, but `kept`. Returns the image stages' parts.

    Parts are found by the keys of row files, so they must go before any row file is rewritten.
    """
    keys = [key for key in store.list("parts") if key not in kept and not key.startswith(RETRIES)]
    with ThreadPoolExecutor(THREADS) as threads:
        is_measured = dict(
            zip(keys, threads.map(partial(_is_image_part, store), keys), strict=True)
        )
    store.delete(key for key in keys if not is_measured[key])
    return [key for key in keys if is_measured[key]]


def result_parts(index: ResultIndex) -> set[str]:
    return {key for summary in index.names for key in summary.part_keys}


def delete_leftovers(store: Store, referenced_shards: Collection[str]) -> None:
    """Delete what nothing reads: shards without rows, damaged files and the copies of URL lists."""
    shards = store.list("shards").keys() - set(referenced_shards)
    store.delete([*shards, *store.list("damaged"), *store.list("frontier/lists")])


def _is_image_part(store: Store, key: str) -> bool:
    with suppress(DamageError):
        if key.endswith(".parquet"):
            return set(read_table(store, key, FAULT_COLUMNS).column_names) == set(FAULT_COLUMNS)
    return False
