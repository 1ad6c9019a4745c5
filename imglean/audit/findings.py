"""What an audit gives."""

from collections import Counter
from dataclasses import dataclass, field

KINDS = {
    "leak": "Copies in different splits",
    "copy": "Copies within a split",
    "conflict": "One picture under two names",
    "wrong_name": "Probably another name's picture",
    "outlier": "Belongs to no name",
    "broken": "Cannot be used",
}


@dataclass(frozen=True)
class Finding:
    """`sources`, `names`, `splits` and `ids` have an item for each picture, in one order."""

    kind: str  # One of `KINDS`.
    sources: list[str]
    names: list[str | None]
    splits: list[str | None]
    ids: list[str | None]
    keep: str | None = None  # For `leak` and `copy`, the source to keep. It is the first.
    suggested_name: str | None = None  # For `wrong_name` and `conflict`.
    margin: float | None = None  # For `wrong_name`, the log odds that the label is wrong.
    reason: str | None = None  # For `broken`, as in the table `images`,
    detail: str | None = None  # and in a sentence.


@dataclass(frozen=True)
class Audit:
    """Findings go kind by kind, with the surest label errors and outliers first."""

    dataset: str
    pictures: int
    names: int
    splits: dict[str, int]  # The number of pictures in each.
    findings: list[Finding] = field(repr=False)
    remarks: list[str]
    page: str | None = None  # Where the page of pictures is.

    @property
    def counts(self) -> dict[str, int]:
        """The number of findings of each kind."""
        return dict.fromkeys(KINDS, 0) | Counter(finding.kind for finding in self.findings)

    @property
    def scope(self) -> str:
        """A sentence on what was audited."""
        names = f" under {counted(self.names, 'name')}" * bool(self.names)
        splits = ", ".join(f"{count:,} in {split}" for split, count in self.splits.items())
        return f"{counted(self.pictures, 'picture')}{names}{f': {splits}' * bool(splits)}."

    def of_kind(self, kind: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind == kind]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
