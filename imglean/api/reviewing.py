"""The methods of `Run` that let a person correct it."""

from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING, Any

from cluster.errors import InputError
from cluster.progress import Progress
from cluster.run.manifest import read_settings
from cluster.store import open_store
from imglean.api.exporting import ExportingMethods
from imglean.api.processing import ProcessingMethods

if TYPE_CHECKING:
    from imglean.review.server import ReviewServer


class ReviewingMethods(ProcessingMethods, ExportingMethods):
    def label(self, name: str | None, ids: str | Iterable[str], accepted: bool | None) -> None:
        """Accept or reject a name's images, or with None take their labels back.

        Tables and exports follow at once. `process` ranks the other images by the labels.
        """
        from imglean.dataset.labels import append_labels
        from imglean.dataset.results import unlabelled_tables

        read_settings(self._store)
        ids = [ids] if isinstance(ids, str) else list(ids)
        tables = unlabelled_tables(self._store, [], [name])
        known = {image for table in tables for image in table["id"].to_pylist()}
        if unknown := [image for image in ids if not image or image not in known]:
            raise InputError(f"The name {name!r} has no image with the id {unknown[0]!r}.")
        append_labels(self._store, [(name, image, accepted) for image in ids])

    def correct_outline(
        self, name: str | None, id: str, clicks: Iterable[tuple[float, float, bool]] | None
    ) -> None:
        """Correct an image's outline by clicks, or with None take its correction back.

        A click is x and y in the image's pixels, and whether that point is inside the object.
        `process` then brings the outline into the prototypes and exports.
        """
        from cluster.run.shards import read_image
        from imglean.dataset.corrections import append_correction, read_corrections
        from imglean.dataset.results import unlabelled_tables
        from imglean.shapes.correcting import after_click
        from processing.segmentation.clicks import Click

        read_settings(self._store)
        columns = ["outline", "width", "height", "shard", "offset", "length"]
        tables = unlabelled_tables(self._store, columns, [name])
        places = ((table, table["id"].index(id).as_py()) for table in tables)
        rows = [table.slice(place, 1).to_pylist()[0] for table, place in places if place >= 0]
        if not rows or rows[0]["status"] == "failed":
            raise InputError(f"The name {name!r} has no image with the id {id!r}.")
        row, data = rows[0], read_image(self._store, rows[0])
        correction = None if clicks is None else read_corrections(self._store).get(name, {}).get(id)
        for x, y, is_inside in clicks or ():
            if not (0 <= x <= row["width"] and 0 <= y <= row["height"]):
                raise InputError(f"The click at {x}, {y} lies outside the image.")
            click = Click(x / row["width"], y / row["height"], bool(is_inside))
            correction = after_click(data, row["outline"], correction, click)
        append_correction(self._store, name, id, correction)

    def serve(self, *, host: str = "127.0.0.1", port: int = 0) -> "ReviewServer":
        """Start the review page in the background. Port 0 is any free one."""
        from imglean.review.api import ReviewApi
        from imglean.review.server import ReviewServer

        def open_run(progress: Progress) -> "ReviewingMethods":
            options: dict[str, Any] = {"workers": self._workers, "cluster": self._cluster}
            return type(self)(self._store.location, self._overrides, progress=progress, **options)

        self._settings()  # Refuse what is not a run, before anything listens.
        store = open_store(self._store.location)
        api = ReviewApi(store, self._settings, self._models, open_run)
        return ReviewServer(api, store, host, port)

    def _repr_html_(self) -> str:
        """Show the run's counts and best pictures in a notebook."""
        try:
            return self.status()._repr_html_()
        except InputError as error:  # A run does not exist until something is added to it.
            return f"<p>{escape(str(error))}</p>"
