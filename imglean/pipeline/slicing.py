"""Cut a name that is too large for one task into slices, which are random samples of it.

A row's slice follows from a hash of its group of copies, so that copies meet. The rows of one
source may then part, so those that others supersede are found beforehand and left out.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.engine import Engine
from cluster.run.rows import current_rows
from cluster.store import Store
from cluster.store.regroup import Section, bucket_of, gather, scatter
from imglean.dataset.columns import is_among
from imglean.dataset.keys import digest
from imglean.pipeline.census import Batch, Census, read_batch
from imglean.pipeline.shuffle import shuffle
from processing.arrays import Integers

_ROUTES = "parts/routes"


@dataclass(frozen=True)
class Route:
    """Where one batch's rows go. A batch without rows of a large name needs only the defaults."""

    slice_counts: Sequence[tuple[str | None, int]] = ()
    groups: Mapping[str, str] = field(default_factory=dict)  # By id, where that is another.
    superseded: Sequence[int] = ()  # The places of rows in the batch.

    def buckets_of(self, table: pa.Table, buckets: int) -> Integers:
        """The bucket of each row. A row without an `id` needs its `source`."""
        counts, names = dict(self.slice_counts), table["name"].to_pylist()
        slices = [0] * len(table)
        if counts:
            keys = table["id"].fill_null(table["source"]) if table["id"].null_count else table["id"]
            slices = [
                bucket_of(self.groups.get(key, key), counts.get(name, 1))
                for name, key in zip(names, keys.to_pylist(), strict=True)
            ]
        return np.array(
            [bucket_of_slice(*row, buckets) for row in zip(names, slices, strict=True)], int
        )


def bucket_of_slice(name: str | None, number: int, buckets: int) -> int:
    """A name's slices follow its own bucket, one to a bucket."""
    return (bucket_of(name, buckets) + number) % buckets


def find_routes(
    engine: Engine, store: Store, census: Census, groups: Mapping[str | None, Mapping[str, str]]
) -> list[Route]:
    """Give each batch's route. `groups` has the group of each copy, by name and then by id."""
    counts = list(census.slice_counts.items())
    if not counts:
        return [Route()] * len(census.batches)
    others = {
        i: group for name, _ in counts for i, group in groups.get(name, {}).items() if i != group
    }
    key = f"{_ROUTES}/{digest(census.batches, counts, others)}.json"
    if (stored := store.read_json(key)) is not None:
        return [Route(**route) for route in stored]
    ids = pa.array(others, pa.string())
    contents = engine.map(_contents, [(store, batch, ids) for batch in census.batches])
    slice_counts = [[count for count in counts if count[0] in names] for names, _ in contents]
    superseded = _superseded(engine, store, census, slice_counts)
    routes = [
        Route(slice_counts[number], {i: others[i] for i in copies}, sorted(superseded[number]))
        for number, (_, copies) in enumerate(contents)
    ]
    store.delete(store.list(_ROUTES))
    store.write_json(key, routes)
    return routes


def _contents(task: tuple[Store, Batch, pa.Array]) -> tuple[set[str | None], list[str]]:
    """The names in a batch, and which of the ids it has."""
    store, batch, ids = task
    table = read_batch(store, batch, ["name", "id"])
    found = ids.filter(pc.is_in(ids, table["id"].combine_chunks()))
    return set(table["name"].unique().to_pylist()), found.to_pylist()


def _superseded(
    engine: Engine,
    store: Store,
    census: Census,
    slice_counts: Sequence[Sequence[tuple[str | None, int]]],
) -> dict[int, list[int]]:
    """By a batch's number, the places of its large names' rows that are not current."""
    tasks = [
        (number, batch, [name for name, _ in counts], census.buckets)
        for number, (batch, counts) in enumerate(zip(census.batches, slice_counts, strict=True))
        if counts
    ]
    keyed = {digest(task): (store, *task) for task in tasks}
    buckets = shuffle(engine, store, "by-source", _scatter_sources, keyed, census.buckets)
    places = defaultdict(list)
    for found in engine.map(_superseded_in, [(store, own) for own in buckets if own]):
        for number, place in found.tolist():
            places[number].append(place)
    return places


def _scatter_sources(task: tuple[str, Store, int, Batch, list[str | None], int]) -> None:
    key, store, number, batch, names, buckets = task
    table = read_batch(store, batch, ["name", "source", "order", "id", "reason"])
    table = table.append_column("place", pa.array(number << 32 | np.arange(len(table))))
    scatter(store, key, table.filter(is_among(table["name"], names)), "source", buckets)


def _superseded_in(task: tuple[Store, Sequence[Section]]) -> Integers:
    """Rows of a batch's number and a place in that batch."""
    table = gather(*task)
    places = np.setdiff1d(table["place"], current_rows(table)["place"])
    return np.column_stack(np.divmod(places, 1 << 32))
