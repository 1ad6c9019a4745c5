"""Find the pairs of images that may be copies, with two shuffles."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from cluster.store import Store
from cluster.store.regroup import Section, gather, scatter
from imglean.dataset.keys import digest
from imglean.pipeline.census import Batch
from imglean.pipeline.context import RunContext
from imglean.pipeline.regrouping import View, read_view
from imglean.pipeline.shuffle import shuffle
from imglean.stages.copies.numbers import image_number
from imglean.stages.copy_hashes import COPY_HASHES
from processing.arrays import Integers
from processing.dedup.grouping import (
    offered_pairs,
    votes_needed,
)
from processing.dedup.lsh import band_keys, collisions, in_bands


def find_candidates(context: RunContext, version: str) -> tuple[Integers, Integers]:
    """Shuffle the codes by LSH bucket, and then the collisions by image.

    Gives the best (n, 2) pairs, with their votes.
    """
    engine, store, buckets = context.engine, context.store, context.census.partitions
    codes = context.view(COPY_HASHES.select("codes"))
    tasks: dict[str, tuple[object, ...]] = {
        digest(batch, buckets, version): (store, codes, batch, buckets)
        for batch in context.census.batches
    }
    bands = shuffle(engine, store, "copies/bands", _scatter_bands, tasks, buckets)
    tasks = {digest(sections): (store, sections, buckets) for sections in bands if sections}
    by_image = shuffle(engine, store, "copies/pairs", _scatter_collisions, tasks, buckets)
    offers = engine.map(
        _offer, [(store, own, votes_needed(context.census.rows)) for own in by_image if own]
    )
    none = np.empty((0, 2), np.uint64), np.empty(0, int)
    pairs, votes = map(np.concatenate, zip(none, *offers, strict=True))
    pairs, firsts = np.unique(pairs, axis=0, return_index=True)  # Both images may offer a pair.
    return pairs, votes[firsts]


def _scatter_bands(task: tuple[str, Store, View, Batch, int]) -> None:
    key, store, view, batch, buckets = task
    rows = read_view(store, batch, view).to_pylist()
    by_image = {image_number(row["id"]): row["codes"] for row in rows if row["codes"]}
    images, codes, bands = in_bands(
        np.repeat(
            np.array(list(by_image), np.uint64), [len(own) // 16 for own in by_image.values()]
        ),
        np.frombuffer(b"".join(by_image.values()), "<u8").reshape(-1, 2),
    )
    table = pa.table({"image": images, "low": codes[:, 0], "high": codes[:, 1], "band": bands})
    scatter(store, key, table, band_keys(codes, bands) % buckets, buckets)


def _scatter_collisions(task: tuple[str, Store, Sequence[Section], int]) -> None:
    key, store, sections, buckets = task
    images, low, high, bands = (column.to_numpy() for column in gather(store, sections).columns)
    pairs, votes = collisions(images, np.stack([low, high], axis=1), bands)
    images, partners = np.vstack([pairs, pairs[:, ::-1]]).T.copy()
    table = pa.table({"image": images, "partner": partners, "votes": np.tile(votes, 2)})
    scatter(store, key, table, images % buckets, buckets)


def _offer(task: tuple[Store, Sequence[Section], int]) -> tuple[Integers, Integers]:
    store, sections, min_votes = task
    images, partners, votes = (column.to_numpy() for column in gather(store, sections).columns)
    return offered_pairs(np.stack([images, partners], axis=1), votes, min_votes)
