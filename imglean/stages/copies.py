"""Near copies across the whole run: candidates by hash buckets, then a check of each new pair."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from cluster.engine import Engine
from cluster.progress import Progress
from cluster.store import Store
from cluster.store.regroup import Section, find_sections, gather, scatter
from cluster.store.tables import read_table, write_table
from imglean.dataset.keys import digest
from imglean.pipeline.context import RunContext
from imglean.pipeline.regrouping import Batch, Census, View, read_view, run_missing
from imglean.pipeline.stage import RunResult, RunStage
from imglean.stages.copy_hashes import COPY_HASHES
from imglean.stages.thumbnail import THUMBNAIL
from processing.arrays import Integers
from processing.dedup.index import BANDS, band_keys, best_candidates, groups_of, meetings

_FOLDER = "parts/copies"
_ROUNDS = "models/rounds.json"
_PAIRS_IN_TASK = 100

CopyGroups = dict[str | None, dict[str, str]]  # By name, then by id. Only images with near copies.
Pair = tuple[int, int]  # Images go by the first 64 bits of their ids here.


def _find_copies(context: RunContext) -> RunResult:
    engine, store, census, progress = (
        context.engine,
        context.store,
        context.census,
        context.progress,
    )
    version = COPY_GROUPS.key(context.models), context.retry_state
    codes, thumbnails = context.view(COPY_HASHES.select("codes")), context.view(THUMBNAIL)
    result = f"{_FOLDER}/groups/{digest(census.batches, version)}.json"
    if (stored := store.read_json(result)) is not None:
        return RunResult(by_name=dict(stored))
    progress.update("finding copies", 0, 1)
    tasks = {
        digest(it, census.buckets, version): (store, codes, it, census.buckets)
        for it in census.batches
    }
    keys = run_missing(engine, store, f"{_FOLDER}/bands", _scatter_bands, tasks)
    buckets = [(store, it) for it in find_sections(store, keys, census.buckets) if it]
    found = engine.map(_meet, buckets)
    candidates = (
        best_candidates(*map(np.concatenate, zip(*found, strict=True))).tolist() if found else []
    )
    confirmed = _confirmed(
        engine,
        store,
        census,
        thumbnails,
        [(a, b) for a, b in candidates],
        digest(version),
        progress,
    )

    images = {image for pair in confirmed for image in pair}
    rows = [
        it
        for part in engine.map(_rows_of, [(store, it, images) for it in census.batches if images])
        for it in part
    ]
    # A group goes by its member that was processed first, so no later copy changes its split.
    rounds = _rounds(store, census)
    ages = {_short(it): (bisect_left(rounds, file), it) for _, it, file in reversed(rows)}
    groups = groups_of([(ages[first], ages[second]) for first, second in confirmed])
    by_name: CopyGroups = defaultdict(dict)
    for name, image_id, _ in rows:
        by_name[name][image_id] = groups[ages[_short(image_id)]][1]
    store.delete(store.list(f"{_FOLDER}/groups"))
    store.write_json(result, list(by_name.items()))
    return RunResult(by_name=dict(by_name))


def _rounds(store: Store, census: Census) -> list[str]:
    """The last row file of each `process` so far."""
    rounds = sorted({*store.read_json(_ROUNDS, []), *(it[-1] for it in census.batches[-1:])})
    store.write_json(_ROUNDS, rounds)
    return rounds


def _confirmed(
    engine: Engine,
    store: Store,
    census: Census,
    thumbnails: View,
    pairs: list[Pair],
    version: str,
    progress: Progress,
) -> list[Pair]:
    """Verdicts are kept, so a top-up checks only its new pairs."""
    key = f"{_FOLDER}/verdicts/{version}.parquet"
    stored = read_table(store, key).to_pylist() if key in store.list(f"{_FOLDER}/verdicts") else []
    verdicts = {(row["first"], row["second"]): row["is_copy"] for row in stored}
    if new := [pair for pair in pairs if pair not in verdicts]:
        images = {image for pair in new for image in pair}
        tasks = [
            (store, thumbnails, batch, images, f"{_FOLDER}/scratch/{n}")
            for n, batch in enumerate(census.batches)
        ]
        places = {image: it for part in engine.map(_set_out, tasks) for image, it in part.items()}
        chunks = [
            new[start : start + _PAIRS_IN_TASK] for start in range(0, len(new), _PAIRS_IN_TASK)
        ]
        results = engine.map(
            _check,
            ((store, [(places[a], places[b]) for a, b in chunk]) for chunk in chunks),
            on_done=lambda done: progress.update(
                "finding copies", min(done * _PAIRS_IN_TASK, len(new)), len(new)
            ),
        )
        verdicts |= zip(new, (it for result in results for it in result), strict=True)
        first, second = np.array(list(verdicts), np.uint64).T.copy()
        write_table(
            store,
            key,
            pa.table({"first": first, "second": second, "is_copy": list(verdicts.values())}),
        )
        store.delete(store.list(f"{_FOLDER}/scratch"))
    progress.update("finding copies", len(new), len(new))
    return [pair for pair in pairs if verdicts[pair]]


def _scatter_bands(task: tuple[str, Store, View, Batch, int]) -> None:
    key, store, view, batch, buckets = task
    rows = read_view(store, batch, view).to_pylist()
    by_image = {_short(row["id"]): row["codes"] for row in rows if row["codes"]}
    images = np.repeat(
        np.array(list(by_image), np.uint64), [len(it) // 16 * BANDS for it in by_image.values()]
    )
    codes = np.repeat(
        np.frombuffer(b"".join(by_image.values()), "<u8").reshape(-1, 2), BANDS, axis=0
    )
    bands = np.resize(np.arange(BANDS, dtype=np.uint8), len(codes))
    table = pa.table({"image": images, "low": codes[:, 0], "high": codes[:, 1], "band": bands})
    scatter(store, key, table, band_keys(codes, bands) % buckets, buckets)


def _meet(task: tuple[Store, Sequence[Section]]) -> tuple[Integers, Integers]:
    images, low, high, bands = (column.to_numpy() for column in gather(*task).columns)
    return meetings(images, np.stack([low, high], axis=1), bands)


def _rows_of(task: tuple[Store, Batch, set[int]]) -> list[tuple[str | None, str, str]]:
    """The name, id and row file of each row with one of the images."""
    store, batch, images = task
    return [
        (row["name"], row["id"], key)
        for key in batch
        for row in read_table(store, key, ["name", "id"]).to_pylist()
        if row["id"] and _short(row["id"]) in images
    ]


def _set_out(task: tuple[Store, View, Batch, set[int], str]) -> dict[int, Section]:
    """Put the wanted thumbnails where any worker can read each by itself."""
    store, thumbnails, batch, images, key = task
    files = tuple(dict.fromkeys(file for *_, file in _rows_of((store, batch, images))))
    if not files:
        return {}
    view = read_view(store, files, thumbnails).to_pylist()
    wanted = {short: row["thumbnail"] for row in view if (short := _short(row["id"])) in images}
    store.write(key, list(wanted.values()))
    ends = np.cumsum([len(it) for it in wanted.values()]).tolist()
    return {
        image: Section(key, end - len(it), len(it))
        for (image, it), end in zip(wanted.items(), ends, strict=True)
    }


def _check(task: tuple[Store, list[tuple[Section, Section]]]) -> list[bool]:
    from processing.dedup.verification import are_copies
    from processing.images.decoding import decode

    store, pairs = task
    read = lru_cache(lambda place: store.read_range(place.key, place.offset, place.length))
    thumbnails = ((read(first), read(second)) for first, second in pairs)
    return [a == b or are_copies(decode(a).rgb, decode(b).rgb) for a, b in thumbnails]


def _short(image_id: str) -> int:
    return int(image_id[:16], 16)


COPY_GROUPS = RunStage(
    name="copies", version=2, inputs=[COPY_HASHES, THUMBNAIL], compute=_find_copies
)
