"""Keep the best of each group of copies, with the credits of the others."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.run.rows import Row
from imglean.dataset.columns import equals, updated
from imglean.dataset.schema import COPY_CREDIT
from imglean.dataset.splits import protection_of
from imglean.pipeline.name_context import NameContext
from imglean.stages.copies import COPY_GROUPS
from imglean.stages.copy_hashes import COPY_HASHES
from imglean.stages.filters.base import Filter, is_curated
from processing.dedup.choice import best_copy
from processing.reasons import Reason

_CONTENT = COPY_HASHES.select("content", "is_grey")


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    ids, near_copies = table["id"].to_pylist(), context.own(COPY_GROUPS, {})
    group_ids, curated = [near_copies.get(image, image) for image in ids], is_curated(table)
    groups: dict[tuple[bool, str], list[int]] = defaultdict(list)
    for row in np.flatnonzero(equals(table, "status", "kept")).tolist():
        # Curated images lose only their exact copies.
        groups[curated[row], ids[row] if curated[row] else group_ids[row]].append(row)

    measures = table.select(["curated", "split", "width", "height", "length", *COPY_CREDIT])
    found = context.measured(_CONTENT, table["id"])
    for column in _CONTENT.names:
        measures = measures.append_column(column, found[column])
    originals: list[str | None] = [None] * len(table)
    copies: list[list[Row] | None] = [None] * len(table)
    for group in groups.values():
        members = (
            dict(zip(group, measures.take(group).to_pylist(), strict=True)) if group[1:] else {}
        )
        best = best_of(members) if members else group[0]
        others = [row for row in group if row != best]
        copies[best] = [{key: members[row][key] for key in COPY_CREDIT} for row in others]
        for row in others:
            originals[row] = ids[best]
    table = updated(table, copy_group=group_ids, copies=copies, duplicate_of=originals)
    is_exact = pc.equal(table["duplicate_of"], table["id"])
    reasons = pc.if_else(is_exact, Reason.DUPLICATE.value, Reason.NEAR_DUPLICATE.value)
    return updated(table, reasons.is_valid(), status="dropped", reason=reasons)


def best_of(members: dict[int, Row]) -> int:
    """The row number of the copy to keep. The test set keeps its own, even if that is worse.

    Among equals it is one with a licence, and then the best ranked.
    """
    claims = {
        row: (protection_of(copy["split"]), bool(copy["curated"])) for row, copy in members.items()
    }
    strongest = max(claims.values())
    rows = [row for row in members if claims[row] == strongest]
    rows.sort(key=lambda row: not members[row]["licence"])
    pixels = np.array([members[row]["width"] * members[row]["height"] for row in rows])
    contents = pixels * [members[row]["content"] for row in rows]
    lengths = [members[row]["length"] for row in rows]
    is_grey = [bool(members[row]["is_grey"]) for row in rows]
    return rows[best_copy(contents.tolist(), pixels.tolist(), lengths, is_grey)]


FILTER = Filter(name="duplicates", version=3, inputs=[_CONTENT, COPY_GROUPS], apply=_apply)
