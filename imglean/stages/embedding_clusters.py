"""Cluster a large run's embeddings by k-means on the workers, and store them cluster by cluster.

A search then reads only the clusters that are nearest to its query, and the review page groups a
large name by them. The centres stay until the run has doubled, so a top-up files only its own
images.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.kmeans import Loader, distributed_kmeans, joined
from cluster.store import Store
from cluster.store.arrays import read_arrays, write_arrays
from cluster.store.regroup import Section, gather, scatter
from imglean.dataset.columns import vectors
from imglean.dataset.keys import digest
from imglean.dataset.summaries import ResultIndex
from imglean.models.base import Models
from imglean.pipeline.census import Batch
from imglean.pipeline.context import RunContext
from imglean.pipeline.regrouping import View, read_view
from imglean.pipeline.shuffle import MERGED, shuffle
from imglean.pipeline.stage import RunResult, RunStage
from imglean.stages.embedding import EMBEDDING
from processing.arrays import Floats
from processing.clustering.nearest import nearest
from processing.numeric import unit

_MIN_IMAGES = 200_000  # Fewer are quick to scan whole.
_CLUSTERS_FOR_PARTITION, _MAX_CLUSTERS = 4, 4096  # A cluster has 500 to 1,000 images.
_FITTED_FOR_EACH, _ROUNDS = 64, 10
_FOLDER = "embedding-clusters"
_STATE, _CENTRES = f"parts/{_FOLDER}/state.json", f"parts/{_FOLDER}/centres"


@dataclass(frozen=True)
class EmbeddingClusters:
    """An inverted file. Its tables have the columns `id`, `embedding`, `cluster` and `distance`."""

    store: Store
    centres: Floats  # Of unit vectors.
    sections: Sequence[Sequence[Section]]  # For each centre.

    @classmethod
    def read(cls, store: Store, models: Models) -> "EmbeddingClusters | None":
        """None if the run is small, or if these models have not filed all its processed images."""
        state = _read_state(store)
        if not state or state["embedder"] != EMBEDDING.key(models):
            return None
        if state["last_row_file"] != ResultIndex.read(store).last_row_file:
            return None
        sections = [
            [Section(state["keys"][key], *at) for key, *at in own] for own in state["lists"]
        ]
        return cls(store, read_arrays(store, state["centres"])["centres"], sections)

    def nearest_to(self, query: Floats, share: float) -> list[int]:
        """The clusters that fit a query best, and together hold this share of the images."""
        order = np.argsort(-(self.centres @ query), kind="stable")
        sizes = np.cumsum([sum(one.length for one in self.sections[number]) for number in order])
        return list(order[: np.searchsorted(sizes, share * sizes[-1]) + 1].tolist())

    def members(self, clusters: Sequence[int], columns: list[str]) -> Iterator[pa.Table]:
        def read(sections: Sequence[Section]) -> pa.Table:
            table = gather(self.store, sections).select(columns)
            return table.take(np.arange(len(table)))  # A copy, which frees the other columns.

        with ThreadPoolExecutor(8) as threads:
            yield from threads.map(read, filter(None, (self.sections[n] for n in clusters)))


def _read_state(store: Store) -> dict[str, Any]:
    """Empty if there is none, or if a repair has taken away one of its objects."""
    if not (state := store.read_json(_STATE, {})):
        return {}
    stored = store.list(f"parts/{_FOLDER}") | store.list(f"{MERGED}/{_FOLDER}")
    return dict(state) if stored.keys() >= {state["centres"], *state["keys"]} else {}


def _file_embeddings(context: RunContext) -> RunResult:
    store, census, view = context.store, context.census, context.view(EMBEDDING)
    if (images := sum(census.shards.values())) < _MIN_IMAGES:
        return RunResult()
    count = min(_CLUSTERS_FOR_PARTITION * census.partitions, _MAX_CLUSTERS)
    centres = f"{_CENTRES}/{digest(view.stage_key, count, context.settings['seed'])}.npz"
    inputs, stored = digest(census.batches, view, centres), store.list(_CENTRES)
    if _read_state(store).get("inputs") == inputs:
        return RunResult()
    context.progress.update("clustering embeddings", 0, 1)
    store.delete([_STATE, *stored.keys() - {centres}])
    if centres not in stored:
        write_arrays(store, centres, {"centres": _fitted(context, view, count, images)})
    version = digest(read_arrays(store, centres)["centres"].tobytes().hex())
    tasks = {
        digest(batch, view, version): (store, view, batch, centres, count)
        for batch in census.batches
    }
    lists = shuffle(context.engine, store, f"{_FOLDER}/lists", _scatter_batch, tasks, count)
    keys = {key: number for number, key in enumerate({one.key for own in lists for one in own})}
    state = {
        "inputs": inputs,
        "embedder": view.stage_key,
        "last_row_file": census.last_row_file,
        "centres": centres,
        "keys": list(keys),
        "lists": [[(keys[one.key], one.offset, one.length) for one in own] for own in lists],
    }
    store.write_json(_STATE, state)
    context.progress.update("clustering embeddings", 1, 1)
    return RunResult()


def _fitted(context: RunContext, view: View, count: int, images: int) -> Floats:
    step = max(images // (_FITTED_FOR_EACH * count), 1)
    loaders = [
        partial(_sample, context.store, view, batch, step) for batch in context.census.batches
    ]
    shapes = context.engine.map(_shape, loaders)
    return distributed_kmeans(
        context.engine,
        joined([loader for loader, (rows, _) in zip(loaders, shapes, strict=True) if rows]),
        count,
        values=sum(rows * width for rows, width in shapes),
        seed=context.settings["seed"],
        max_rounds=_ROUNDS,
    ).centres


def _embedded(store: Store, view: View, batch: Batch) -> pa.Table | None:
    table = read_view(store, batch, view)
    table = table.select(["id", "embedding"]).drop_null() if len(table) else table
    return table if len(table) else None


def _sample(store: Store, view: View, batch: Batch, step: int) -> Floats:
    if (table := _embedded(store, view, batch)) is None:
        return np.empty((0, 0), np.float32)
    return unit(vectors(table["embedding"].take(pc.sort_indices(table["id"])[::step])))


def _shape(load: Loader) -> tuple[int, int]:
    rows, width = load().shape
    return rows, width


def _scatter_batch(task: tuple[str, Store, View, Batch, str, int]) -> None:
    key, store, view, batch, centres, count = task
    if (table := _embedded(store, view, batch)) is None:
        scatter(store, key, pa.table({"id": pa.array([], pa.string())}), "id", count)
        return
    points = unit(vectors(table["embedding"]))
    clusters, distances = nearest(points, read_arrays(store, centres)["centres"])
    table = table.append_column("cluster", [clusters]).append_column("distance", [distances])
    scatter(store, key, table, clusters, count)


EMBEDDING_CLUSTERS = RunStage(name=_FOLDER, version=1, inputs=[EMBEDDING], compute=_file_embeddings)
