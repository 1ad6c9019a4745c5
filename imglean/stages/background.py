"""A bounded sample of the whole run, from which each name takes its negatives."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from cluster.store import Store
from cluster.store.regroup import Section, bucket_of, gather, scatter
from cluster.store.tables import read_table, write_table
from imglean.dataset.columns import flags, is_among, vectors
from imglean.dataset.keys import digest
from imglean.pipeline.context import RunContext
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.shuffle import shuffle
from imglean.pipeline.stage import RunResult, RunStage
from imglean.stages.embedding import EMBEDDING
from processing.arrays import Floats

if TYPE_CHECKING:
    from processing.ranking.scoring import Negatives

_SAMPLE_SIZE = 2000  # Enough that a name which fills half the run still finds its negatives.
_MAX_NEGATIVES = 800  # The SVM's time grows with the cube of its examples.
_STATE = "models/background.json"
_SCHEMA = pa.schema({"id": pa.string(), "name": pa.string(), "embedding": pa.binary()})


def negatives_for(context: NameContext, own_ids: Collection[str]) -> "Negatives":
    """Other names' images, and the model's stand-ins for pictures of all sorts."""
    from processing.ranking.scoring import Negatives

    names, ids, embeddings = _read_sample(context.store, context.shared(BACKGROUND))
    others = [
        place
        for place, (name, image) in enumerate(zip(names, ids, strict=True))
        if name not in (context.name, None) and image not in own_ids
    ][:_MAX_NEGATIVES]
    general = context.models.pictures.general_embeddings()
    return Negatives(general, embeddings[others], [names[place] for place in others])


def _draw_sample(context: RunContext) -> RunResult:
    """Store the sample and give its key.

    It stays until the run has doubled, so that a top-up ranks only its own names again.
    """
    store, census, version = context.store, context.census, EMBEDDING.key(context.models)
    state = store.read_json(_STATE)
    if (
        state
        and not context.refit
        and state["version"] == version
        and census.rows < 2 * state["rows"]
        and len(census.names) < 2 * state["names"]
    ):
        return RunResult(state["key"])
    buckets = context.by_name(context.view(EMBEDDING))
    share = min(_SAMPLE_SIZE, 2 * _SAMPLE_SIZE // min(len(buckets), max(len(census.names) // 4, 1)))
    occupied = {bucket_of(name, len(buckets)) for name in census.names}
    # One slice stands for a large name, which would otherwise crowd out all others.
    homes = {name: bucket_of(name, len(buckets)) for name in census.slice_counts}
    tasks = {}
    for bucket in filter(buckets.__getitem__, sorted(occupied)):
        task = buckets[bucket], share, [name for name in homes if homes[name] != bucket]
        tasks[digest(task)] = store, *task
    [offered] = shuffle(context.engine, store, "background", _sample_bucket, tasks, 1)
    [key] = context.engine.map(_write_sample, [(store, offered, version)])
    store.delete(store.list("parts/background"))
    state = {"key": key, "version": version, "rows": census.rows, "names": len(census.names)}
    store.write_json(_STATE, state)
    store.delete(store.list("models/background").keys() - {key})
    return RunResult(key)


@lru_cache(maxsize=1)
def _read_sample(store: Store, key: str) -> tuple[list[str], list[str], Floats]:
    table = read_table(store, key)
    embeddings = vectors(table["embedding"]) if len(table) else np.empty(0, np.float32)
    return table["name"].to_pylist(), table["id"].to_pylist(), embeddings


def _sample_bucket(task: tuple[str, Store, Sequence[Section], int, list[str | None]]) -> None:
    key, store, sections, share, left_out = task
    table = gather(store, sections).select(_SCHEMA.names)
    is_wanted = flags(table["embedding"].is_valid()) & ~is_among(table["name"], left_out)
    scatter(store, key, _lowest_ids(table.filter(is_wanted), share), "id", 1)


def _write_sample(task: tuple[Store, Sequence[Section], str]) -> str:
    store, sections, version = task
    offered = gather(store, sections) if sections else _SCHEMA.empty_table()
    sample = _lowest_ids(offered, _SAMPLE_SIZE)
    key = f"models/background/{digest(sample.select(['id', 'name']).to_pydict(), version)}.parquet"
    write_table(store, key, sample)
    return key


def _lowest_ids(table: pa.Table, count: int) -> pa.Table:
    """Ids are digests, so the lowest are a fair sample, whatever order they arrived in."""
    table = table.sort_by([("id", "ascending"), ("name", "ascending")])
    _, firsts = np.unique(table["id"].to_numpy(zero_copy_only=False), return_index=True)
    return table.take(firsts[:count])


BACKGROUND = RunStage(name="background", version=1, inputs=[EMBEDDING], compute=_draw_sample)
