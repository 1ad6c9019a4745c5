"""Run image stages over shards. An image that kills its worker is found and left out."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, islice
from typing import TYPE_CHECKING

from cluster.engine import CRASHED, Engine
from cluster.engine.watchdog import exit_if_stuck
from cluster.progress import Progress
from cluster.run.rows import Row, to_table
from cluster.run.shards import read_shard
from cluster.store import Store
from cluster.store.tables import read_table, write_table
from imglean.models.base import Models
from imglean.pipeline.stage import FAULT_COLUMNS, ImageStage, dependencies, stage_of
from processing.reasons import Reason, Refusal

if TYPE_CHECKING:
    from processing.images.decoding import Picture

_BATCH = 32
# An empty object under this folder marks an image whose fault may pass, such as a lack of memory.
RETRIES = "parts/retry"
_TRANSIENT = (Reason.CRASHED, Reason.OUT_OF_MEMORY)


@dataclass
class StageImage:
    """One stored image. It is decoded once at each size, however many stages ask for that."""

    id: str
    data: bytes
    results: dict[str, Row] = field(default_factory=dict)  # Of earlier stages, by their names.
    _decoded: dict[int, "Picture"] = field(default_factory=dict)

    def decoded(self, max_side: int) -> "Picture":
        from processing.images.decoding import decode  # The driver loads no decoder.

        if max_side not in self._decoded:
            self._decoded[max_side] = decode(self.data, max_side)
        return self._decoded[max_side]


@dataclass(frozen=True)
class _Task:
    store: Store
    models: Models
    stages: Sequence[ImageStage]  # Each comes after its inputs.
    shard: str
    timeout: float
    # For each stage that has a part for this shard, the ids of the images to measure again.
    retries: Mapping[str, Collection[str]]
    crashers: frozenset[str] = frozenset()

    @property
    def pending(self) -> list[ImageStage]:
        return [stage for stage in self.stages if self.retries.get(stage.name, True)]

    def is_wanted(self, stage: ImageStage, image_id: str) -> bool:
        return stage.name not in self.retries or image_id in self.retries[stage.name]


def run_image_stages(
    engine: Engine,
    store: Store,
    models: Models,
    stages: Sequence[ImageStage],
    shards: Mapping[str, int],
    timeout: float,
    progress: Progress,
) -> None:
    """Give each shard a part for each stage, in one pass. `shards` has their image counts."""
    parts = {key for stage in stages for key in store.list(f"parts/{stage.name}")}
    marked = retries_by_part(store)
    tasks = []
    # Largest first, so that no worker is left with a long task at the end.
    for shard in sorted(shards, key=lambda shard: -shards[shard]):
        keys = {stage.name: stage.part_key(models, shard) for stage in stages}
        retries = {name: marked.get(key, ()) for name, key in keys.items() if key in parts}
        if (task := _Task(store, models, stages, shard, timeout, retries)).pending:
            tasks.append(task)
    if not tasks:
        return
    pending = {stage.name: stage for task in tasks for stage in task.pending}.values()
    _fetch_models(pending, models, progress)
    label = ", ".join(dict.fromkeys(stage.label for stage in pending))
    embeds = any(models.pictures in stage.models_in(models) for stage in pending)
    model = models.pictures
    with model.accelerated(engine, progress) if embeds else nullcontext(model) as pictures:
        tasks = [replace(task, models=replace(models, pictures=pictures)) for task in tasks]
        _run_tasks(engine, tasks, [shards[task.shard] for task in tasks], label, progress)


def _run_tasks(
    engine: Engine, tasks: list[_Task], sizes: list[int], label: str, progress: Progress
) -> None:
    images = list(accumulate(sizes))
    progress.update(label, 0, images[-1])
    results = engine.map(
        _measure_shard,
        [_isolated(engine, task, set().union(*task.retries.values())) for task in tasks],
        on_done=lambda done: progress.update(label, images[done - 1], images[-1]),
        allow_crashes=True,
    )
    for task, result in zip(tasks, results, strict=True):
        if result is CRASHED:
            progress.note("An image crashes or hangs its worker. Isolating it.")
            engine.map(_measure_shard, [_isolated(engine, task)])


def retries_by_part(store: Store) -> dict[str, list[str]]:
    """For each part with faults that may pass, the ids of the images that have them."""
    marked: dict[str, list[str]] = {}
    for marker in store.list(RETRIES):
        part, _, image_id = marker.removeprefix(f"{RETRIES}/").rpartition("/")
        marked.setdefault(part, []).append(image_id)
    return marked


def delete_stale_parts(store: Store, stage: str, current: Collection[str]) -> None:
    if stale := store.list(f"parts/{stage}").keys() - current:
        marked = retries_by_part(store)
        store.delete([*stale, *(_marker(part, i) for part in stale for i in marked.get(part, ()))])


def _marker(part: str, image_id: str) -> str:
    return f"{RETRIES}/{part}/{image_id}"


def _fetch_models(stages: Collection[ImageStage], models: Models, progress: Progress) -> None:
    for stage in stages:
        for model in stage.models_in(models):
            model.fetch(progress)


def _isolated(engine: Engine, task: _Task, suspects: Collection[str] | None = None) -> _Task:
    """Try the suspects, or all images, one at a time, and record those that kill their worker."""
    if suspects is not None and not suspects:
        return task
    [places] = engine.map(_places, [task])
    places = {key: place for key, place in places.items() if suspects is None or key in suspects}
    trials = ((task, image_id, *place) for image_id, place in places.items())
    results = zip(places, engine.map(_try_image, trials, allow_crashes=True), strict=True)
    return replace(task, crashers=frozenset(key for key, result in results if result is CRASHED))


def _places(task: _Task) -> dict[str, tuple[int, int]]:
    images = read_shard(task.store, task.shard)
    return {image.id: (image.offset, len(image.data)) for image in images}


def _try_image(trial: tuple[_Task, str, int, int]) -> None:
    task, image_id, offset, length = trial
    image = StageImage(image_id, task.store.read_range(task.shard, offset, length))
    _fetch_models(task.stages, task.models, Progress())
    for stage in task.stages:
        _measure(task, stage, [image])


def _measure_shard(task: _Task) -> None:
    store, models = task.store, task.models
    _fetch_models(task.pending, models, Progress())
    rows: dict[str, dict[str, Row]] = {stage.name: {} for stage in task.stages}
    for stage in (*task.pending, *dependencies(task.pending, models)):
        if isinstance(stage, ImageStage) and stage.name in task.retries and not rows[stage.name]:
            stored = read_table(store, stage.part_key(models, task.shard)).to_pylist()
            rows[stage.name] = {row["id"]: row for row in stored}
    images = (StageImage(image.id, image.data) for image in read_shard(store, task.shard))
    while batch := list(islice(images, _BATCH)):
        for stage in task.stages:
            _measure(task, stage, [image for image in batch if task.is_wanted(stage, image.id)])
            for image in batch:
                if row := image.results.get(stage.name) or rows[stage.name].get(image.id):
                    image.results[stage.name] = rows[stage.name][image.id] = row
    for stage in task.pending:
        key, measured = stage.part_key(models, task.shard), rows[stage.name]
        failing = {image_id for image_id, row in measured.items() if row.get("fault") in _TRANSIENT}
        for image_id in failing:  # Before the part, which would otherwise pass for final.
            store.write(_marker(key, image_id), b"")
        write_table(store, key, to_table(list(measured.values()), stage.schema))
        store.delete(_marker(key, image) for image in {*task.retries.get(stage.name, ())} - failing)


def _measure(task: _Task, stage: ImageStage, images: Sequence[StageImage]) -> None:
    """Add the stage's row to each image's results. An input's fault is passed on."""
    inputs = [stage_of(source).name for source in stage.inputs_with(task.models)]
    measured: dict[str, Row] = {}
    for image in images:
        faults = [image.results[name] for name in inputs if image.results[name].get("fault")]
        if image.id in task.crashers:
            measured[image.id] = {"fault": Reason.CRASHED.value}
        elif faults:
            measured[image.id] = {column: faults[0].get(column) for column in FAULT_COLUMNS}
        else:
            measured[image.id] = _guarded(partial(stage.measure, image, task.models), task.timeout)
    sound = {image_id: row for image_id, row in measured.items() if "fault" not in row}
    if stage.finish and sound:
        measured |= zip(sound, stage.finish(list(sound.values()), task.models), strict=True)
    for image in images:
        image.results[stage.name] = {"id": image.id} | measured[image.id]


def _guarded(measure: Callable[[], Row], timeout: float) -> Row:
    try:
        with exit_if_stuck(timeout):
            return measure()
    except Refusal as refusal:
        return {"fault": refusal.reason.value, "fault_detail": refusal.detail}
    except MemoryError:
        return {"fault": Reason.OUT_OF_MEMORY.value}
