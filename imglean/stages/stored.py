"""Read what image stages have stored, from outside `process`."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from cluster.errors import InputError
from cluster.run.rows import Row
from cluster.store import Store
from cluster.store.tables import read_table
from imglean.models.base import Models
from imglean.pipeline.stage import FAULT_COLUMNS, Columns
from imglean.stages.embedding import EMBEDDING
from processing.arrays import Floats, Integers


def stored_rows(store: Store, models: Models, columns: Columns, shard: str) -> dict[str, Row]:
    """A stage's row for each image of a shard, by id."""
    key = columns.stage.part_key(models, shard)
    table = read_table(store, key, ["id", *FAULT_COLUMNS, *columns.names])
    return {row["id"]: row for row in table.to_pylist()}


def stored_embeddings(store: Store, models: Models, rows: Sequence[Row]) -> Floats:
    """Rows x width, in half precision, for rows with `id` and `shard`. NaN where one failed.

    Raises `InputError` if any is not embedded yet.
    """
    places: dict[str, list[int]] = defaultdict(list)
    for place, row in enumerate(rows):
        if row["shard"]:
            places[row["shard"]].append(place)
    parts = store.list(f"parts/{EMBEDDING.name}")
    if any(EMBEDDING.part_key(models, shard) not in parts for shard in places):
        raise InputError(
            f"Some pictures of {store.location} are not embedded yet. Run `imglean process`."
        )

    def read(shard: str) -> list[tuple[int, bytes | None]]:
        stored = stored_rows(store, models, EMBEDDING.select("embedding"), shard)
        return [(at, stored.get(rows[at]["id"], {}).get("embedding")) for at in places[shard]]

    with ThreadPoolExecutor(8) as threads:
        found = {place: data for part in threads.map(read, places) for place, data in part if data}
    width = len(next(iter(found.values()), b"")) // 2
    embeddings = np.full((len(rows), width), np.nan, np.float16)
    for place, data in found.items():
        embeddings[place] = np.frombuffer(data, "<f2")
    return embeddings


def embedded(store: Store, models: Models, pictures: pa.Table) -> tuple[Integers, Floats]:
    """The places of the rows that have an embedding, and those embeddings in single precision."""
    embeddings = stored_embeddings(store, models, pictures.to_pylist())
    places = np.flatnonzero(np.isfinite(embeddings).any(axis=1))
    return places, embeddings[places].astype(np.float32)
