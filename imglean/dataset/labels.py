"""The user's verdicts on images. They can be taken back, need no lease, and outrank the models.

A label accepts or rejects a picture under a name, or moves it to another name.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from cluster.store import Store
from imglean.dataset.label_log import (
    Verdict,
    append_verdicts,
    label_files,
    read_verdicts,
)

__all__ = [
    "Labels",
    "NameLabels",
    "Picture",
    "Verdict",
    "append_labels",
    "label_files",
    "read_labels",
]

NameLabels = Mapping[str, bool | str]  # By image id: whether it is accepted, or its new name.
Picture = tuple[str | None, str]  # A name and an image id.


def append_labels(store: Store, verdicts: Iterable[Verdict]) -> None:
    """Store verdicts, all or none. A text in place of a boolean moves the picture to that name."""
    append_verdicts(store, verdicts)


@dataclass
class Labels:
    """The latest label of each picture."""

    given: dict[Picture, bool | str] = field(default_factory=dict)
    moves: dict[Picture, str] = field(default_factory=dict)  # Where each moved one has ended up.

    @classmethod
    def read(cls, store: Store) -> "Labels":
        given: dict[Picture, bool | str] = {}
        for name, image, verdict in read_verdicts(store):
            # A label that a picture got after it moved goes when the move does,
            earlier = given.pop((name, image), None)
            if isinstance(earlier, str) and isinstance(given.get((earlier, image)), bool):
                del given[earlier, image]
            if isinstance(verdict, str):  # and a move outranks earlier labels at its end.
                given.pop((verdict, image), None)
            if verdict is not None and verdict != name:
                given[name, image] = verdict
        moves = {}
        for (name, image), target in given.items():
            while isinstance(target, str):  # There is no cycle, since a move clears its end.
                moves[name, image] = target
                target = given.get((target, image), True)
        return cls(given, moves)

    def by_name(self) -> dict[str | None, dict[str, bool | str]]:
        """A moved picture has its new name as a label, and counts as accepted there."""
        labels: dict[str | None, dict[str, bool | str]] = {}
        for (_, image), target in self.moves.items():
            labels.setdefault(target, {})[image] = True
        for (name, image), label in (self.given | self.moves).items():
            labels.setdefault(name, {})[image] = label
        return labels

    def as_verdicts(self) -> list[Verdict]:
        """Give verdicts that come to these labels. The moves go first, as they clear others."""
        judged = [(*key, label) for key, label in self.given.items() if key not in self.moves]
        return [*((*picture, target) for picture, target in self.moves.items()), *judged]


def read_labels(store: Store) -> dict[str | None, dict[str, bool]]:
    """Tell whether each image is accepted, by name and id. A move rejects it under its old name."""
    return {
        name: {image: label is True for image, label in labels.items()}
        for name, labels in Labels.read(store).by_name().items()
    }
