"""Each shard's matching features, stored so that one image's can be read alone."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING

import pyarrow as pa

from cluster.engine import Engine
from cluster.progress import Progress
from cluster.run.rows import Row
from cluster.store import Store
from cluster.store.tables import read_table, write_table
from imglean.dataset.keys import digest
from imglean.identification.state import FOLDER
from imglean.pipeline.by_shard import part_key, run_image_stage
from imglean.stages.image_stages import ImageStage
from processing.retrieval.features import Features

if TYPE_CHECKING:
    from processing.arrays import Floats, Pixels

PLACE = pa.schema({"id": pa.string(), "file": pa.string(), "start": pa.int64(), "size": pa.int64()})


def extract_features(
    engine: Engine,
    store: Store,
    shards: Mapping[str, int],
    is_neural: bool,
    timeout: float,
    progress: Progress,
) -> list[str]:
    """Gives a file for each shard. Beside each is its `table_of`, with a row for each image."""
    stage = _NEURAL if is_neural else _CLASSIC
    files = {it: f"{FOLDER}/features/{digest(it, stage.name, stage.version)}" for it in shards}
    finished = store.list(f"{FOLDER}/features")
    todo = {shard: shards[shard] for shard, file in files.items() if table_of(file) not in finished}
    run_image_stage(engine, store, stage, todo, timeout, progress)
    engine.map(_pack, [(store, part_key(stage, shard), files[shard]) for shard in todo])
    store.delete(store.list(f"parts/{stage.name}"))
    return list(files.values())


def table_of(file: str) -> str:
    return f"{file}.parquet"


def read_features(store: Store, place: Row) -> Features:
    return Features.unpacked(store.read_range(place["file"], place["start"], place["size"]))


def all_features(store: Store, file: str) -> Iterator[tuple[str, Features]]:
    data = store.read(file)
    for row in read_table(store, table_of(file)).to_pylist():
        yield row["id"], Features.unpacked(data[row["start"] : row["start"] + row["size"]])


def embedding_of(rgb: "Pixels") -> "Floats":
    from processing.networks.encoders import dino_features, dino_input

    return dino_features([dino_input(rgb)])[0]  # type: ignore[no-any-return]


def _measure(data: bytes, is_neural: bool = False) -> Row:
    from processing.images.decoding import decode
    from processing.retrieval.extraction import INDEXED_POINTS, features_of
    from processing.retrieval.keypoints import SIDE

    features = features_of(picture := decode(data, SIDE), INDEXED_POINTS)
    if is_neural:
        features = replace(features, embedding=embedding_of(picture.rgb))
    return {"features": features.packed()}


def _measure_with_dino(data: bytes) -> Row:
    return _measure(data, is_neural=True)


def _pack(task: tuple[Store, str, str]) -> None:
    store, part, file = task
    table = read_table(store, part)
    table = table.filter(table["features"].is_valid())
    packed = table["features"].to_pylist()
    sizes = [len(it) for it in packed]
    starts = list(accumulate(sizes, initial=0))[:-1]
    store.write(file, packed)
    write_table(
        store,
        table_of(file),
        pa.table([table["id"], [file] * len(sizes), starts, sizes], schema=PLACE),
    )


_CLASSIC = ImageStage(
    "match", "indexing images", 1, _measure, {"features": pa.binary()}, is_first=True
)
_NEURAL = replace(_CLASSIC, name="neural-match", measure=_measure_with_dino)
