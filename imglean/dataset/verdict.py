"""The rule that keeps or drops a ranked image: first the cut, then the user's labels."""

import pyarrow as pa
import pyarrow.compute as pc

from imglean.dataset.columns import updated
from imglean.dataset.labels import NameLabels
from processing.reasons import Reason


def with_cut(table: pa.Table, min_score: float, kind: str) -> pa.Table:
    """One name's rows, with those under `min_score` dropped, in place of any earlier cut.

    Curated and unranked images stay. So do a creator's or a place's, which need not look alike.
    """
    was_cut = pc.equal(table["reason"], Reason.LOW_SCORE.value).fill_null(False)
    table = updated(table, was_cut, status="kept", reason=None)
    if kind == "object":
        is_judged = pc.and_not(pc.equal(table["status"], "kept"), table["curated"].fill_null(False))
        is_low = pc.and_(is_judged, pc.less(table["score"], min_score))
        table = updated(table, is_low, status="dropped", reason=Reason.LOW_SCORE.value)
    return best_first(table)


def with_labels(table: pa.Table, labels: NameLabels) -> pa.Table:
    """One name's rows, with a column `label`, and with the verdicts that follow from it.

    Stored results hold the models' verdicts alone, so that a label can be taken back at once.
    """
    if not labels:
        return table.append_column("label", pa.nulls(len(table), pa.string()))
    places = pc.index_in(table["id"], pa.array(list(labels), pa.string()))
    accepted = pa.array(list(labels.values())).take(places)
    # Exact copies share an id, and so a label, but only one of them is kept.
    is_copy = pc.equal(table["reason"], Reason.DUPLICATE.value).fill_null(False)
    applies = pc.and_not(pc.not_equal(table["status"], "failed"), is_copy)
    table = updated(table, pc.and_(applies, accepted), status="kept", reason=None, score=1.0)
    is_rejected = pc.and_not(applies, accepted)
    table = updated(table, is_rejected, status="dropped", reason=Reason.REJECTED.value, score=0.0)
    return best_first(table.append_column("label", pc.if_else(accepted, "accepted", "rejected")))


def best_first(table: pa.Table) -> pa.Table:
    """Sort the kept rows before the others, and each by falling score. Ties keep their order."""
    keys = {"out": pc.not_equal(table["status"], "kept"), "score": table["score"].fill_null(0)}
    order = [("out", "ascending"), ("score", "descending")]
    return table.take(pc.sort_indices(pa.table(keys), order))
