"""Take one bucket of names through their stages, redoing only what has changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import takewhile

import pyarrow as pa

from cluster.run.rows import Row, current_rows, to_table
from cluster.store import Store
from cluster.store.regroup import Section, gather
from cluster.store.tables import read_table, write_table
from imglean.dataset.keys import digest
from imglean.dataset.labels import NameLabels
from imglean.dataset.results import NameSummary, split_by_name
from imglean.dataset.schema import JUDGEMENT, RESULT
from imglean.dataset.verdict import with_labels
from imglean.paths import safe_key
from imglean.pipeline.regrouping import by_id
from imglean.report.name_page import REPORT_VERSION, write_name_page
from imglean.settings import Settings
from imglean.stages.background import load_background
from imglean.stages.copies import CopyGroups
from imglean.stages.name_stages import NAME_STAGES, Context


@dataclass(frozen=True)
class BucketTask:
    store: Store
    settings: Settings
    views: Mapping[str, Sequence[Section]]
    inputs: Mapping[str, object]  # For each stage to run, the versions and models behind it.
    background: str
    copy_groups: CopyGroups
    kinds: Mapping[str, str]
    labels: Mapping[str | None, NameLabels]
    earlier: Mapping[str | None, NameSummary]
    existing: frozenset[str]  # Those of the earlier parts and pages that are still there.

    @cached_property
    def key(self) -> str:
        """While this stays the same, so does every result of the bucket."""
        by_name = (sorted(it.items(), key=str) for it in (self.copy_groups, self.labels))
        versions = [it.version for it in NAME_STAGES], REPORT_VERSION
        settings = self.settings.model_dump(exclude={"crawl", "identify"})
        return digest(self.views, self.inputs, self.kinds, settings, versions, *by_name)


def process_bucket(task: BucketTask) -> list[NameSummary]:
    store = task.store
    view = cache(lambda view: by_id(store, task.views[view]))
    background = partial(load_background, store, task.background, task.settings.models == "neural")
    summaries = []
    for name, table in split_by_name(current_rows(gather(store, task.views["rows"]))):
        kind, labels = task.kinds.get(name or "", "object"), task.labels.get(name, {})
        context = Context(store, task.settings, view, background, kind, labels)
        summaries.append(replace(_process_name(task, context, name, table), inputs=task.key))
    return summaries


def _process_name(
    task: BucketTask, context: Context, name: str | None, table: pa.Table
) -> NameSummary:
    store, earlier = task.store, task.earlier.get(name, NameSummary(name))
    table = table.sort_by([("order", "ascending"), ("source", "ascending")])
    groups = task.copy_groups.get(name, {})
    key = digest(table.to_pydict(), groups)
    summary = NameSummary(name, labels=digest(context.labels))
    rows: list[Row] | None = None
    for stage in NAME_STAGES:
        if not stage.applies(context) or (stage.follows and stage.follows not in summary.parts):
            continue
        if (stage.follows or stage.name) not in task.inputs and not stage.reads_rows_only:
            # `--until` stopped short. Later results stand for as long as their input does.
            if (
                _has_same_input(stage.name, summary, earlier)
                and earlier.parts[stage.name] in task.existing
            ):
                key = summary.parts[stage.name] = earlier.parts[stage.name]
            continue
        inputs = key, stage.version, stage.choices(context), task.inputs.get(stage.name)
        key = part = f"parts/{stage.name}/{digest(*inputs)}.parquet"
        if rows is not None or part not in task.existing:
            if rows is None and summary.parts:
                rows = read_table(store, summary.latest_part).to_pylist()
            elif rows is None:
                rows = [row | dict.fromkeys(JUDGEMENT.names) for row in table.to_pylist()]
                for row in rows:
                    row["copy_group"] = groups.get(row["id"], row["id"])
            stage.apply(rows, context)
            rows.sort(key=lambda row: (row["status"] != "kept", -(row["score"] or 0)))
            write_table(store, part, result := to_table(rows, RESULT))
        summary.parts[stage.name] = part

    summary.page = digest(summary.latest_part, summary.labels, REPORT_VERSION)
    if summary.page == earlier.page and f"report/names/{safe_key(name)}.html" in task.existing:
        return earlier
    result = with_labels(result if rows else read_table(store, summary.latest_part), context.labels)
    summary.count(result)
    rows = rows if rows and not context.labels else result.to_pylist()
    if "shapes" in summary.parts:
        summary.prototypes = sum(row["cluster_place"] == 0 for row in rows)
    summary.drawings = write_name_page(store, summary, rows, context.view("thumbnails"))
    return summary


def _has_same_input(stage: str, summary: NameSummary, earlier: NameSummary) -> bool:
    """Whether the earlier result of `stage` came after just the parts that `summary` has."""
    before = takewhile(lambda part: part[0] != stage, earlier.parts.items())
    return stage in earlier.parts and dict(before) == summary.parts
