"""The methods of `Run` that give out its tables and images."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from cluster.errors import check_choice
from cluster.run.manifest import read_settings
from cluster.store import open_store
from imglean.api.base import RunBase
from imglean.paths import Location

if TYPE_CHECKING:
    import pyarrow as pa


class ExportingMethods(RunBase):
    def rows(self, table: str = "images") -> Iterator[dict[str, Any]]:
        """The rows of `images`, `prototypes` or `pages`."""
        from imglean.dataset.tables import TABLES

        check_choice("table", table, TABLES)
        read_settings(self._store)
        return TABLES[table](self._store)

    def table(self, name: str = "images") -> "pa.Table":
        """The same as one Arrow table."""
        from imglean.dataset.tables import TABLES, arrow_table

        check_choice("table", name, TABLES)
        read_settings(self._store)
        return arrow_table(self._store, name)

    def export(
        self,
        destination: Location,
        format: str = "imagefolder",
        *,
        best: int | None = None,
        min_score: float | None = None,
        licence: str = "any",
        min_side: int | None = None,
        resize: int | None = None,
        split: str | Sequence[float] | None = None,
    ) -> int:
        """Write the kept images or their outlines to a new or empty place, and give their number.

        `best` is for each name. `split` is the shares of train, validation and test.
        """
        from imglean.exports import FORMATS
        from imglean.exports.exporting import export
        from imglean.exports.selection import Selection

        check_choice("format", format, FORMATS)
        selection = Selection.checked(
            best=best,
            min_score=min_score,
            licence=licence,
            min_side=min_side,
            resize=resize,
            split=split,
        )
        settings, target = self._settings(), open_store(destination)
        return export(self._store, target, format, selection, settings, self._progress)
