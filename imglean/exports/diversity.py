"""Order a name's pictures by their embeddings, for `--diverse`."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from cluster.engine import Engine
from cluster.kmeans import Loader, distributed_kmeans, joined
from cluster.store import Store
from imglean.models.base import Models
from imglean.stages.stored import embedded
from processing.arrays import Floats, Integers
from processing.auditing.diversity import MAX_ROUNDS, diverse_order, nearest_members
from processing.clustering.nearest import nearest
from processing.numeric import unit

_IN_PARTITION = 10_000  # Pictures. A name with more is clustered on the workers.
_MIN_FITTED, _FITTED_FOR_EACH = 100_000, 40  # Pictures that k-means sees, and for each cluster.


def embedded_order(
    run: Store,
    models: Models,
    pictures: pa.Table,
    diverse: int | None,
    seed: int,
    open_engine: Callable[[], Engine],
) -> Integers:
    """The rows that have an embedding, starting with the `diverse` most varied ones.

    `pictures` has the columns `id` and `shard`.
    """
    if len(pictures) <= _IN_PARTITION:
        places, embeddings = embedded(run, models, pictures)
        if diverse and len(places) > diverse:
            return places[diverse_order(embeddings, diverse, seed)]
        return places
    pictures = pictures.append_column("row", [np.arange(len(pictures))]).sort_by("shard")
    # Taken and not sliced, since a slice would travel with the whole table.
    ranges = np.array_split(np.arange(len(pictures)), math.ceil(len(pictures) / _IN_PARTITION))
    parts = [pictures.take(own) for own in ranges]
    with open_engine() as engine:
        centres = None
        if diverse and len(pictures) > diverse:
            step = max(len(pictures) // max(_MIN_FITTED, _FITTED_FOR_EACH * diverse), 1)
            loaders: list[Loader] = [partial(_points, run, models, part, step) for part in parts]
            values = len(pictures) // step * loaders[-1]().shape[1]
            options = {"values": values, "seed": seed, "max_rounds": MAX_ROUNDS}
            centres = distributed_kmeans(engine, joined(loaders), diverse, **options).centres
        found = engine.map(partial(_assigned, run, models, centres), parts)
    rows, labels, distances = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(rows)
    if centres is None:
        return np.sort(rows)
    chosen = nearest_members(labels[order], distances[order])
    return np.concatenate([rows[order][chosen], np.delete(rows[order], chosen)])


def _points(run: Store, models: Models, pictures: pa.Table, step: int) -> Floats:
    return unit(embedded(run, models, pictures[::step])[1])


def _assigned(
    run: Store, models: Models, centres: Floats | None, pictures: pa.Table
) -> tuple[Integers, Integers, Floats]:
    """Each embedded picture's `row`, its nearest centre and its squared distance."""
    places, embeddings = embedded(run, models, pictures)
    rows = pictures["row"].to_numpy()[places]
    if centres is None or not len(rows):
        return rows, np.zeros(len(rows), int), np.zeros(len(rows))
    return rows, *nearest(unit(embeddings), centres)
