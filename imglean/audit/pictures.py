"""Read the pictures to audit, with what has been measured of them."""

from collections import defaultdict

import pyarrow as pa

from cluster.run.rows import Row
from cluster.store import Store
from imglean.dataset.columns import equals
from imglean.dataset.results import name_tables
from imglean.models.base import Models
from imglean.stages.copies import stored_groups
from imglean.stages.copy_hashes import COPY_HASHES
from imglean.stages.filters.junk import JUNK
from imglean.stages.stored import stored_rows
from processing.reasons import Reason

_COLUMNS = [
    *("name", "source", "id", "split", "label", "status", "reason", "detail", "provider"),
    *("width", "height", "format", "shard", "offset", "length", "licence", "curated"),
]
_SET_ASIDE = (Reason.REJECTED, Reason.EXCLUDED)


def audited_rows(store: Store, models: Models) -> list[Row]:
    """The rows to audit. Each has its `group` of copies, or else a `fault` that makes it unusable.

    A local file counts even if `process` dropped it, since it is still in the user's dataset. A
    download counts only if it is kept. What the user has rejected or excluded never does.
    """
    rows = [
        row
        for table in name_tables(store, _COLUMNS)
        for row in _own_or_kept(table).select(_COLUMNS).to_pylist()
        # `compact --dropped` leaves a row its id, and no bytes.
        if row["reason"] not in _SET_ASIDE and not (row["id"] and row["offset"] is None)
    ]
    by_shard: dict[str | None, list[Row]] = defaultdict(list)
    for row in rows:
        by_shard[row["shard"] if row["status"] != "failed" else None].append(row)
    for row in by_shard.pop(None, []):
        row |= {"fault": row["reason"], "fault_detail": row["detail"]}
    groups = stored_groups(store)
    for shard, members in by_shard.items():
        hashes = stored_rows(store, models, COPY_HASHES.select("content", "is_grey"), str(shard))
        junk = stored_rows(store, models, JUNK.select("junk"), str(shard))
        for row in members:
            row |= hashes[row["id"]] | {"group": groups.get(row["id"], row["id"])}
            if junk[row["id"]]["junk"] == Reason.BLANK and row["label"] != "accepted":
                row["fault"] = Reason.BLANK.value
    return rows


def _own_or_kept(table: pa.Table) -> pa.Table:
    return table.filter(equals(table, "provider", "file") | equals(table, "status", "kept"))
