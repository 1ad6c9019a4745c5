"""Outlines for the review page: those of a screenful of pictures, and their correction."""

import threading
from collections.abc import Sequence
from typing import Literal

from cluster.errors import InputError
from cluster.run.rows import Row
from cluster.run.shards import read_image
from cluster.store import Store
from imglean.dataset.corrections import Correction, append_correction, read_corrections
from imglean.dataset.labels import Picture
from imglean.models.base import Models
from imglean.report import figures
from imglean.review.snapshot import Snapshot
from processing.arrays import Integers

Tool = Literal["inside", "outside", "choose"]


class OutlineEditor:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._history: dict[Picture, list[Correction | None]] = {}

    def drawn(self, snapshot: Snapshot, numbers: Integers | Sequence[int]) -> list[Row | None]:
        """Give each row's outline as an SVG `path`, with the `clicks` that corrected it."""
        corrections = read_corrections(self._store)
        drawn: list[Row | None] = []
        for row, outline in zip(snapshot.rows(numbers), snapshot.outlines(numbers), strict=True):
            correction = corrections.get(row["name"], {}).get(row["id"])
            if loops := correction.packed_loops() if correction else outline:
                path = figures.overlay(row | {"outline": loops})
                drawn.append({"path": path, "clicks": correction.clicks if correction else []})
            else:
                drawn.append(None)
        return drawn

    def click(
        self, snapshot: Snapshot, number: int, x: float, y: float, tool: Tool, models: Models
    ) -> None:
        """Correct a row's outline and store it. `x` and `y` are shares of the picture's sides."""
        from imglean.shapes.correcting import after_choosing, after_click
        from processing.segmentation.clicks import Click

        [row], [outline] = snapshot.rows([number]), snapshot.outlines([number])
        data, click = read_image(self._store, row), Click(x, y, tool != "outside")
        with self._lock:
            earlier = self._stored(picture := (row["name"], row["id"]))
            if tool == "choose":
                self._replace(picture, after_choosing(data, outline, earlier, click, models))
            else:
                self._replace(picture, after_click(data, outline, earlier, click))

    def reset(self, picture: Picture) -> None:
        with self._lock:
            self._replace(picture, None)

    def undo(self, picture: Picture) -> None:
        with self._lock:
            if not (history := self._history.get(picture)):
                raise InputError("There is no click to undo.")
            append_correction(self._store, *picture, history[-1])
            history.pop()

    def _replace(self, picture: Picture, correction: Correction | None) -> None:
        earlier = self._stored(picture)
        append_correction(self._store, *picture, correction)
        self._history.setdefault(picture, []).append(earlier)

    def _stored(self, picture: Picture) -> Correction | None:
        return read_corrections(self._store).get(picture[0], {}).get(picture[1])
