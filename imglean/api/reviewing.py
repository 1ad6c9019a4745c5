"""The methods of `Run` that let a person correct it."""

from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING

from cluster.errors import InputError
from cluster.run.manifest import read_settings
from imglean.api.processing import ProcessingMethods

if TYPE_CHECKING:
    from imglean.review.server import ReviewServer


class ReviewingMethods(ProcessingMethods):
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

    def serve(self, *, host: str = "127.0.0.1", port: int = 0) -> "ReviewServer":
        """Start the review page in the background. Port 0 is any free one."""
        from imglean.review.api import ReviewApi
        from imglean.review.server import ReviewServer

        api = ReviewApi(self._store, self._settings(), lambda until: self.process(until=until))
        return ReviewServer(api, self._store.location.rpartition("/")[2], host, port)

    def _repr_html_(self) -> str:
        """Show the run's counts and best pictures in a notebook."""
        try:
            return self.status()._repr_html_()
        except InputError as error:  # A run does not exist until something is added to it.
            return f"<p>{escape(str(error))}</p>"
