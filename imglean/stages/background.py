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
from imglean.stages.image_stages import DESCRIBE
from imglean.stages.keys import digest
from imglean.stages.regrouping import Census
from processing.arrays import Floats

_SAMPLE = 3000
_NEGATIVES = 1400
_STATE = "models/background.json"


@dataclass(frozen=True)
class Background:
    names: list[str | None]
    ids: list[str]
    features: Floats

    def negatives(self, name: str, own_ids: Collection[str]) -> Floats:
        pairs = enumerate(zip(self.names, self.ids, strict=True))
        others = [at for at, (other, image) in pairs if other != name and image not in own_ids]
        return self.features[others[:_NEGATIVES]]


def fit_background(
    engine: Engine, store: Store, census: Census, features: Sequence[Sequence[Section]], refit: bool
) -> str:
    """The sample's key. It stays until the run has doubled, so that a top-up reranks few names."""
    state = store.read_json(_STATE)
    if (
        state
        and not refit
        and state["version"] == DESCRIBE.version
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
    key = f"models/background/{digest(content, DESCRIBE.version)}.parquet"
    empty = pa.schema(
        {"id": pa.string(), "name": pa.string(), "features": pa.binary()}
    ).empty_table()
    write_table(store, key, sample or empty)
    store.write_json(
        _STATE,
        {"key": key, "version": DESCRIBE.version, "rows": census.rows, "names": census.names},
    )
    store.delete(store.list("models/background").keys() - {key})
    return key


@lru_cache(maxsize=1)
def load_background(store: Store, key: str) -> Background:
    columns = read_table(store, key).to_pydict()
    features = np.array([np.frombuffer(data, "<f2") for data in columns["features"]], np.float32)
    return Background(columns["name"], columns["id"], features)


def _sample_bucket(task: tuple[Store, Sequence[Section], int]) -> pa.Table:
    store, sections, share = task
    table = gather(store, sections).select(["id", "name", "features"])
    return _lowest(table.filter(table["features"].is_valid()), share)


def _lowest(table: pa.Table, count: int) -> pa.Table:
    table = table.sort_by([("id", "ascending"), ("name", "ascending")])
    _, firsts = np.unique(table["id"].to_numpy(zero_copy_only=False), return_index=True)
    return table.take(firsts[:count])
