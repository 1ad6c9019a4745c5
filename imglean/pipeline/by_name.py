"""Judge the names of one bucket, and write their pages."""

from dataclasses import replace

import pyarrow as pa

from cluster.store.write_behind import write_behind
from imglean.dataset.keys import digest
from imglean.dataset.results import split_by_name
from imglean.dataset.summaries import NameSummary
from imglean.dataset.verdict import with_labels
from imglean.pipeline.bucket import BucketTask
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.name_table import NameTable


def process_bucket(task: BucketTask) -> list[NameSummary]:
    with write_behind(task.store) as write:
        context_of = task.contexts(write)
        return [
            replace(_process_name(task, context_of(name), rows), inputs=task.key)
            for name, rows in split_by_name(task.read_rows())
        ]


def _process_name(task: BucketTask, context: NameContext, rows: pa.Table) -> NameSummary:
    name = context.name
    earlier, labels = task.earlier.get(name, NameSummary(name)), task.labels.get(name, {})
    (table := NameTable(task, earlier.parts)).begin(rows)
    keys = [task.stage_key(stage, name) for stage in task.stages if stage.name in task.stage_keys]
    own_inputs = digest(table.key, keys, labels, task.pages.version)
    is_finished = task.pages.is_finished(earlier, task.existing)
    if earlier.page and earlier.own_inputs == own_inputs and is_finished:
        return earlier

    table.apply(task.stages, context)
    summary = NameSummary(name, parts=table.parts, own_inputs=own_inputs, labels=digest(labels))
    summary.page = digest(table.key, summary.labels, task.pages.version)
    if summary.page == earlier.page and is_finished:
        return replace(earlier, parts=table.parts, own_inputs=own_inputs)
    labelled = with_labels(table.read(), labels)
    summary.count(labelled)
    summary.count_prototypes(labelled)
    summary.drawings = task.pages.write(summary, labelled, context)
    return summary
