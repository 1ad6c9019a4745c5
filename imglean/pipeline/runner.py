"""The order of the stages."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import TypeVar

from cluster.engine import Engine
from cluster.progress import Progress
from cluster.store import Store
from cluster.store.regroup import bucket_of
from imglean.dataset.kinds import read_kinds
from imglean.dataset.labels import read_labels
from imglean.dataset.results import STAGES, NameSummary, ResultIndex, name_order
from imglean.paths import safe_key
from imglean.pipeline.by_name import BucketTask, process_bucket
from imglean.pipeline.by_shard import part_key, run_image_stage
from imglean.pipeline.regrouping import View, regroup, take_census
from imglean.settings import Settings
from imglean.stages.background import fit_background
from imglean.stages.copies import find_copies
from imglean.stages.image_stages import DESCRIBE, EMBED, NEURAL_OUTLINE, OUTLINE, SCREEN
from imglean.stages.name_stages import NAME_STAGES

T = TypeVar("T")
Name = TypeVar("Name", bound=str | None)

_FAULT = ("fault", "fault_detail")
_SCREENED = View("screened", SCREEN, (*_FAULT, "junk", "drawing", "content"))
_THUMBNAILS = View("thumbnails", SCREEN, ("thumbnail",))
_OUTLINES = View("outlines", OUTLINE, (*_FAULT, *OUTLINE.columns))
# For each family of models and each stage of a name, the views of per-image stages that it needs.
_NEEDS = {
    "classic": {
        "filter": [_SCREENED, _THUMBNAILS],
        "rank": [View("features", DESCRIBE, (*_FAULT, "features"))],
        "shapes": [_OUTLINES],
    },
    "neural": {
        "filter": [_SCREENED, _THUMBNAILS, View("styles", EMBED, (*_FAULT, "drawing"))],
        "rank": [View("features", EMBED, (*_FAULT, "features"))],
        "shapes": [replace(_OUTLINES, stage=NEURAL_OUTLINE)],
    },
}


def run_stages(
    engine: Engine, store: Store, settings: Settings, until: str, refit: bool, progress: Progress
) -> ResultIndex:
    census = take_census(engine, store)
    views = {"rows": regroup(engine, store, census, View("rows"))}
    inputs: dict[str, object] = {}
    background = ""
    for name in STAGES[: STAGES.index(until) + 1]:
        needs = _NEEDS[settings.models or "classic"][name]
        stages = {view.stage.name: view.stage for view in needs if view.stage}
        for stage in stages.values():
            run_image_stage(engine, store, stage, census.shards, settings.image_timeout, progress)
            _keep_only(store, stage.name, {part_key(stage, shard) for shard in census.shards})
        views |= {view.name: regroup(engine, store, census, view) for view in needs}
        if name == "rank":
            background = fit_background(engine, store, census, views["features"], stage, refit)
        inputs[name] = [part_key(stage, "") for stage in stages.values()], background

    def by_bucket(values: Mapping[Name, T]) -> list[dict[Name, T]]:
        buckets: list[dict[Name, T]] = [{} for _ in range(census.buckets)]
        for name, value in values.items():
            buckets[bucket_of(name, census.buckets)][name] = value
        return buckets

    copy_groups = by_bucket(find_copies(engine, store, census, progress))
    kinds, labels = by_bucket(read_kinds(store)), by_bucket(read_labels(store))
    earlier = by_bucket({it.name: it for it in ResultIndex.read(store).names})
    existing = {key for stage in NAME_STAGES for key in store.list(f"parts/{stage.name}")}
    existing |= set(store.list("report/names"))
    names: list[NameSummary] = []
    tasks = []
    for bucket in filter(views["rows"].__getitem__, range(census.buckets)):
        outputs = {key for it in earlier[bucket].values() for key in _outputs(it)}
        task = BucketTask(
            store,
            settings,
            {view: sections[bucket] for view, sections in views.items()},
            inputs,
            background,
            copy_groups[bucket],
            kinds[bucket],
            labels[bucket],
            earlier[bucket],
            frozenset(outputs & existing),
        )
        if {it.inputs for it in task.earlier.values()} == {task.key} and outputs <= existing:
            names += task.earlier.values()
        else:
            tasks.append(task)
    tasks.sort(key=lambda task: -sum(section.length for section in task.views["rows"]))
    progress.update("judging names", 0 if tasks else census.names, census.names)
    results = engine.map(
        process_bucket,
        tasks,
        on_done=lambda done: progress.update(
            "judging names", census.names * done // len(tasks), census.names
        ),
    )
    names = sorted(chain(names, *results), key=lambda it: name_order(it.name))
    index = ResultIndex(census.batches[-1][-1] if census.batches else "", names)
    index.write(store)
    store.delete(existing - {key for it in names for key in _outputs(it)})
    return index


def _outputs(summary: NameSummary) -> list[str]:
    page = f"report/names/{safe_key(summary.name)}"
    return [*summary.parts.values(), f"{page}.html", f"{page}.jpg"]


def _keep_only(store: Store, stage: str, keys: set[str]) -> None:
    store.delete(store.list(f"parts/{stage}").keys() - keys)
