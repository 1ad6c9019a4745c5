"""Give back the space of pictures that no current row needs.

A shard keeps its key, so nothing is measured again. Rows give up their bytes before a shard loses
them, and readers find a picture whose offset is out of date. So a kill at any point does no harm.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import pyarrow as pa

from cluster.progress import Progress
from cluster.run.rows import check_row_log, current_rows, row_log
from cluster.run.shards import is_packed, pack_shard, read_shard
from cluster.store import Store
from imglean.dataset.columns import updated
from imglean.dataset.results import name_tables
from imglean.dataset.summaries import ResultIndex
from imglean.maintenance.checking import PLACE
from imglean.maintenance.findings import Compaction
from imglean.maintenance.purging import finish_removal
from imglean.maintenance.rewriting import (
    Change,
    delete_derived_parts,
    delete_leftovers,
    result_parts,
    rewrite_row_log,
    rewrite_rows,
)

Stored = tuple[str, str]  # A shard and an id.
Reasons = dict[str, dict[tuple[str | None, str], str]]  # By id, and then by name and source.

_COLUMNS = ["name", "source", "order", "reason", *PLACE]


def compact_run(store: Store, dropped: bool, progress: Progress) -> Compaction:
    """With `dropped`, also give up the pictures that every name has dropped. It needs the lease."""
    check_row_log(store)  # Otherwise the shards of a missing row file would pass for unused.
    before = sum(store.list().values())
    finish_removal(store)
    reasons, log = _dropped_everywhere(store) if dropped else {}, row_log(store).read(_COLUMNS)
    current = set(_stored(current_rows(log)))
    if reasons or set(_stored(log)) - current:
        _rewrite(store, partial(_released, current, reasons))
        log = row_log(store).read(_COLUMNS)

    places: dict[str, set[tuple[str, int, int]]] = defaultdict(set)
    for row in log.select(PLACE).drop_null().to_pylist():
        places[row["shard"]].add((row["id"], row["offset"], row["length"]))
    referenced, sizes = set(log["shard"].drop_null().to_pylist()), store.list("shards")
    loose = [
        key
        for key in sorted(referenced)
        if not is_packed([place[1:] for place in places[key]], sizes.get(key, 0))
    ]
    offsets: dict[Stored, int] = {}
    for done, key in enumerate(loose, 1):
        ids = {image_id for image_id, _, _ in places[key]}
        images = [image for image in read_shard(store, key) if image.id in ids]
        offsets |= {(key, image.id): image.offset for image in pack_shard(store, key, images)}
        progress.update("compacting", done, len(loose))
    if offsets:
        _rewrite(store, partial(_with_offsets, offsets))
    delete_leftovers(store, referenced)
    return Compaction(before, sum(store.list().values()), len(reasons))


def _dropped_everywhere(store: Store) -> Reasons:
    reasons: Reasons = defaultdict(dict)
    needed, columns = set(), ["id", "name", "source", "status", "reason", "offset"]
    for table in name_tables(store, columns):
        for row in table.select(columns).to_pylist():
            if row["status"] == "dropped":
                reasons[row["id"]][row["name"], row["source"]] = row["reason"]
            else:
                needed.add(row["id"])
    held = {row["id"] for row in row_log(store).read(["id", "offset"]).drop_null().to_pylist()}
    return {image: reasons[image] for image in reasons.keys() & held - needed}


def _rewrite(store: Store, change: Change) -> None:
    """The results go first, since a rerun works out from the row log what is left to do."""
    index = ResultIndex.read(store)
    for summary in index.names:
        for key in summary.latest_parts:
            if rewrite_rows(store, key, change) is not None:
                summary.inputs = summary.own_inputs = ""
    if index.names:
        index.write(store)
    delete_derived_parts(store, result_parts(index))
    rewrite_row_log(store, change)


def _released(current: set[Stored], reasons: Reasons, table: pa.Table) -> pa.Table:
    """Make rows let go of their bytes. A dropped one keeps its shard, which finds its measures."""
    rows = table.select(["name", "source", "id", "shard", "offset", "discarded"]).to_pylist()
    for row in rows:
        if row["shard"] and (row["shard"], row["id"]) not in current:
            row["shard"] = row["offset"] = None
        elif given := reasons.get(row["id"]):
            reason = given.get((row["name"], row["source"]), min(given.values()))
            row["offset"], row["discarded"] = None, row["discarded"] or reason
    columns = {name: [row[name] for row in rows] for name in ("shard", "offset", "discarded")}
    return updated(table, None, **columns)


def _with_offsets(offsets: Mapping[Stored, int], table: pa.Table) -> pa.Table:
    rows = table.select(["shard", "id", "offset"]).to_pylist()
    moved = [
        row["offset"] and offsets.get((row["shard"], row["id"]), row["offset"]) for row in rows
    ]
    return updated(table, offset=moved)


def _stored(table: pa.Table) -> list[Stored]:
    return [
        (row["shard"], row["id"]) for row in table.select(["shard", "id"]).drop_null().to_pylist()
    ]
