"""Each shard's matching features, stored so that one image's can be read alone."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import accumulate

import pyarrow as pa

from cluster.engine import Engine
from cluster.progress import Progress
from cluster.run.rows import Row
from cluster.store import Store
from cluster.store.tables import read_table, write_table
from imglean.dataset.keys import digest
from imglean.identification.state import FOLDER
from imglean.models.base import Models
from imglean.pipeline.by_shard import (
    StageImage,
    delete_stale_parts,
    retries_by_part,
    run_image_stages,
)
from imglean.pipeline.stage import ImageStage
from processing.retrieval.features import Features

# Where an image's packed features lie.
ADDRESS = pa.schema(
    {"id": pa.string(), "file": pa.string(), "start": pa.int64(), "size": pa.int64()}
)


def extract_features(
    engine: Engine,
    store: Store,
    shards: Mapping[str, int],
    models: Models,
    timeout: float,
    progress: Progress,
) -> list[str]:
    """Write a feature file for each shard that lacks one, and return the keys of all.

    Beside each file is its `table_of`, with the address of each image's features.
    """

    files = {shard: feature_file(models, shard) for shard in shards}
    finished = store.list(f"{FOLDER}/features")
    todo = {shard: shards[shard] for shard, file in files.items() if table_of(file) not in finished}
    run_image_stages(engine, store, models, [_STAGE], todo, timeout, progress)
    parts, waiting = (
        {shard: _STAGE.part_key(models, shard) for shard in todo},
        retries_by_part(store),
    )
    # A shard with an image to try again gets a provisional file, and keeps its part.
    files |= {
        shard: feature_file(models, shard, *waiting.get(part, ())) for shard, part in parts.items()
    }
    engine.map(_pack, [(store, part, files[shard]) for shard, part in parts.items()])
    delete_stale_parts(store, _STAGE.name, waiting)
    return list(files.values())


def feature_file(models: Models, shard: str, *waiting: str) -> str:
    return f"{FOLDER}/features/{digest(shard, _STAGE.key(models), *waiting)}"


def table_of(file: str) -> str:
    return f"{file}.parquet"


def read_features(store: Store, address: Row) -> Features:
    return Features.unpacked(store.read_range(address["file"], address["start"], address["size"]))


def all_features(store: Store, file: str) -> Iterator[tuple[str, Features]]:
    data = store.read(file)
    for row in read_table(store, table_of(file)).to_pylist():
        yield row["id"], Features.unpacked(data[row["start"] : row["start"] + row["size"]])


def _measure(image: StageImage, models: Models) -> Row:
    from processing.retrieval.extraction import INDEXED_POINTS, features_of
    from processing.retrieval.keypoints import SIDE

    features = features_of(picture := image.decoded(SIDE), INDEXED_POINTS)
    if embedder := models.instances:
        features = replace(features, embedding=embedder.embed(picture.rgb))
    return {"features": features.packed()}


def _pack(task: tuple[Store, str, str]) -> None:
    store, part, file = task
    table = read_table(store, part)
    table = table.filter(table["features"].is_valid())
    write_features(store, file, table["id"].to_pylist(), table["features"].to_pylist())


def write_features(store: Store, file: str, ids: list[str], packed: list[bytes]) -> None:
    """Store the packed features of some images, and then the table that marks them finished."""
    sizes = [len(data) for data in packed]
    starts = list(accumulate(sizes, initial=0))[:-1]
    store.write(file, packed)
    write_table(
        store,
        table_of(file),
        pa.table([ids, [file] * len(sizes), starts, sizes], schema=ADDRESS),
    )


_STAGE = ImageStage(
    name="match",
    label="indexing",
    version=2,
    uses=lambda models: [models.instances],
    columns={"features": pa.binary()},
    measure=_measure,
)
