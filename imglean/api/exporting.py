"""The methods of `Run` that give out its tables and images."""

from collections.abc import Iterable, Iterator, Sequence
from typing import IO, TYPE_CHECKING, Any

from cluster.errors import check_choice
from cluster.run.manifest import read_settings
from cluster.store import open_store
from imglean.api.base import RunBase
from imglean.exports import FORMATS
from imglean.paths import Location

if TYPE_CHECKING:
    import pyarrow as pa

    from imglean.exports.tables import TableQuery
    from processing.arrays import Floats

Texts = str | Iterable[str] | None  # One, several, or None for all.


class ExportingMethods(RunBase):
    def rows(
        self,
        table: str = "images",
        *,
        names: Texts = None,
        status: Texts = None,
        columns: Texts = None,
    ) -> Iterator[dict[str, Any]]:
        """The rows of `images`, `prototypes` or `pages`, as dictionaries.

        `names` and `status` ("kept", "dropped" or "failed") choose rows, and `columns` their keys.
        """
        return self._query(table, names, status, columns).rows()

    def table(
        self,
        name: str = "images",
        *,
        names: Texts = None,
        status: Texts = None,
        columns: Texts = None,
    ) -> "pa.Table":
        """What `rows` gives, as one Arrow table."""
        return self._query(name, names, status, columns).to_arrow()

    def write_csv(
        self,
        file: IO[bytes],
        table: str = "images",
        *,
        names: Texts = None,
        status: Texts = None,
        columns: Texts = None,
    ) -> None:
        """Write what `rows` gives to a binary file, as CSV that is safe in a spreadsheet."""
        self._query(table, names, status, columns).write_csv(file)

    def embeddings(self, *, names: Texts = None, status: Texts = "kept") -> "Floats":
        """A float32 array with a vector for each of `rows(names=names, status=status)`, in order.

        A row without a picture that can be decoded has NaN. `process` makes the embeddings.
        """
        from imglean.stages.stored import stored_embeddings

        rows = list(self._query("images", names, status, None).places())
        return stored_embeddings(self._store, self._models(), rows).astype("float32")

    def export(
        self,
        destination: Location,
        format: str = "imagefolder",
        *,
        names: Texts = None,
        ids: Texts = None,
        best: int | None = None,
        diverse: int | None = None,
        min_score: float | None = None,
        licence: str = "any",
        min_side: int | None = None,
        resize: int | None = None,
        split: str | Sequence[float] | None = None,
        resplit: bool = False,
        keep_metadata: bool = False,
        update: bool = False,
    ) -> int:
        """Write the kept images or their outlines out, and return the number of images.

        The destination is new or empty, or holds an interrupted export, which is resumed. With
        `update` it may hold any export of this run. `best` takes each name's most typical images,
        and `diverse` those that cover its variety. `split` gives the shares of train, validation
        and test, and `resplit` forgets the splits given before.
        `keep_metadata` keeps EXIF positions and other private metadata.
        """
        from imglean.exports.exporting import export
        from imglean.exports.options import Options

        check_choice("format", format, FORMATS)
        options = Options.checked(
            names=names,
            ids=ids,
            best=best,
            diverse=diverse,
            min_score=min_score,
            licence=licence,
            min_side=min_side,
            resize=resize,
            split=split,
            resplit=resplit,
            keep_metadata=keep_metadata,
        )
        settings, target = self._settings(), open_store(destination)
        return export(
            self._store,
            target,
            format,
            options,
            settings,
            self._progress,
            self._engine,
            update=update,
        )

    def _query(self, table: str, names: Texts, status: Texts, columns: Texts) -> "TableQuery":
        from imglean.dataset.tables import TABLES
        from imglean.exports.tables import TableQuery

        check_choice("table", table, TABLES)
        read_settings(self._store)
        return TableQuery.checked(self._store, table, names, status, columns)
