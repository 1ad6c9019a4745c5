"""Drop a host's stand-in for missing pictures, which comes back for many unrelated URLs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa

from cluster.store import Store
from cluster.store.regroup import Section, gather, scatter
from imglean.dataset.columns import numbers
from imglean.dataset.keys import digest
from imglean.pipeline.census import Batch
from imglean.pipeline.context import RunContext
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.regrouping import View, read_view
from imglean.pipeline.shuffle import shuffle
from imglean.pipeline.stage import RunResult, RunStage
from imglean.stages.filters.base import Filter, drop
from imglean.stages.filters.drawings import STYLE
from processing.reasons import Reason

# The unrelated URLs that make a stand-in. A shop may file one real photo under a few products.
_URLS_FOR_GRAPHIC, _URLS_FOR_PHOTO = 4, 10
_GRAPHIC = 0.2  # The probability of being a drawing.
_IMAGE_PATH = re.compile(r"\.(jpe?g|png|gif|webp|avif|heic|tiff?|bmp)$", re.IGNORECASE)
_DOWNLOADS = View(columns=("name", "id", "source", "final_url"))
_SCHEMA = pa.schema(dict.fromkeys(("answer", "request", "name", "id"), pa.string()))


def _count_repeats(context: RunContext) -> RunResult:
    """By name and id, for how many unrelated URLs a picture came. Rare ones are left out."""
    store, buckets = context.store, context.census.partitions
    tasks = {digest(batch, buckets): (store, batch, buckets) for batch in context.census.batches}
    answers = shuffle(context.engine, store, "repeats", _scatter_answers, tasks, buckets)
    work = [(store, sections) for sections in answers if sections]
    counts: dict[str | None, dict[str, int]] = defaultdict(dict)
    for found in context.engine.map(_repeats_in, work):
        for name, image_id, count in found:
            counts[name][image_id] = max(count, counts[name].get(image_id, 0))
    return RunResult(by_name=dict(counts))


def _scatter_answers(task: tuple[str, Store, Batch, int]) -> None:
    """Two answers are the same if one host gave the same bytes, or if they end at one address."""
    key, store, batch, buckets = task
    rows = []
    for row in read_view(store, batch, _DOWNLOADS).to_pylist():
        if row["id"] and "://" in row["source"]:
            url = urlsplit(row["source"])
            # After a file's name, a query only tracks the reader or defeats a cache.
            request = url.path if _IMAGE_PATH.search(url.path) else f"{url.path}?{url.query}"
            answers = filter(None, [f"{url.netloc} {row['id']}", row["final_url"]])
            rows += [row | {"answer": answer, "request": request} for answer in answers]
    scatter(store, key, pa.Table.from_pylist(rows, _SCHEMA), "answer", buckets)


def _repeats_in(task: tuple[Store, Sequence[Section]]) -> list[tuple[str | None, str, int]]:
    table = gather(*task)
    counts = table.group_by("answer", use_threads=False).aggregate([("request", "count_distinct")])
    counts = counts.filter(numbers(counts["request_count_distinct"]) >= _URLS_FOR_GRAPHIC)
    rows = table.join(counts, "answer", join_type="inner", use_threads=False).to_pylist()
    return [(row["name"], row["id"], row["request_count_distinct"]) for row in rows]


REPEATS = RunStage(name="repeats", version=1, compute=_count_repeats)


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    if not (repeats := context.own(REPEATS)):
        return table
    counts = np.array([repeats.get(image_id, 0) for image_id in table["id"].to_pylist()])
    is_graphic = numbers(context.measured(STYLE, table["id"])["drawing"]) > _GRAPHIC
    needed = np.where(is_graphic, _URLS_FOR_GRAPHIC, _URLS_FOR_PHOTO)
    details = [f"sent for {count:,} URLs" for count in counts]
    return drop(table, counts >= needed, Reason.PLACEHOLDER, detail=details)


FILTER = Filter(name="placeholders", version=2, inputs=[STYLE, REPEATS], apply=_apply)
