"""The methods of `Run` that search its images."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cluster.errors import InputError
from imglean.api.base import RunBase
from imglean.paths import Location
from processing.reasons import Refusal

if TYPE_CHECKING:
    from imglean.search.matches import Matches
    from imglean.search.similarity import Similar


class SearchingMethods(RunBase):
    def search(
        self,
        text: str | None = None,
        *,
        image: Location | None = None,
        count: int = 20,
        dropped: bool = False,
    ) -> "Matches":
        """The kept images that best fit a text or a picture. `dropped` takes in those too."""
        import numpy as np

        from imglean.inputs.folders import read_file
        from imglean.search.index import open_processed_index
        from imglean.search.matches import Matches

        if (text is None) == (image is None):
            raise InputError("Search by a text or by an image, and not by both.")
        if count < 1:
            raise InputError(f"The count must be at least 1, not {count}.")
        index = open_processed_index(self._store, self._models())
        if image is None:
            query = index.embed_text(text or "", self._progress)
        else:
            with _naming(image):
                query = index.embed_picture(read_file(Path(image)), self._progress)
        among = np.ones(len(index.rows), bool) if dropped else None
        return Matches(self._store, index.nearest(query, count, among))

    def similar(self, image: Location, count: int = 12) -> "Similar":
        """The kept images that look most like a picture, and those of the most similar shape."""
        from imglean.inputs.folders import read_file
        from imglean.search.similarity import Similar, similar_rows

        with _naming(image):
            data = read_file(Path(image))
            return Similar.of(*similar_rows(self._store, data, self._models(), count))


@contextmanager
def _naming(image: Location) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise InputError(f"{image}: {refusal}") from None
