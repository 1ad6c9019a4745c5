"""Run a list of name stages, and before them all that they read."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from cluster.engine import Engine
from cluster.progress import Progress
from cluster.run.rows import check_row_log
from cluster.store import Store
from imglean.dataset.steps import STEPS
from imglean.dataset.summaries import NameSummary, ResultIndex, name_order
from imglean.models.base import Models
from imglean.pipeline.bucket import NamePages
from imglean.pipeline.by_name import process_bucket
from imglean.pipeline.by_shard import delete_stale_parts, run_image_stages
from imglean.pipeline.by_slice import inputs_of, process_large_names
from imglean.pipeline.census import take_census
from imglean.pipeline.context import RunContext
from imglean.pipeline.planning import TaskPlanner, outputs_of
from imglean.pipeline.stage import (
    ImageStage,
    NameStage,
    RunStage,
    dependencies,
)

# Parts of stages that run format 1 had. Every processed run has the last.
_FORMAT_1_PARTS = [
    *(
        f"parts/by-name/{view}"
        for view in ("screened", "thumbnails", "styles", "features", "outlines")
    ),
    *(f"parts/{stage}" for stage in ("describe", "embed", "neural-outline", "screen")),
]


def run_stages(
    engine: Engine,
    store: Store,
    models: Models,
    settings: Mapping[str, Any],
    stages: Sequence[NameStage],
    pages: NamePages,
    until: str,
    refit: bool,
    progress: Progress,
    final_stages: Sequence[RunStage] = (),
) -> ResultIndex:
    """Bring the results up to date as far as the step `until`. `settings` are nested."""
    running = _within(stages, until)
    check_row_log(store)
    census = take_census(engine, store)
    image_stages = image_stages_for(stages, pages, until, models)
    timeout = settings["image_timeout"]
    run_image_stages(engine, store, models, image_stages, census.shards, timeout, progress)
    for stage in image_stages:
        current = {stage.part_key(models, shard) for shard in census.shards}
        delete_stale_parts(store, stage.name, current)

    copies = next((stage.copies for stage in running if stage.copies), None)
    context = RunContext(engine, store, models, settings, census, refit, progress, copies)
    for source in dependencies(running, models):
        if isinstance(source, RunStage):
            context.result(source)

    existing = {key for stage in stages for key in store.list(f"parts/{stage.name}")}
    existing |= set(store.list("report/names"))
    planner = TaskPlanner(context, stages, running, pages, existing)
    judged = [*_judge_small_names(context, planner), *_judge_large_names(context, planner)]
    names = sorted(judged, key=lambda summary: name_order(summary.name))
    added = [column for stage in stages for column in stage.columns]
    index = ResultIndex(census.last_row_file, names, added)
    index.write(store)
    store.delete(existing - outputs_of(names, pages))
    if store.list(_FORMAT_1_PARTS[-1]):
        store.delete(key for folder in _FORMAT_1_PARTS for key in store.list(folder))
    for final in final_stages:
        if all(source in image_stages for source in dependencies([final], models)):
            context.result(final)
    return index


def image_stages_for(
    stages: Sequence[NameStage], pages: NamePages, until: str, models: Models
) -> list[ImageStage]:
    """The image stages that are needed as far as the step `until`, each after its inputs."""
    needed = [*pages.inputs, *dependencies(_within(stages, until), models)]
    return list({stage.name: stage for stage in needed if isinstance(stage, ImageStage)}.values())


def _within(stages: Sequence[NameStage], until: str) -> list[NameStage]:
    return [stage for stage in stages if STEPS.index(stage.step) <= STEPS.index(until)]


def _judge_small_names(context: RunContext, planner: TaskPlanner) -> list[NameSummary]:
    """A bucket whose inputs have not changed is not read at all."""
    names: list[NameSummary] = []
    changed = []
    for task in planner.bucket_tasks():
        earlier = list(task.earlier.values())
        is_current = {summary.inputs for summary in earlier} == {task.key}
        if is_current and all(map(planner.has_outputs, earlier)):
            names += earlier
        else:
            changed.append(task)
    changed.sort(key=lambda task: -sum(section.length for section in task.rows))
    total = len(context.census.names)

    def report(done: int) -> None:
        context.progress.update("judging names", total * done // len(changed), total)

    if changed:
        report(0)
    return [*chain(names, *context.engine.map(process_bucket, changed, on_done=report))]


def _judge_large_names(context: RunContext, planner: TaskPlanner) -> list[NameSummary]:
    names, changed = [], []
    for name in context.census.slice_counts:
        tasks, earlier = planner.slice_tasks(name), planner.earlier.get(name)
        is_current = earlier and earlier.inputs == inputs_of(tasks)
        if earlier and is_current and planner.has_outputs(earlier):
            names.append(earlier)
        elif tasks:
            changed.append(tasks)
    return [*names, *process_large_names(context.engine, changed, context.progress)]
