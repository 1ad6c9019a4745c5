"""Make the name stages' tasks: one for each bucket, and one for each slice of a large name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from cluster.store.regroup import bucket_of
from imglean.dataset.keys import digest
from imglean.dataset.labels import Labels
from imglean.dataset.schema import RESULT
from imglean.dataset.summaries import NameSummary, ResultIndex, name_order
from imglean.pipeline.bucket import BucketTask, NamePages
from imglean.pipeline.context import RunContext
from imglean.pipeline.regrouping import View
from imglean.pipeline.slicing import bucket_of_slice
from imglean.pipeline.stage import NameStage, RunResult, RunStage


class TaskPlanner:
    def __init__(
        self,
        context: RunContext,
        stages: Sequence[NameStage],
        running: Sequence[NameStage],
        pages: NamePages,
        existing: set[str],
    ) -> None:
        """`running` are those of `stages` that `--until` lets run. `existing` are their parts."""
        self._context, self._stages, self._pages, self._existing = context, stages, pages, existing
        sources = chain(pages.inputs, *(stage.inputs_with(context.models) for stage in running))
        self._views = [context.view(s) for s in sources if not isinstance(s, RunStage)]
        context.shuffle_by_name([View(), *self._views])
        self._keys = {stage.name: _key_with_settings(stage, context) for stage in running}
        self._labels = Labels.read(context.store).by_name()
        self.earlier = {summary.name: summary for summary in ResultIndex.read(context.store).names}

    def bucket_tasks(self) -> Iterator[BucketTask]:
        census, names = self._context.census, defaultdict(list)
        for name in sorted(census.names.keys() - census.slice_counts.keys(), key=name_order):
            names[bucket_of(name, census.buckets)].append(name)
        for bucket, own in sorted(names.items()):
            yield self._task(bucket, own, _only(self.earlier, own))

    def slice_tasks(self, name: str | None) -> list[BucketTask]:
        """A slice's task sees only that slice's earlier parts and groups of copies."""
        context, tasks = self._context, list[BucketTask]()
        count, groups = context.census.slice_counts[name], defaultdict[int, dict[str, str]](dict)
        if copies := context.copies:
            for image, group in context.result(copies).by_name.get(name, {}).items():
                groups[bucket_of(group, count)][image] = group
        earlier = self.earlier.get(name, NameSummary(name))
        earlier_parts = dict(zip(earlier.buckets, earlier.all_parts, strict=False))
        for number in range(count):
            bucket = bucket_of_slice(name, number, context.census.buckets)
            if context.by_name(View())[bucket]:
                parts = earlier_parts.get(bucket, {})
                task = self._task(bucket, [name], {name: NameSummary(name, parts=parts)})
                own = {copies.name: RunResult(by_name={name: groups[number]})} if copies else {}
                tasks.append(replace(task, results={**task.results, **own}))
        return tasks

    def has_outputs(self, summary: NameSummary) -> bool:
        return self._pages.is_finished(summary, self._existing)

    def _task(
        self, bucket: int, names: list[str | None], earlier: Mapping[str | None, NameSummary]
    ) -> BucketTask:
        context = self._context
        views: dict[str, dict[tuple[str, ...], Any]] = {}
        for view in self._views:
            views.setdefault(view.stage, {})[view.columns] = context.by_name(view)[bucket]
        results = {
            stage: RunResult(result.shared, _only(result.by_name, names))
            for stage, result in context.results.items()
        }
        return BucketTask(
            *(context.store, context.models, context.settings, self._stages, self._keys),
            pages=self._pages,
            bucket=bucket,
            names=names,
            rows=context.by_name(View())[bucket],
            views=views,
            results=results,
            labels=_only(self._labels, names),
            earlier=earlier,
            existing=frozenset(outputs_of(earlier.values(), self._pages) & self._existing),
        )


def outputs_of(names: Iterable[NameSummary], pages: NamePages) -> set[str]:
    """The keys of the names' parts and pages."""
    return {key for name in names for key in (*name.part_keys, *pages.keys(name.name))}


def _only(values: Mapping[str | None, Any], names: Iterable[str | None]) -> dict[str | None, Any]:
    return {name: values[name] for name in names if name in values}


def _key_with_settings(stage: NameStage, context: RunContext) -> str:
    values = [
        context.settings[section][key]
        for section, kinds in stage.settings.items()
        for kind in kinds
        for key in kind.model_fields
    ]
    seed = context.settings["seed"] if stage.reads_seed else None
    return digest(stage.key(context.models), RESULT.names, values, seed, context.retry_state)
