"""The views of a snapshot: which rows each holds, in what order, and the filters on them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from cluster.errors import InputError
from cluster.run.rows import Row
from imglean.dataset.columns import equals, flags, numbers
from processing.arrays import Flags, Integers
from processing.reasons import Reason

_TITLES = {
    "uncertain": "To review",
    "kept": "Kept",
    "dropped": "Dropped",
    "labelled": "Labelled",
    "suggested": "Like another name",
}
_UNKNOWN = "unknown"
_MAX_CHOICES = 50


class Filters(BaseModel, extra="forbid"):
    """An empty value lets every row pass."""

    source: str = ""  # A provider or a host.
    licence: str = ""
    split: str = ""
    size: str = Field("", pattern=r"^(\d{1,6}-\d{0,6})?$")  # The shorter side, as in "256-512".

    def passing(self, table: pa.Table) -> Flags:
        passes = np.ones(len(table), bool)
        if self.source:
            is_host = flags(pc.equal(_hosts(table), self.source))
            passes &= is_host | equals(table, "provider", self.source)
        for column in ("licence", "split"):
            if wanted := getattr(self, column):
                passes &= flags(pc.equal(table[column].fill_null(_UNKNOWN), wanted))
        if self.size:
            least, most = self.size.split("-")
            side = numbers(pc.min_element_wise(table["width"], table["height"]))
            passes &= (side >= int(least)) & (side < int(most or 10**9))
        return passes


def filter_choices(table: pa.Table) -> dict[str, list[tuple[str, int]]]:
    """List the commonest values of each filter, with their counts."""
    choices = {
        "source": _commonest(table["provider"]) + _commonest(_hosts(table)),
        "licence": _commonest(table["licence"].fill_null(_UNKNOWN)),
    }
    has_splits = table["split"].null_count < len(table)
    return choices | {"split": _commonest(table["split"].fill_null(_UNKNOWN)) if has_splits else []}


def ordered_rows(labelled: pa.Table, view: str, cut: float) -> Integers:
    """Give the row numbers of a view. `labelled` is from `Snapshot.labelled`."""
    table = labelled.filter(_members(labelled, view))
    if view == "uncertain":
        from_cut = numbers(table["score"]) - cut
        # A picture dropped as a drawing is in doubt only if it may be a photo, and is right.
        as_drawing = np.fmax(numbers(table["drawing"]) - 0.5, -from_cut)
        is_drawing = equals(table, "reason", Reason.DRAWING.value)
        keys = np.where(is_drawing, as_drawing, np.abs(from_cut))
    elif view == "suggested":
        keys = -numbers(table["suggestion_margin"])
    elif view.startswith("cluster "):
        keys = numbers(table["cluster_place"])
    else:
        keys = -numbers(table["score"])
    return np.asarray(table["row"].to_numpy()[np.argsort(keys, kind="stable")])


def counted_views(labelled: pa.Table, is_one_name: bool) -> list[Row]:
    """List the views that hold something, and those that are always offered."""
    views = [
        {"key": key, "title": title, "count": int(_members(labelled, key).sum())}
        for key, title in _TITLES.items()
    ]
    views = [view for view in views if view["count"] or view["key"] != "suggested"]
    views += [{"key": "alike", "title": "Alike groups"}] if is_one_name else []
    for cluster, count in sorted(_commonest(labelled["cluster"])) if is_one_name else ():
        views.append({"key": f"cluster {cluster}", "title": f"Cluster {cluster}", "count": count})
    for reason, count in _commonest(labelled["reason"]):
        views.append({"key": f"reason {reason}", "title": reason.replace("_", " "), "count": count})
    return views


def _members(table: pa.Table, view: str) -> Flags:
    is_unlabelled = flags(table["label"].is_null())
    match view.split(" "):
        case ["uncertain"]:
            doubts = pa.array([None, Reason.LOW_SCORE.value, Reason.DRAWING.value])
            return is_unlabelled & flags(pc.is_in(table["reason"], doubts))
        case ["kept" | "dropped"]:
            return equals(table, "status", view)
        case ["labelled"]:
            return ~is_unlabelled
        case ["suggested"]:
            return is_unlabelled & flags(table["suggested_name"].is_valid())
        case ["cluster", number] if number.isdecimal() and len(number) < 9:
            return equals(table, "cluster", int(number))
        case ["reason", reason]:
            return equals(table, "reason", reason)
    raise InputError(f"There is no view {view!r}.")


def _hosts(table: pa.Table) -> pa.ChunkedArray:
    found = pc.extract_regex(table["source"], r"^https?://(?:[^/@]*@)?(?P<host>[^/:?#]+)")
    return pc.struct_field(found, "host")


def _commonest(column: pa.ChunkedArray) -> list[tuple[str, int]]:
    counts = pc.value_counts(column.drop_null()).to_pylist()
    counts.sort(key=lambda entry: -entry["counts"])
    return [(entry["values"], entry["counts"]) for entry in counts[:_MAX_CHOICES]]
