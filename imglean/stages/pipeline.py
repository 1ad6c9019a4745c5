"""The order of the stages."""

from cluster.engine import Engine
from cluster.progress import Progress
from cluster.store import Store
from cluster.store.regroup import bucket_of
from imglean.paths import safe_key
from imglean.results import STAGES, NameSummary, ResultIndex, name_order
from imglean.settings import Settings
from imglean.stages.background import fit_background
from imglean.stages.by_name import BucketTask, process_bucket
from imglean.stages.by_shard import part_key, run_image_stage
from imglean.stages.copies import CopyGroups, find_copies
from imglean.stages.image_stages import DESCRIBE, EMBED, OUTLINE, SCREEN
from imglean.stages.name_stages import NAME_STAGES
from imglean.stages.regrouping import View, regroup, take_census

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
        "shapes": [_OUTLINES],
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

    copy_groups = find_copies(engine, store, census, progress)
    by_bucket: list[CopyGroups] = [{} for _ in range(census.buckets)]
    for member, groups in copy_groups.items():
        by_bucket[bucket_of(member, census.buckets)][member] = groups
    earlier: list[dict[str | None, NameSummary]] = [{} for _ in range(census.buckets)]
    for summary in ResultIndex.read(store).names:
        earlier[bucket_of(summary.name, census.buckets)][summary.name] = summary
    existing = {key for stage in NAME_STAGES for key in store.list(f"parts/{stage.name}")}
    existing |= set(store.list("report/names"))
    tasks = [
        BucketTask(
            store,
            settings,
            {view: sections[bucket] for view, sections in views.items()},
            inputs,
            background,
            by_bucket[bucket],
            earlier[bucket],
            frozenset(
                key for it in earlier[bucket].values() for key in _outputs(it) if key in existing
            ),
        )
        for bucket in range(census.buckets)
        if views["rows"][bucket]
    ]
    tasks.sort(key=lambda task: -sum(section.length for section in task.views["rows"]))
    progress.update("judging names", 0, census.names)
    results = engine.map(
        process_bucket,
        tasks,
        on_done=lambda done: progress.update(
            "judging names", census.names * done // len(tasks), census.names
        ),
    )
    names = sorted((it for result in results for it in result), key=lambda it: name_order(it.name))
    index = ResultIndex(census.batches[-1][-1] if census.batches else "", names)
    index.write(store)
    store.delete(existing - {key for it in names for key in _outputs(it)})
    return index


def _outputs(summary: NameSummary) -> list[str]:
    page = f"report/names/{safe_key(summary.name)}"
    return [*summary.parts.values(), f"{page}.html", f"{page}.jpg"]


def _keep_only(store: Store, stage: str, keys: set[str]) -> None:
    store.delete(store.list(f"parts/{stage}").keys() - keys)
