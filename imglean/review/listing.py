"""What one screen of the review page shows: rows in a fixed order, as cards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.errors import InputError
from cluster.run.rows import Row
from imglean.dataset.columns import equals, flags
from imglean.dataset.labels import Picture
from imglean.report.wording import evidence, title_of
from imglean.review.labelling import LabelState
from imglean.review.pictures import PictureSource
from imglean.review.snapshot import SHOWN, Snapshot
from imglean.review.views import Filters
from imglean.stages.filters import meaning_of
from processing.arrays import Integers
from processing.reasons import Reason


@dataclass(frozen=True)
class Group:
    """Pictures that are shown together, under a heading."""

    title: str
    pictures: Sequence[Picture]


@dataclass(frozen=True)
class Listing:
    """It never changes, so a place in it always means the picture that the user saw there."""

    snapshot: Snapshot
    order: Integers  # The snapshot's row number at each place.
    groups: list[Row] = field(default_factory=list)  # Each with its `title` and `count`.
    suggestions: Mapping[int, str] = field(default_factory=dict)  # By row, in place of its own.

    def cards(self, start: int, end: int, labels: LabelState, source: PictureSource) -> list[Row]:
        """Describe the places from `start` to `end`, and let `source` serve their pictures."""
        rows = self._with_suggestions(self.snapshot.rows(numbers := self.order[start:end]), numbers)
        originals = self._originals(rows)
        source.register([*rows, *originals.values()])

        def card(row: Row) -> Row:
            return {key: row[key] for key in SHOWN} | {
                "title": title_of(row),
                "label": labels.verdicts.get((row["name"], row["id"])),
                "why": _why(row),
                "evidence": evidence(row, self.snapshot.typicality(row)),
                "has_outline": row["has_outline"],
            }

        twins = [originals.get((row["name"], row["duplicate_of"])) for row in rows]
        return [
            card(row) | {"original": twin and card(twin)}
            for row, twin in zip(rows, twins, strict=True)
        ]

    def filtered(self, filters: Filters) -> "Listing":
        passes, groups, start = filters.passing(self.snapshot.table)[self.order], [], 0
        for group in self.groups:
            if count := int(passes[start : (start := start + group["count"])].sum()):
                groups.append(group | {"count": count})
        return replace(self, order=self.order[passes], groups=groups)

    def rows_at(self, ranges: Sequence[Sequence[int]]) -> Integers:
        """Give the row numbers in ranges of places, each a start and an end."""
        if not all(
            len(pair) == 2 and 0 <= pair[0] <= pair[1] <= len(self.order) for pair in ranges
        ):
            raise InputError("The selection lies outside this view.")
        return np.concatenate([self.order[:0], *(self.order[start:end] for start, end in ranges)])

    def whole_clusters(self, rows: Integers) -> Integers:
        """Give all rows, in this view or not, that share a cluster with one of `rows`."""
        table = self.snapshot.table
        numbers = table["cluster"].cast(pa.string())
        keys = pc.binary_join_element_wise(numbers, table["name"].fill_null(""), " ")
        return np.flatnonzero(flags(pc.is_in(keys, keys.take(rows).drop_null().combine_chunks())))

    def labellable(self, rows: Integers) -> list[Row]:
        """Give the name, id and suggested name of those rows that can take a label.

        An exact copy cannot. It shares its id with its original, which the label would hit.
        """
        table = self.snapshot.table
        has_picture = flags(table["discarded"].is_null()) & ~equals(table, "status", "failed")
        rows = rows[(has_picture & ~equals(table, "reason", Reason.DUPLICATE.value))[rows]]
        found = table.select(["name", "id", "suggested_name"]).take(rows).to_pylist()
        return self._with_suggestions(found, rows)

    def place_of(self, picture: Picture) -> int | None:
        [row] = self.snapshot.find([picture])
        return next(iter(np.flatnonzero(self.order == row).tolist()), None)

    def _with_suggestions(self, rows: list[Row], numbers: Integers) -> list[Row]:
        for row, number in zip(rows, numbers.tolist(), strict=True):
            suggested = self.suggestions.get(number, row["suggested_name"])
            row["suggested_name"] = None if suggested == row["name"] else suggested
        return rows

    def _originals(self, rows: Sequence[Row]) -> dict[Picture, Row]:
        wanted = [(row["name"], row["duplicate_of"]) for row in rows if row["duplicate_of"]]
        found = [row for row in self.snapshot.find(wanted) if row is not None] if wanted else []
        return {(row["name"], row["id"]): row for row in self.snapshot.rows(found)}


def _why(row: Row) -> str:
    if row["discarded"]:
        return f"Dropped. {meaning_of(row['reason'])} Its bytes were given up to save space."
    if row["reason"]:
        return f"{row['status'].title()}. {meaning_of(row['reason'])} {row['detail'] or ''}".strip()
    if row["curated"]:
        return "Kept, because you added it as curated."
    if row["score"] is None:
        return "Kept for now. It has not been ranked."
    return "Kept. It passed the filters, and scores well enough."
