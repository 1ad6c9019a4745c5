"""The methods of `Run` that search its images."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cluster.errors import InputError
from imglean.api.base import RunBase
from processing.reasons import Refusal

if TYPE_CHECKING:
    from imglean.inputs.pictures import Picture
    from imglean.search.matches import Matches
    from imglean.search.similarity import Similar


class SearchingMethods(RunBase):
    def search(
        self,
        text: str | None = None,
        *,
        image: "Picture | None" = None,
        count: int = 20,
        dropped: bool = False,
    ) -> "Matches":
        """The kept images that best fit a text or a picture. `dropped` takes in those too."""
        import numpy as np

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
            with _reading(image) as data:
                query = index.embed_picture(data, self._progress)
        among = np.ones(len(index.rows), bool) if dropped else None
        return Matches(self._store, index.nearest(query, count, among))

    def similar(self, image: "Picture", count: int = 12) -> "Similar":
        """The kept images that look most like a picture, and those of the most similar shape."""
        from imglean.search.similarity import Similar, similar_rows

        with _reading(image) as data:
            return Similar.of(*similar_rows(self._store, data, self._models(), count))


@contextmanager
def _reading(image: "Picture") -> Iterator[bytes]:
    """Give a picture's bytes, and name it in the error if they cannot be used."""
    from imglean.inputs.pictures import picture_file

    file = picture_file(image)
    try:
        yield file.read()
    except Refusal as refusal:
        raise InputError(f"{file.text}: {refusal}") from None
