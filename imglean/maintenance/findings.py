"""What `verify`, `remove` and `compact` report."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Damage:
    key: str  # The object's path within the run.
    problem: str  # Completes a sentence that starts with the key.
    images: list[str] = field(default_factory=list)  # The ids of the pictures that it affects.


@dataclass
class Verification:
    """The state of a run's stored data, after any repair."""

    run: str
    images: int = 0  # The stored pictures that were found intact.
    damage: list[Damage] = field(default_factory=list)
    unreferenced: list[str] = field(default_factory=list)  # Shards that no row names: no damage.
    repaired: list[Damage] = field(default_factory=list)
    recovered: int = 0  # Pictures that the repair took again from their sources.
    lost: int = 0  # Rows that have failed as `lost`, in this repair or an earlier one.
    remarks: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.damage


@dataclass(frozen=True)
class Removal:
    """What a takedown removed, or in a dry run would remove."""

    pictures: int
    near_copies: int  # How many of those are only edited copies of the ones that were asked for.
    names: dict[str | None, int]  # The number of rows under each.
    rows: list[dict[str, str | None]]  # Each has `id`, `name` and `source`.
    dry_run: bool


@dataclass(frozen=True)
class Compaction:
    bytes_before: int
    bytes_after: int
    discarded: int  # Dropped pictures whose bytes were given up.
