"""Bring each name's rows and measurements together, from shards that were filled by host."""

from collections.abc import Iterable, Sequence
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
from imglean.pipeline.shuffle import bucket_sections, missing_parts
from imglean.pipeline.slicing import Route
from imglean.pipeline.stage import FAULT_COLUMNS, part_key

_PLACE = ["name", "id", "shard"]


@dataclass(frozen=True)
class View:
    """Some columns of an image stage. The default stands for the rows themselves."""

    stage: str = "rows"
    stage_key: str = ""
    columns: tuple[str, ...] = tuple(SCHEMA.names)
    retry_state: str = ""

    @property
    def folder(self) -> str:
        name = "-".join([self.stage, *self.columns]) if self.stage_key else self.stage
        return f"by-name/{name}"


def regroup(
    engine: Engine, store: Store, census: Census, routes: Sequence[Route], views: Iterable[View]
) -> dict[View, list[list[Section]]]:
    """Shuffle views by name, and give the sections of each bucket of names and slices.

    One task does all views of a batch, so that its rows are read once.
    """
    buckets, batches = census.buckets, list(zip(census.batches, routes, strict=True))
    keys, missing = dict[View, list[str]](), dict[str, View]()
    for view in views:
        folder = f"parts/{view.folder}"
        keys[view] = [f"{folder}/{digest(batch, buckets, view, route)}" for batch, route in batches]
        missing |= dict.fromkeys(missing_parts(store, folder, keys[view]), view)
    tasks = [
        (store, batch, route, buckets, wanted)
        for (batch, route), *own in zip(batches, *keys.values(), strict=True)
        if (wanted := {key: missing[key] for key in own if key in missing})
    ]
    engine.map(_scatter_batch, tasks)
    return {view: bucket_sections(engine, store, view.folder, keys[view], buckets) for view in keys}


def _scatter_batch(task: tuple[Store, Batch, Route, int, dict[str, View]]) -> None:
    store, batch, route, buckets, views = task
    rows = read_batch(store, batch, SCHEMA.names)
    for key, view in views.items():
        if view.stage_key:
            table = _measurements(store, rows, view)
        else:
            table = rows.select(view.columns)
            if route.superseded:
                table = table.take(np.delete(np.arange(len(table)), route.superseded))
        scatter(store, key, table, route.buckets_of(table, buckets), buckets)


def read_view(store: Store, batch: Batch, view: View) -> pa.Table:
    """Read a batch's share of a view. An image stage gives `name`, `id` and its faults too."""
    if not view.stage_key:
        return read_batch(store, batch, list(view.columns))
    return _measurements(store, read_batch(store, batch, _PLACE), view)


def _measurements(store: Store, rows: pa.Table, view: View) -> pa.Table:
    rows = rows.select(_PLACE).group_by(_PLACE, use_threads=False).aggregate([])  # Each once.
    pieces = []
    for shard in rows["shard"].drop_null().unique().to_pylist():
        key = part_key(view.stage, view.stage_key, shard)
        part = read_table(store, key, ["id", *FAULT_COLUMNS, *view.columns])
        wanted = rows.filter(pc.equal(rows["shard"], shard))
        places = pc.index_in(wanted["id"], part["id"].combine_chunks())
        names = wanted["name"].filter(places.is_valid())
        pieces.append(part.take(places.drop_null()).append_column("name", names))
    return pa.concat_tables(pieces) if pieces else rows.slice(0, 0)
