"""Group copies across the whole run: candidates by LSH buckets, then a check of a few pairs."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.store import Store
from cluster.store.regroup import Section, gather, read_sections, scatter
from cluster.store.tables import read_table, write_table
from imglean.dataset.keys import digest
from imglean.pipeline.census import Batch, Census
from imglean.pipeline.context import RunContext
from imglean.pipeline.regrouping import View, read_view
from imglean.pipeline.shuffle import shuffle
from imglean.pipeline.stage import RunResult, RunStage, part_key
from imglean.stages.copy_hashes import COPY_HASHES
from imglean.stages.thumbnail import THUMBNAIL
from processing.arrays import Integers
from processing.dedup.grouping import (
    Pair,
    groups_of,
    offered_pairs,
    verify_candidates,
    votes_needed,
)
from processing.dedup.lsh import band_keys, collisions, in_bands

_FOLDER = "parts/copies"
_THUMBNAILS = f"{_FOLDER}/thumbnails"
GROUPS_FOLDER = f"{_FOLDER}/groups"
_ROUNDS = "models/rounds.json"
_LABEL = "finding copies"
_MIN_PAIRS, _MAX_PAIRS, _TASKS = 100, 2000, 256  # Fewer, larger tasks make fewer requests.

CopyGroups = dict[str | None, dict[str, str]]  # By name, then by id. Only images with near copies.


def stored_groups(store: Store) -> dict[str, str]:
    """The group of each image that has near copies, as the stage last found them."""
    by_name = (own for key in store.list(GROUPS_FOLDER) for _, own in store.read_json(key, []))
    return {image_id: group for own in by_name for image_id, group in own.items()}


def _find_copies(context: RunContext) -> RunResult:
    store = context.store
    version = digest(COPY_GROUPS.key(context.models), context.retry_state)
    key = f"{GROUPS_FOLDER}/{digest(context.census.batches, version)}.json"
    if (stored := store.read_json(key)) is not None:
        return RunResult(by_name=dict(stored))
    context.progress.update(_LABEL, 0, 1)
    groups = _groups(context, _confirmed_pairs(context, *_candidates(context, version)))
    store.delete(store.list(GROUPS_FOLDER))
    store.write_json(key, list(groups.items()))
    return RunResult(by_name=groups)


def _candidates(context: RunContext, version: str) -> tuple[Integers, Integers]:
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


def _confirmed_pairs(context: RunContext, pairs: Integers, votes: Integers) -> list[Pair]:
    """Verdicts are stored, so that a top-up verifies only new pairs, and parts no group."""
    store, folder = context.store, f"{_FOLDER}/verdicts"
    key, stored = f"{folder}/{COPY_GROUPS.key(context.models)}.parquet", store.list(folder)
    rows = read_table(store, key).to_pylist() if key in stored else []
    known = {(row["first"], row["second"]): row["is_copy"] for row in rows}
    verifier = _Verifier(context)
    verdicts = verify_candidates(
        pairs, votes, verifier.verify, known, votes_needed(context.census.rows)
    )
    if verdicts != known:
        first, second = np.array(list(verdicts), np.uint64).reshape(-1, 2).T.copy()
        is_copy = pa.array(verdicts.values(), pa.bool_())
        write_table(store, key, pa.table({"first": first, "second": second, "is_copy": is_copy}))
    store.delete([*store.list(_THUMBNAILS), *stored.keys() - {key}])
    context.progress.update(_LABEL, verifier.done, verifier.done)
    return [pair for pair, is_copy in verdicts.items() if is_copy]


@dataclass
class _Verifier:
    """Compares pairs of thumbnails on the workers, round after round."""

    context: RunContext
    places: dict[int, Section] = field(default_factory=dict)  # Of the thumbnails extracted so far.
    done: int = 0

    def verify(self, pairs: list[Pair]) -> list[bool]:
        images = dict.fromkeys(image for pair in pairs for image in pair)
        self._extract([image for image in images if image not in self.places])
        places = [(self.places[first], self.places[second]) for first, second in pairs]
        size = min(max(len(pairs) // _TASKS, _MIN_PAIRS), _MAX_PAIRS)
        starts, total = range(0, len(pairs), size), self.done + len(pairs)
        results = self.context.engine.map(
            _verify,
            ((self.context.store, places[start : start + size]) for start in starts),
            # One is held back, since another round may follow.
            on_done=lambda tasks: self.context.progress.update(
                _LABEL, min(self.done + tasks * size, total - 1), total
            ),
        )
        self.done = total
        return [is_copy for result in results for is_copy in result]

    def _extract(self, images: list[int]) -> None:
        store, view = self.context.store, self.context.view(THUMBNAIL)
        wanted = np.array(images, np.uint64)
        tasks = [
            (store, view, batch, wanted, f"{_THUMBNAILS}/{self.done}-{number}")
            for number, batch in enumerate(self.context.census.batches if images else [])
        ]
        for places in self.context.engine.map(_extract_thumbnails, tasks):
            self.places |= places


def _groups(context: RunContext, confirmed: list[Pair]) -> CopyGroups:
    """A group takes the id of its first-processed member, so no later copy changes its split."""
    store, census = context.store, context.census
    images = {image for pair in confirmed for image in pair}
    tasks = [(store, batch, images) for batch in census.batches if images]
    rows = [row for found in context.engine.map(_rows_of, tasks) for row in found]
    rounds = _rounds(store, census)
    ages = {
        _number(image_id): (bisect_left(rounds, file), image_id)
        for _, image_id, file in reversed(rows)
    }
    eldest = groups_of(
        [
            (ages[first], ages[second])
            for first, second in confirmed
            if first in ages and second in ages
        ]
    )
    groups: CopyGroups = defaultdict(dict)
    for name, image_id, _ in rows:
        if group := eldest.get(ages[_number(image_id)]):  # A repair may have lost its partner.
            groups[name][image_id] = group[1]
    return dict(groups)


def _rounds(store: Store, census: Census) -> list[str]:
    """Record this `process`, and give the last row file of each one so far."""
    rounds = sorted({*store.read_json(_ROUNDS, []), *filter(None, [census.last_row_file])})
    store.write_json(_ROUNDS, rounds)
    return rounds


def _scatter_bands(task: tuple[str, Store, View, Batch, int]) -> None:
    key, store, view, batch, buckets = task
    rows = read_view(store, batch, view).to_pylist()
    by_image = {_number(row["id"]): row["codes"] for row in rows if row["codes"]}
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


def _rows_of(task: tuple[Store, Batch, set[int]]) -> list[tuple[str | None, str, str]]:
    """The name, id and row file of each row with one of the images."""
    store, batch, images = task
    return [
        (row["name"], row["id"], key)
        for key in batch
        for row in read_table(store, key, ["name", "id"]).to_pylist()
        if row["id"] and _number(row["id"]) in images
    ]


def _extract_thumbnails(task: tuple[Store, View, Batch, Integers, str]) -> dict[int, Section]:
    """Copy the images' thumbnails into one object, in the order in which they will be compared."""
    store, view, batch, images, key = task
    rows = read_view(store, batch, View(columns=("id", "shard"))).drop_null()
    is_wanted = np.isin(_numbers(rows["id"]), images)
    found: dict[int, bytes] = {}
    for shard in rows["shard"].filter(is_wanted).unique().to_pylist():
        part = read_table(store, part_key(view.stage, view.stage_key, shard), ["id", "thumbnail"])
        part = part.filter(pc.is_in(part["id"], rows["id"].filter(is_wanted))).drop_null()
        found |= dict(
            zip(_numbers(part["id"]).tolist(), part["thumbnail"].to_pylist(), strict=True)
        )
    ordered = images[np.isin(images, np.array(list(found), np.uint64))]
    thumbnails = {image: found[image] for image in ordered.tolist()}
    if thumbnails:
        store.write(key, list(thumbnails.values()))
    ends = np.cumsum([len(data) for data in thumbnails.values()]).tolist()
    return {
        image: Section(key, end - len(data), len(data))
        for (image, data), end in zip(thumbnails.items(), ends, strict=True)
    }


def _verify(task: tuple[Store, list[tuple[Section, Section]]]) -> list[bool]:
    from processing.dedup.verification import are_copies
    from processing.images.decoding import decode

    store, pairs = task
    data = read_sections(store, {place for pair in pairs for place in pair})
    thumbnails = ((data[first], data[second]) for first, second in pairs)
    return [a == b or are_copies(decode(a).rgb, decode(b).rgb) for a, b in thumbnails]


def _number(image_id: str) -> int:
    """The first 64 bits of an id, by which an image goes in arrays."""
    return int(image_id[:16], 16)


def _numbers(ids: pa.ChunkedArray) -> Integers:
    return np.array([_number(image_id) for image_id in ids.to_pylist()], np.uint64)


COPY_GROUPS = RunStage(
    name="copies", version=4, inputs=[COPY_HASHES, THUMBNAIL], compute=_find_copies
)
