"""Group copies across the whole run: candidates by LSH buckets, then a check of a few pairs."""

from bisect import bisect_left
from collections import defaultdict

import numpy as np
import pyarrow as pa

from cluster.store import Store
from cluster.store.tables import read_table, write_table
from imglean.dataset.keys import digest
from imglean.pipeline.census import Batch, Census
from imglean.pipeline.context import RunContext
from imglean.pipeline.stage import RunResult, RunStage
from imglean.stages.copies.candidates import find_candidates
from imglean.stages.copies.numbers import image_number
from imglean.stages.copies.verification import LABEL, THUMBNAILS, Verifier
from imglean.stages.copy_hashes import COPY_HASHES
from imglean.stages.thumbnail import THUMBNAIL
from processing.arrays import Integers
from processing.dedup.grouping import (
    Pair,
    groups_of,
    verify_candidates,
    votes_needed,
)

_FOLDER = "parts/copies"
GROUPS_FOLDER = f"{_FOLDER}/groups"
_ROUNDS = "models/rounds.json"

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
    context.progress.update(LABEL, 0, 1)
    groups = _groups(context, _confirmed_pairs(context, *find_candidates(context, version)))
    store.delete(store.list(GROUPS_FOLDER))
    store.write_json(key, list(groups.items()))
    return RunResult(by_name=groups)


def _confirmed_pairs(context: RunContext, pairs: Integers, votes: Integers) -> list[Pair]:
    """Verdicts are stored, so that a top-up verifies only new pairs, and parts no group."""
    store, folder = context.store, f"{_FOLDER}/verdicts"
    key, stored = f"{folder}/{COPY_GROUPS.key(context.models)}.parquet", store.list(folder)
    rows = read_table(store, key).to_pylist() if key in stored else []
    known = {(row["first"], row["second"]): row["is_copy"] for row in rows}
    verifier = Verifier(context)
    verdicts = verify_candidates(
        pairs, votes, verifier.verify, known, votes_needed(context.census.rows)
    )
    if verdicts != known:
        first, second = np.array(list(verdicts), np.uint64).reshape(-1, 2).T.copy()
        is_copy = pa.array(verdicts.values(), pa.bool_())
        write_table(store, key, pa.table({"first": first, "second": second, "is_copy": is_copy}))
    store.delete([*store.list(THUMBNAILS), *stored.keys() - {key}])
    context.progress.update(LABEL, verifier.done, verifier.done)
    return [pair for pair, is_copy in verdicts.items() if is_copy]


def _groups(context: RunContext, confirmed: list[Pair]) -> CopyGroups:
    """A group takes the id of its first-processed member, so no later copy changes its split."""
    store, census = context.store, context.census
    images = {image for pair in confirmed for image in pair}
    tasks = [(store, batch, images) for batch in census.batches if images]
    rows = [row for found in context.engine.map(_rows_of, tasks) for row in found]
    rounds = _rounds(store, census)
    ages = {
        image_number(image_id): (bisect_left(rounds, file), image_id)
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
        if group := eldest.get(ages[image_number(image_id)]):  # A repair may have lost its partner.
            groups[name][image_id] = group[1]
    return dict(groups)


def _rounds(store: Store, census: Census) -> list[str]:
    """Record this `process`, and give the last row file of each one so far."""
    rounds = sorted({*store.read_json(_ROUNDS, []), *filter(None, [census.last_row_file])})
    store.write_json(_ROUNDS, rounds)
    return rounds


def _rows_of(task: tuple[Store, Batch, set[int]]) -> list[tuple[str | None, str, str]]:
    """The name, id and row file of each row with one of the images."""
    store, batch, images = task
    return [
        (row["name"], row["id"], key)
        for key in batch
        for row in read_table(store, key, ["name", "id"]).to_pylist()
        if row["id"] and image_number(row["id"]) in images
    ]


COPY_GROUPS = RunStage(
    name="copies", version=4, inputs=[COPY_HASHES, THUMBNAIL], compute=_find_copies
)
