"""Run a per-image stage over shards. An image that kills its worker is found and left out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, islice

import pyarrow as pa

from cluster.engine import CRASHED, Engine
from cluster.engine.watchdog import exit_if_stuck
from cluster.progress import Progress
from cluster.run.rows import Row, to_table
from cluster.run.shards import read_shard
from cluster.store import Store
from cluster.store.tables import read_table, write_table
from imglean.dataset.keys import digest
from imglean.stages.image_stages import SCREEN, ImageStage
from processing.reasons import Reason, Refusal

_BATCH = 32


def part_key(stage: ImageStage, shard: str) -> str:
    return f"parts/{stage.name}/{digest(shard, stage.version, SCREEN.version)}.parquet"


@dataclass(frozen=True)
class _Task:
    store: Store
    stage: ImageStage
    shard: str
    timeout: float
    crashers: frozenset[str] = frozenset()


def run_image_stage(
    engine: Engine,
    store: Store,
    stage: ImageStage,
    shards: Mapping[str, int],
    timeout: float,
    progress: Progress,
) -> None:
    """`shards` gives the number of images in each."""
    finished = store.list(f"parts/{stage.name}")
    # Largest first, so that no worker is left with a long task at the end.
    todo = sorted(
        (s for s in shards if part_key(stage, s) not in finished), key=lambda s: -shards[s]
    )
    if not todo:
        return
    tasks = [_Task(store, stage, shard, timeout) for shard in todo]
    images = list(accumulate(shards[shard] for shard in todo))
    progress.update(stage.label, 0, images[-1])
    results = engine.map(
        _measure_shard,
        tasks,
        on_done=lambda done: progress.update(stage.label, images[done - 1], images[-1]),
        allow_crashes=True,
    )
    for task, result in zip(tasks, results, strict=True):
        if result is CRASHED:
            progress.note("An image crashes or hangs its worker. Isolating it.")
            engine.map(_measure_shard, [replace(task, crashers=_find_crashers(engine, task))])


def _find_crashers(engine: Engine, task: _Task) -> frozenset[str]:
    [places] = engine.map(_places, [task])
    trials = ((task, *place) for place in places.values())
    results = engine.map(_try_image, trials, allow_crashes=True)
    return frozenset(it for it, result in zip(places, results, strict=True) if result is CRASHED)


def _places(task: _Task) -> dict[str, tuple[int, int]]:
    return {it.id: (it.offset, len(it.data)) for it in read_shard(task.store, task.shard)}


def _try_image(trial: tuple[_Task, int, int]) -> None:
    task, offset, length = trial
    _measure(task, "", task.store.read_range(task.shard, offset, length))


def _measure_shard(task: _Task) -> None:
    store, stage = task.store, task.stage
    unusable: set[str] = set()
    if not stage.is_first:
        screened = read_table(store, part_key(SCREEN, task.shard), ["id", "fault"]).to_pylist()
        unusable = {row["id"] for row in screened if row["fault"]}
    images = (image for image in read_shard(store, task.shard) if image.id not in unusable)
    rows: list[Row] = []
    while batch := [
        {"id": it.id} | _measure(task, it.id, it.data) for it in islice(images, _BATCH)
    ]:
        if stage.finish and (measured := [row for row in batch if "fault" not in row]):
            stage.finish(measured)
        rows += batch
    schema = pa.schema(dict.fromkeys(("id", "fault", "fault_detail"), pa.string()) | stage.columns)
    write_table(store, part_key(stage, task.shard), to_table(rows, schema))


def _measure(task: _Task, image_id: str, data: bytes) -> Row:
    if image_id in task.crashers:
        return {"fault": Reason.CRASHED.value}
    try:
        with exit_if_stuck(task.timeout):
            return task.stage.measure(data)
    except Refusal as refusal:
        return {"fault": refusal.reason.value, "fault_detail": refusal.detail}
