"""The contract of a filter."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from crawler.config import Section
from imglean.dataset.columns import equals, flags, updated
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.stage import Stage
from processing.arrays import Flags


@dataclass(frozen=True, kw_only=True)
class Filter(Stage):
    """A rule that drops some of a name's rows. It usually ends in a call to `drop`."""

    apply: Callable[[pa.Table, NameContext], pa.Table]
    settings: type[Section] | None = None  # Its fields become the settings `filter.*`.
    # For the report: the meaning of each of its reasons that `processing.reasons` lacks.
    reasons: Mapping[str, str] = field(default_factory=dict)


def drop(
    table: pa.Table, where: Flags | pa.Array, reason: str | pa.Array, **columns: object
) -> pa.Table:
    """Drop the rows that are still kept and not curated, and set `columns` in them."""
    if not (where := flags(where)).any():
        return table
    where = where & equals(table, "status", "kept") & ~is_curated(table)
    return updated(table, where, status="dropped", reason=reason, **columns)


def is_curated(table: pa.Table) -> Flags:
    """Whether each row's image was added as curated, by this row or another."""
    return flags(pc.is_in(table["id"], table["id"].filter(flags(table["curated"]))))
