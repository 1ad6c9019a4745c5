"""Take one bucket of names through their stages, redoing only what has changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import pyarrow as pa

from cluster.run.rows import Row, current_rows, to_table
from cluster.store import Store
from cluster.store.regroup import Section, gather
from cluster.store.tables import read_table, write_table
from imglean.paths import safe_key
from imglean.report.name_page import REPORT_VERSION, write_name_page
from imglean.results import JUDGEMENT, RESULT, NameSummary, split_by_name
from imglean.settings import Settings
from imglean.stages.background import load_background
from imglean.stages.copies import CopyGroups
from imglean.stages.keys import digest
from imglean.stages.name_stages import NAME_STAGES, Context
from imglean.stages.regrouping import by_id


@dataclass(frozen=True)
class BucketTask:
    store: Store
    settings: Settings
    views: Mapping[str, Sequence[Section]]
    inputs: Mapping[str, object]  # For each stage to run, the versions and models behind it.
    background: str
    copy_groups: CopyGroups
    earlier: Mapping[str | None, NameSummary]
    existing: frozenset[str]  # Those of the earlier parts and pages that are still there.


def process_bucket(task: BucketTask) -> list[NameSummary]:
    store = task.store
    context = Context(
        store,
        task.settings,
        cache(lambda view: by_id(store, task.views[view])),
        lambda: load_background(store, task.background, task.settings.models == "neural"),
    )
    rows = current_rows(gather(store, task.views["rows"]))
    return [_process_name(task, context, name, table) for name, table in split_by_name(rows)]


def _process_name(
    task: BucketTask, context: Context, name: str | None, table: pa.Table
) -> NameSummary:
    store, earlier = task.store, task.earlier.get(name, NameSummary(name))
    table = table.sort_by([("order", "ascending"), ("source", "ascending")])
    groups = task.copy_groups.get(name, {})
    key = digest(table.to_pydict(), groups)
    summary = NameSummary(name)
    rows: list[Row] | None = None
    for stage in NAME_STAGES:
        if stage.name == "cut" and "rank" not in summary.parts:
            continue
        if stage.name != "cut" and stage.name not in task.inputs:
            # `--until` stopped short. Later results stand for as long as their input does.
            if rows is None and earlier.parts.get(stage.name) in task.existing:
                key = summary.parts[stage.name] = earlier.parts[stage.name]
            continue
        inputs = key, stage.version, stage.settings(task.settings), task.inputs.get(stage.name)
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
            write_table(store, part, to_table(rows, RESULT))
        summary.parts[stage.name] = part

    summary.page = digest(summary.latest_part, REPORT_VERSION)
    if summary.page == earlier.page and f"report/names/{safe_key(name)}.html" in task.existing:
        return earlier
    rows = rows or read_table(store, summary.latest_part).to_pylist()
    summary.count(to_table(rows, RESULT))
    if "shapes" in summary.parts:
        summary.prototypes = sum(row["cluster_place"] == 0 for row in rows)
    summary.drawings = write_name_page(store, summary, rows, context.view("thumbnails"))
    return summary
