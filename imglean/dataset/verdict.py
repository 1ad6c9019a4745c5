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
    Rows that a label moves to another name are left out.
    """
    if moved := [image for image, label in labels.items() if isinstance(label, str)]:
        table = table.filter(pc.invert(pc.is_in(table["id"], pa.array(moved))))
    if not labels:
        return with_discards(table).append_column("label", pa.nulls(len(table), pa.string()))
    places = pc.index_in(table["id"], pa.array(list(labels), pa.string()))
    accepted = pa.array([label is True for label in labels.values()]).take(places)
    # Exact copies share an id, and so a label, but only one of them is kept.
    # Nor does a label let an excluded picture back in.
    stands = pc.is_in(table["reason"], pa.array([Reason.DUPLICATE.value, Reason.EXCLUDED.value]))
    applies = pc.and_not(pc.not_equal(table["status"], "failed"), stands)
    table = updated(table, pc.and_(applies, accepted), status="kept", reason=None, score=1.0)
    is_rejected = pc.and_not(applies, accepted)
    table = updated(table, is_rejected, status="dropped", reason=Reason.REJECTED.value, score=0.0)
    table = table.append_column("label", pc.if_else(accepted, "accepted", "rejected"))
    return best_first(with_discards(table))


def with_discards(table: pa.Table) -> pa.Table:
    """Keep a picture dropped, for the reason that it had, once its bytes have been given up."""
    if "discarded" not in table.column_names or table["discarded"].null_count == len(table):
        return table
    return updated(
        table, table["discarded"].is_valid(), status="dropped", reason=table["discarded"]
    )


def best_first(table: pa.Table) -> pa.Table:
    """Sort the kept rows before the others, and each by falling score. Ties keep their order."""
    keys = {"out": pc.not_equal(table["status"], "kept"), "score": table["score"].fill_null(0)}
    order = [("out", "ascending"), ("score", "descending")]
    places = pc.sort_indices(pa.table(keys), order).to_numpy()
    return table.take(places) if (places[1:] < places[:-1]).any() else table
