"""A bounded sample of the whole run, from which each name takes its negatives."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa

from cluster.engine import Engine
from cluster.store import Store
from cluster.store.regroup import Section, gather
from cluster.store.tables import read_table, write_table
from imglean.dataset.keys import digest
from imglean.pipeline.by_shard import part_key
from imglean.pipeline.regrouping import Census
from imglean.stages.image_stages import ImageStage
from processing.arrays import Floats
from processing.ranking.scoring import Negatives
from processing.weights import load_weights

_SAMPLE = 2000
_NEGATIVES = 800
_STATE = "models/background.json"


@dataclass(frozen=True)
class Background:
    names: list[str | None]
    ids: list[str]
    features: Floats
    generic: Floats

    def negatives(self, name: str, own_ids: Collection[str]) -> Negatives:
        pairs = enumerate(zip(self.names, self.ids, strict=True))
        others = [
            at for at, (other, image) in pairs if other not in (name, None) and image not in own_ids
        ]
        others = others[:_NEGATIVES]
        names = [str(self.names[at]) for at in others]
        return Negatives(self.generic, self.features[others], names)


def fit_background(
    engine: Engine,
    store: Store,
    census: Census,
    features: Sequence[Sequence[Section]],
    stage: ImageStage,
    refit: bool,
) -> str:
    """The sample's key. It stays until the run has doubled, so that a top-up reranks few names."""
    state = store.read_json(_STATE)
    if (
        state
        and not refit
        and state["version"] == part_key(stage, "")
        and census.rows < 2 * state["rows"]
        and census.names < 2 * state["names"]
    ):
        return str(state["key"])
    # Ids are digests, so the lowest are a fair sample, and the same whatever the arrival order.
    share = min(_SAMPLE, 2 * _SAMPLE // min(len(features), max(census.names // 4, 1)))
    tasks = [(store, sections, share) for sections in features if sections]
    sample = (
        _lowest(pa.concat_tables(engine.map(_sample_bucket, tasks)), _SAMPLE) if tasks else None
    )
    content = sample and sample.select(["id", "name"]).to_pydict()
    key = f"models/background/{digest(content, part_key(stage, ''))}.parquet"
    empty = pa.schema(
        {"id": pa.string(), "name": pa.string(), "features": pa.binary()}
    ).empty_table()
    write_table(store, key, sample or empty)
    store.write_json(
        _STATE,
        {"key": key, "version": part_key(stage, ""), "rows": census.rows, "names": census.names},
    )
    store.delete(store.list("models/background").keys() - {key})
    return key


@lru_cache(maxsize=1)
def load_background(store: Store, key: str, is_neural: bool) -> Background:
    columns = read_table(store, key).to_pydict()
    features = np.array([np.frombuffer(data, "<f2") for data in columns["features"]], np.float32)
    if is_neural:
        generic = load_weights("neural")["negatives"]
    else:
        generic = load_weights("negatives")["levels"] * load_weights("negatives")["step"]
    return Background(columns["name"], columns["id"], features, generic)


def _sample_bucket(task: tuple[Store, Sequence[Section], int]) -> pa.Table:
    store, sections, share = task
    table = gather(store, sections).select(["id", "name", "features"])
    return _lowest(table.filter(table["features"].is_valid()), share)


def _lowest(table: pa.Table, count: int) -> pa.Table:
    table = table.sort_by([("id", "ascending"), ("name", "ascending")])
    _, firsts = np.unique(table["id"].to_numpy(zero_copy_only=False), return_index=True)
    return table.take(firsts[:count])
