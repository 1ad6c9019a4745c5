"""The run's labels, kept in memory and in step with the store, for quick reads and safe undo."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, StrictBool

from cluster.store import Store
from imglean.dataset.labels import append_labels, label_files, read_label_file, read_labels
from imglean.review.recent import Recent

Picture = tuple[str | None, str]  # A name and an image id.

_REMEMBERED_REQUESTS = 100


class PictureId(BaseModel, extra="forbid"):
    name: str | None
    id: str


class Change(PictureId):
    accepted: StrictBool | None  # None takes the label back.
    expected: StrictBool | None = None  # If it is given, any other label is left as it is.


@dataclass(frozen=True)
class Labels:
    version: int  # It rises with each change, and from one server to the next.
    verdicts: Mapping[Picture, bool]


@dataclass(frozen=True)
class Saved:
    version: int
    undo: list[Change]  # These restore what was there, unless it has changed again.


class LabelCache:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._files: list[str] = []
        self._labels: Labels | None = None
        self._answers = Recent[Saved](_REMEMBERED_REQUESTS)

    def latest(self) -> Labels:
        """Give the labels as they were last read."""
        return self._labels or self.refreshed()

    def refreshed(self) -> Labels:
        """Read what other pages and commands have stored since."""
        with self._lock:
            return self._refresh()

    def save(self, request: str, changes: Sequence[Change]) -> Saved:
        """Store changes. A request that is repeated, after its answer was lost, counts once."""
        with self._lock:
            return self._answers.get(request) or self._answers.put(request, self._save(changes))

    def _save(self, changes: Sequence[Change]) -> Saved:
        labels, made, undo = self._refresh(), {}, []
        for change in changes:
            before = labels.verdicts.get(picture := (change.name, change.id))
            is_allowed = "expected" not in change.model_fields_set or change.expected == before
            if is_allowed and before != change.accepted and picture not in made:
                made[picture] = after = change.accepted
                undo.append(Change(name=change.name, id=change.id, accepted=before, expected=after))
        if made:
            append_labels(self._store, [(*picture, verdict) for picture, verdict in made.items()])
            labels = self._apply(made)
        return Saved(labels.version, undo)

    def _refresh(self) -> Labels:
        files, known = [*label_files(self._store)], len(self._files)
        if self._labels is None or files[:known] != self._files:
            stored = read_labels(self._store)
            verdicts = {(name, i): label for name in stored for i, label in stored[name].items()}
            self._labels = Labels(self._next_version(), verdicts)
        elif new := files[known:]:
            entries = (entry for key in new for entry in read_label_file(self._store, key))
            self._apply({(name, image): verdict for name, image, verdict in entries})
        self._files = files
        return self._labels

    def _apply(self, changes: Mapping[Picture, bool | None]) -> Labels:
        assert self._labels
        earlier = self._labels.verdicts
        if any(earlier.get(picture) != verdict for picture, verdict in changes.items()):
            verdicts = dict(earlier)  # Readers on other threads hold the earlier one.
            for picture, verdict in changes.items():
                if verdict is None:
                    verdicts.pop(picture, None)
                else:
                    verdicts[picture] = verdict
            self._labels = Labels(self._next_version(), verdicts)
        return self._labels

    def _next_version(self) -> int:
        return max(time.time_ns() // 1_000_000, self._labels.version + 1 if self._labels else 0)
