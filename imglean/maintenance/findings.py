"""What `verify` reports."""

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
