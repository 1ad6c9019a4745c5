"""Bring each name's rows and measurements together, from shards that were filled by host."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.engine import Engine
from cluster.run.rows import SCHEMA
from cluster.store import Store
from cluster.store.regroup import Section, scatter
from cluster.store.tables import read_table
from imglean.dataset.keys import digest
from imglean.pipeline.census import Batch, Census, read_batch
from imglean.pipeline.shuffle import shuffle
from imglean.pipeline.slicing import Route
from imglean.pipeline.stage import FAULT_COLUMNS, part_key


@dataclass(frozen=True)
class View:
    """Some columns of an image stage. The default stands for the rows themselves."""

    stage: str = "rows"
    stage_key: str = ""
    columns: tuple[str, ...] = tuple(SCHEMA.names)
    retry_state: str = ""

    @property
    def name(self) -> str:
        return "-".join([self.stage, *self.columns]) if self.stage_key else self.stage


def regroup(
    engine: Engine, store: Store, census: Census, routes: Sequence[Route], view: View
) -> list[list[Section]]:
    """Shuffle a view by name, and give the sections of each bucket of names and slices."""
    buckets, tasks = census.buckets, {}
    for batch, route in zip(census.batches, routes, strict=True):
        tasks[digest(batch, buckets, view, route)] = store, view, batch, route, buckets
    return shuffle(engine, store, f"by-name/{view.name}", _scatter_batch, tasks, buckets)


def _scatter_batch(task: tuple[str, Store, View, Batch, Route, int]) -> None:
    key, store, view, batch, route, buckets = task
    table = read_view(store, batch, view)
    if route.superseded and not view.stage_key:
        table = table.take(np.delete(np.arange(len(table)), route.superseded))
    scatter(store, key, table, route.buckets_of(table, buckets), buckets)


def read_view(store: Store, batch: Batch, view: View) -> pa.Table:
    """Read a batch's share of a view. An image stage gives `name`, `id` and its faults too."""
    if not view.stage_key:
        return read_batch(store, batch, list(view.columns))
    rows = read_batch(store, batch, ["name", "id", "shard"])
    rows = rows.group_by(rows.column_names, use_threads=False).aggregate([])  # Each copy once.
    pieces = []
    for shard in rows["shard"].drop_null().unique().to_pylist():
        key = part_key(view.stage, view.stage_key, shard)
        part = read_table(store, key, ["id", *FAULT_COLUMNS, *view.columns])
        wanted = rows.filter(pc.equal(rows["shard"], shard))
        places = pc.index_in(wanted["id"], part["id"].combine_chunks())
        names = wanted["name"].filter(places.is_valid())
        pieces.append(part.take(places.drop_null()).append_column("name", names))
    return pa.concat_tables(pieces) if pieces else rows.slice(0, 0)
