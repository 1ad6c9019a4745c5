"""Run a list of name stages, and before them all that they read."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, TypeVar

from cluster.engine import Engine
from cluster.progress import Progress
from cluster.run.rows import check_row_log
from cluster.store import Store
from cluster.store.regroup import bucket_of
from imglean.dataset.keys import digest
from imglean.dataset.labels import Labels
from imglean.dataset.results import NameSummary, ResultIndex, name_order
from imglean.dataset.schema import RESULT
from imglean.dataset.steps import STEPS
from imglean.models.base import Models
from imglean.pipeline.by_name import BucketTask, NamePages, process_bucket
from imglean.pipeline.by_shard import delete_stale_parts, run_image_stages
from imglean.pipeline.context import RunContext
from imglean.pipeline.regrouping import View, take_census
from imglean.pipeline.stage import (
    ImageStage,
    NameStage,
    RunResult,
    RunStage,
    columns_of,
    dependencies,
)

T = TypeVar("T")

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

    context = RunContext(engine, store, models, settings, census, refit, progress)
    for source in dependencies(running, models):
        if isinstance(source, RunStage):
            context.results[source.name] = source.compute(context)

    existing = {key for stage in stages for key in store.list(f"parts/{stage.name}")}
    existing |= set(store.list("report/names"))
    names = _judge_names(context, _bucket_tasks(context, stages, running, pages, existing))
    added = [column for stage in stages for column in stage.columns]
    index = ResultIndex(census.last_row_file, names, added)
    index.write(store)
    store.delete(existing - _outputs(names, pages))
    if store.list(_FORMAT_1_PARTS[-1]):
        store.delete(key for folder in _FORMAT_1_PARTS for key in store.list(folder))
    return index


def image_stages_for(
    stages: Sequence[NameStage], pages: NamePages, until: str, models: Models
) -> list[ImageStage]:
    """The image stages that are needed as far as the step `until`, each after its inputs."""
    needed = [*pages.inputs, *dependencies(_within(stages, until), models)]
    return list({stage.name: stage for stage in needed if isinstance(stage, ImageStage)}.values())


def _within(stages: Sequence[NameStage], until: str) -> list[NameStage]:
    return [stage for stage in stages if STEPS.index(stage.step) <= STEPS.index(until)]


def _bucket_tasks(
    context: RunContext,
    stages: Sequence[NameStage],
    running: Sequence[NameStage],
    pages: NamePages,
    existing: set[str],
) -> list[BucketTask]:
    store, models, count = context.store, context.models, context.census.buckets

    def by_bucket(values: Mapping[str | None, T]) -> list[dict[str | None, T]]:
        buckets: list[dict[str | None, T]] = [{} for _ in range(count)]
        for name, value in values.items():
            buckets[bucket_of(name, count)][name] = value
        return buckets

    sources = chain(pages.inputs, *(stage.inputs_with(models) for stage in running))
    views = [context.view(columns_of(s)) for s in sources if not isinstance(s, RunStage)]
    own = {name: by_bucket(result.by_name) for name, result in context.results.items()}
    labels = by_bucket(Labels.read(store).by_name())
    earlier = by_bucket({summary.name: summary for summary in ResultIndex.read(store).names})
    keys = {stage.name: _key_with_settings(stage, context) for stage in running}
    tasks = []
    for bucket, rows in enumerate(context.by_name(View())):
        if not rows:
            continue
        sections: dict[str, dict[tuple[str, ...], Any]] = {}
        for view in views:
            sections.setdefault(view.stage, {})[view.columns] = context.by_name(view)[bucket]
        results = {n: RunResult(r.shared, own[n][bucket]) for n, r in context.results.items()}
        present = frozenset(_outputs(list(earlier[bucket].values()), pages) & existing)
        common = store, models, context.settings, stages, keys, pages
        tasks.append(
            BucketTask(*common, rows, sections, results, labels[bucket], earlier[bucket], present)
        )
    return tasks


def _key_with_settings(stage: NameStage, context: RunContext) -> str:
    values = [
        context.settings[section][key]
        for section, kinds in stage.settings.items()
        for kind in kinds
        for key in kind.model_fields
    ]
    seed = context.settings["seed"] if stage.reads_seed else None
    return digest(stage.key(context.models), RESULT.names, values, seed, context.retry_state)


def _judge_names(context: RunContext, tasks: Sequence[BucketTask]) -> list[NameSummary]:
    """A bucket whose inputs have not changed is not read at all."""
    names: list[NameSummary] = []
    changed = []
    for task in tasks:
        earlier = list(task.earlier.values())
        is_current = {summary.inputs for summary in earlier} == {task.key}
        if is_current and _outputs(earlier, task.pages) <= task.existing:
            names += earlier
        else:
            changed.append(task)
    changed.sort(key=lambda task: -sum(section.length for section in task.rows))
    total = context.census.names

    def report(done: int) -> None:
        context.progress.update("judging names", total * done // len(changed), total)

    if changed:
        report(0)
    results = context.engine.map(process_bucket, changed, on_done=report)
    return sorted(chain(names, *results), key=lambda summary: name_order(summary.name))


def _outputs(names: Sequence[NameSummary], pages: NamePages) -> set[str]:
    return {key for name in names for key in (*name.parts.values(), *pages.keys(name.name))}
