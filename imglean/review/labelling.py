"""The run's labels, kept in memory and in step with the store, for quick reads and safe undo."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, StrictBool, StrictStr

from cluster.store import Store
from imglean.dataset.labels import Labels, Picture, append_labels, label_files
from imglean.inputs.names import checked_names
from imglean.review.recent import Recent

Label = StrictBool | StrictStr | None  # Accepted or rejected, the name to move to, or no label.

_REMEMBERED_REQUESTS = 100


class PictureId(BaseModel, extra="forbid"):
    name: str | None
    id: str


class Change(PictureId):
    verdict: Label
    expected: Label = None  # If it is given, any other label is left as it is.


@dataclass(frozen=True)
class LabelState:
    version: int  # It rises with each change, and from one server to the next.
    stored: Labels
    verdicts: Mapping[Picture, bool | str]  # A moved picture is accepted under its new name.


@dataclass(frozen=True)
class Saved:
    version: int
    undo: list[Change]  # These restore what was there, unless it has changed again.


class LabelCache:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._files: list[str] = []
        self._state: LabelState | None = None
        self._answers = Recent[Saved](_REMEMBERED_REQUESTS)

    def latest(self) -> LabelState:
        """Give the labels as they were last read."""
        return self._state or self.refreshed()

    def refreshed(self) -> LabelState:
        """Read what other pages and commands have stored since."""
        with self._lock:
            return self._refresh()

    def save(self, request: str, changes: Sequence[Change]) -> Saved:
        """Store changes. A request that is repeated, after its answer was lost, counts once."""
        with self._lock:
            return self._answers.get(request) or self._answers.put(request, self._save(changes))

    def _save(self, changes: Sequence[Change]) -> Saved:
        before = self._refresh()
        if not (made := _effective(changes, before)):
            return Saved(before.version, [])
        append_labels(self._store, [(*picture, verdict) for picture, verdict in made.items()])
        after = self._refresh()
        undo = [
            Change(
                name=name,
                id=image,
                verdict=before.stored.given.get((name, image)),
                expected=after.verdicts.get((name, image)),
            )
            for name, image in [*made, *_outranked(made, before.stored, after.stored)]
        ]
        return Saved(after.version, undo)

    def _refresh(self) -> LabelState:
        files = [*label_files(self._store)]
        if self._state is None or files != self._files:
            stored = Labels.read(self._store)
            verdicts = {
                (name, image): label
                for name, labels in stored.by_name().items()
                for image, label in labels.items()
            }
            earliest = self._state.version + 1 if self._state else 0
            self._state = LabelState(max(time.time_ns() // 10**6, earliest), stored, verdicts)
            self._files = files
        return self._state


def _effective(changes: Sequence[Change], state: LabelState) -> dict[Picture, bool | str | None]:
    """Give the labels to store, without those that change nothing or that expected another."""
    given, made = state.stored.given, {}
    targets = {change.verdict for change in changes if isinstance(change.verdict, str)}
    checked = {target: checked_names([target])[0].text for target in targets}
    origins: dict[Picture, Picture] = {
        (to, picture[1]): picture for picture, to in given.items() if isinstance(to, str)
    }
    for change in changes:
        picture = change.name, change.id
        verdict = checked[change.verdict] if isinstance(change.verdict, str) else change.verdict
        if "expected" in change.model_fields_set and change.expected != state.verdicts.get(picture):
            continue
        if verdict is None and picture not in given:  # Clearing a picture that was moved here
            picture = origins.get(picture, picture)  # moves it back.
        if verdict != given.get(picture):
            made[picture] = verdict
    return made


def _outranked(made: Mapping[Picture, object], before: Labels, after: Labels) -> list[Picture]:
    """List the labels at the far end of a move, which went when it was made or taken back."""
    ends = (
        (target, image)
        for (name, image), verdict in made.items()
        for target in (verdict, before.given.get((name, image)))
        if isinstance(target, str)
    )
    return [
        end for end in ends if end in before.given and end not in after.given and end not in made
    ]
