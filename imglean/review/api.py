"""What the review page can ask of a run. Each method takes and gives JSON values or bytes."""

import secrets
import threading
from base64 import b64encode
from collections.abc import Callable
from typing import Any

from cluster.errors import InputError
from cluster.run.rows import Row
from cluster.run.shards import read_image
from cluster.store import Store
from imglean.dataset.labels import append_labels, read_labels
from imglean.dataset.results import ResultIndex, name_order, name_summaries
from imglean.dataset.steps import STEPS
from imglean.identification.state import IndexState
from imglean.models import load_models
from imglean.review.snapshot import NameSnapshot
from imglean.settings import Settings
from processing.images.thumbnails import thumbnail_of

_OPEN_SNAPSHOTS = 6


class ReviewApi:
    def __init__(self, store: Store, settings: Settings, process: Callable[[str], object]) -> None:
        """`process` takes the stage to stop after."""
        self._store, self._settings, self._process = store, settings, process
        self._models = load_models(settings.models)
        self._snapshots: dict[str, tuple[object, NameSnapshot]] = {}
        self._opening, self._labelling, self._processing = (threading.Lock() for _ in range(3))

    def names(self) -> list[Row]:
        summaries = sorted(
            name_summaries(self._store).values(), key=lambda summary: name_order(summary.name)
        )
        return [
            {
                "name": summary.name,
                "kept": summary.kept,
                "found": summary.found,
                "shape": next(iter(summary.drawings), None),
            }
            for summary in summaries
        ]

    def view(self, name: str | None, view: str) -> Row:
        (key, snapshot), labels = self._open(name), read_labels(self._store).get(name, {})
        return {
            "snapshot": key,
            "views": snapshot.views(labels),
            "order": snapshot.order(view, labels),
            "labels": labels,
        }

    def rows(self, snapshot: str, rows: list[int]) -> list[Row]:
        return self._snapshot(snapshot).rows(rows)

    def cluster(self, snapshot: str, cluster: int) -> list[str]:
        return sorted(self._snapshot(snapshot).ids(cluster))

    def label(self, snapshot: str, labels: dict[str, bool | None]) -> Row:
        opened = self._snapshot(snapshot)
        if labels.keys() - opened.ids():
            raise InputError("A label is for an image that this name does not have.")
        with self._labelling:
            append_labels(self._store, [(opened.name, *label) for label in labels.items()])
        return {"views": opened.views(read_labels(self._store).get(opened.name, {}))}

    def rerank(self) -> None:
        has_shapes = any(
            STEPS[-1] in summary.parts for summary in ResultIndex.read(self._store).names
        )
        with self._processing:
            self._process(STEPS[-1] if has_shapes else "rank")

    def picture(self, snapshot: str, row: int, is_large: bool) -> bytes:
        return self._snapshot(snapshot).picture(row, is_large)

    def search(self, data: bytes) -> Row:
        """Raises `Refusal`."""
        from imglean.search.similarity import similar_rows

        def card(row: Row) -> Row:
            stored = read_image(self._store, row)
            shown = {key: row[key] for key in ("name", "title", "source", "likeness")}
            return shown | {"picture": _data_url(thumbnail_of(stored))}

        images, shapes = similar_rows(self._store, data, self._models, 12)
        found: Row = {"images": list(map(card, images)), "shapes": list(map(card, shapes))}
        found["query"] = _data_url(thumbnail_of(data))
        return found | (self._identified(data) if IndexState.read(self._store) else {})

    def _identified(self, data: bytes) -> dict[str, Any]:
        from imglean.identification.drawing import drawn
        from imglean.identification.identifying import identify_bytes
        from imglean.identification.searching import Index

        index = Index(self._store, self._settings.identify)
        found = identify_bytes(index, data, "")
        return {"identified": found, "drawing": _data_url(drawn(index, data, found))}

    def _open(self, name: str | None) -> tuple[str, NameSnapshot]:
        """A snapshot stands for as long as the name's results and the run's rows do."""
        parts = [
            summary.parts for summary in ResultIndex.read(self._store).names if summary.name == name
        ]
        version = name, parts, len(self._store.list("rows"))
        with self._opening:
            key = next(
                (key for key, (opened, _) in self._snapshots.items() if opened == version), None
            )
            if key is None:
                try:
                    snapshot = NameSnapshot(
                        self._store, self._models, name, self._settings.rank.min_score
                    )
                except StopIteration:
                    raise InputError(f"The run has no name {name!r}.") from None
                self._snapshots[key := secrets.token_hex(8)] = version, snapshot
            self._snapshots[key] = self._snapshots.pop(key)
            self._snapshots = dict(list(self._snapshots.items())[-_OPEN_SNAPSHOTS:])
            return key, self._snapshots[key][1]

    def _snapshot(self, key: str) -> NameSnapshot:
        if key not in self._snapshots:
            raise InputError("This page is out of date. Reload it.")
        return self._snapshots[key][1]


def _data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"
