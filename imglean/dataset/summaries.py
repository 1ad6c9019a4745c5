"""The index of a run's results: each name's counts, and the keys of its tables."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from cluster.store import Store
from imglean.dataset.columns import equals

_INDEX = "results.json"
_MAX_SUGGESTED = 10


@dataclass
class NameSummary:
    name: str | None
    found: int = 0
    downloaded: int = 0
    kept: int = 0
    dropped: dict[str, int] = field(default_factory=dict)  # By reason.
    failed: dict[str, int] = field(default_factory=dict)
    suggested: dict[str, int] = field(default_factory=dict)  # Rows, by their `suggested_name`.
    prototypes: int | None = None
    parts: dict[str, str] = field(default_factory=dict)  # The key of each finished stage's table.
    # A large name's `parts` are those of its first slice.
    more_parts: list[dict[str, str]] = field(default_factory=list)
    buckets: list[int] = field(default_factory=list)  # Of each slice.
    inputs: str = ""  # A digest of all that its bucket's results came from,
    own_inputs: str = ""  # of all that its own came from,
    labels: str = ""  # and of its labels when they were counted.
    page: str = ""  # A digest of what its page in the report was made from.
    drawings: list[str] = field(default_factory=list)  # SVG paths of the main prototypes.

    @classmethod
    def of_slices(cls, slices: Sequence["NameSummary"]) -> "NameSummary":
        """Add up the counts of a large name."""
        first, *others = slices
        prototypes = [one.prototypes for one in slices if one.prototypes is not None]
        return cls(
            first.name,
            sum(one.found for one in slices),
            sum(one.downloaded for one in slices),
            sum(one.kept for one in slices),
            summed_counts(one.dropped for one in slices),
            summed_counts(one.failed for one in slices),
            summed_counts((one.suggested for one in slices), _MAX_SUGGESTED),
            sum(prototypes) if prototypes else None,
            first.parts,
            [one.parts for one in others],
        )

    @property
    def all_parts(self) -> list[dict[str, str]]:
        return [self.parts, *self.more_parts]

    @property
    def part_keys(self) -> list[str]:
        """Those of every stage and slice. A small name stores only the last of them."""
        return [key for parts in self.all_parts for key in parts.values()]

    @property
    def latest_parts(self) -> list[str]:
        """The tables that together hold the name's results."""
        return [[*parts.values()][-1] for parts in self.all_parts if parts]

    def count_prototypes(self, table: pa.Table) -> None:
        if "shapes" in self.parts:
            self.prototypes = int(equals(table, "cluster_place", 0).sum())

    def count(self, table: pa.Table) -> None:
        """From all of the name's rows."""
        self.found, self.downloaded = len(table), len(table) - table["id"].null_count
        if "suggested_name" in table.column_names:
            suggestions = Counter(table["suggested_name"].drop_null().to_pylist())
            self.suggested = dict(suggestions.most_common(_MAX_SUGGESTED))
        self.kept = int(equals(table, "status", "kept").sum())
        self.dropped, self.failed = (_reasons(table, status) for status in ("dropped", "failed"))


def _reasons(table: pa.Table, status: str) -> dict[str, int]:
    """The rows with a status by reason, the commonest first."""
    counts = table["reason"].filter(equals(table, "status", status)).value_counts().to_pylist()
    counts.sort(key=lambda entry: (-entry["counts"], entry["values"]))
    return {entry["values"]: entry["counts"] for entry in counts}


@dataclass
class ResultIndex:
    last_row_file: str = ""  # Later row files are not processed yet.
    names: list[NameSummary] = field(default_factory=list)
    added_columns: list[str] = field(default_factory=list)  # By stages, beyond the schema's.

    @classmethod
    def read(cls, store: Store) -> "ResultIndex":
        stored = store.read_json(_INDEX, {})
        return cls(**stored | {"names": [NameSummary(**name) for name in stored.get("names", [])]})

    def write(self, store: Store) -> None:
        store.write_json(_INDEX, self)

    @property
    def latest_parts(self) -> set[str]:
        return {key for summary in self.names for key in summary.latest_parts}

    def new_row_files(self, store: Store) -> list[str]:
        return [key for key in store.list("rows") if key > self.last_row_file]


def summed_counts(counts: Iterable[Mapping[str, int]], most: int | None = None) -> dict[str, int]:
    """The totals by key, the largest first."""
    total: Counter[str] = Counter()
    for by_key in counts:
        total.update(by_key)
    return dict(total.most_common(most))


def name_order(name: str | None) -> tuple[bool, str, str]:
    return name is None, (name or "").casefold(), name or ""
