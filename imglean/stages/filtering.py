"""Drop one name's junk, copies and drawings."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from cluster.run.rows import Row
from imglean.dataset.schema import COPY_CREDIT
from imglean.settings import FilterSettings
from processing.dedup.choice import best_copy
from processing.filtering.junk import junk_shape
from processing.reasons import Reason

_PLACEHOLDER_URLS = 4


def filter_rows(rows: list[Row], screened: Mapping[str, Row], settings: FilterSettings) -> None:
    """For rows whose image could be decoded. `drawing` and `copy_group` must be filled."""
    repeats = Counter(
        (row["id"], row["source"].split("/")[2]) for row in rows if "://" in row["source"]
    )
    stand_ins = {image_id for (image_id, _), count in repeats.items() if count >= _PLACEHOLDER_URLS}
    curated = {row["id"] for row in rows if row["curated"]}
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        row["status"] = "kept"
        if row["id"] in curated:
            groups[f"exactly {row['id']}"].append(row)
        elif min(row["width"], row["height"]) < settings.min_side:
            _drop(row, Reason.TOO_SMALL)
        elif junk := junk_shape(row["width"], row["height"]) or screened[row["id"]]["junk"]:
            _drop(row, Reason(junk))
        elif row["id"] in stand_ins and row["drawing"] > 0.2:
            _drop(row, Reason.PLACEHOLDER)
        else:
            groups[row["copy_group"]].append(row)

    for group in groups.values():
        best = _best(group, screened)
        others = [row for row in group if row is not best]
        for row in others:
            _drop(row, Reason.DUPLICATE if row["id"] == best["id"] else Reason.NEAR_DUPLICATE)
            row["duplicate_of"] = best["id"]
        best["copies"] = [{key: row[key] for key in COPY_CREDIT} for row in others]
        if best["drawing"] > 0.5 and not (settings.keep_drawings or best["curated"]):
            _drop(best, Reason.DRAWING)


def _best(group: list[Row], screened: Mapping[str, Row]) -> Row:
    """Among equals, one with a licence, and then the best search rank."""
    group = [row for row in group if row["curated"]] or group
    if len(group) == 1:
        return group[0]
    group = sorted(group, key=lambda row: not row["licence"])
    pixels = [row["width"] * row["height"] for row in group]
    contents = [
        area * screened[row["id"]]["content"] for area, row in zip(pixels, group, strict=True)
    ]
    return group[best_copy(contents, pixels, [row["length"] for row in group])]


def _drop(row: Row, reason: Reason) -> None:
    row.update(status="dropped", reason=reason.value)
