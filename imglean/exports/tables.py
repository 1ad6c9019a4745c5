"""Choose rows and columns of a run's public tables, and write them as CSV."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from cluster.errors import InputError, check_choice
from cluster.run.rows import Row
from cluster.store import Store
from imglean.dataset.results import name_summaries, name_tables
from imglean.dataset.tables import IMAGE_COLUMNS, TABLES, arrow_table
from imglean.exports.spreadsheets import csv_writer

STATUSES = ("kept", "dropped", "failed")
Texts = str | Iterable[str] | None


def check_names(store: Store, names: Collection[str] | None) -> None:
    """Raise `InputError` for a name that the run lacks."""
    known = [name for name in name_summaries(store) if name] if names else []
    for name in names or ():
        if name not in known:
            advice = "".join(
                f" Did you mean {like!r}?" for like in get_close_matches(name, known, 1)
            )
            raise InputError(f"{store.location} has no name {name!r}.{advice}")


@dataclass
class TableQuery:
    store: Store
    table: str
    filters: dict[str, list[str]]  # The values that a column may have.
    columns: list[str] | None

    @classmethod
    def checked(
        cls, store: Store, table: str, names: Texts, status: Texts, columns: Texts
    ) -> "TableQuery":
        """Raises `InputError` for an unknown name, status or column."""
        given = {"name": _listed(names), "status": _listed(status)}
        filters = {column: values for column, values in given.items() if values is not None}
        query = cls(store, table, filters, _listed(columns))
        for value in filters.get("status", ()):
            check_choice("status", value, STATUSES)
        check_names(store, filters.get("name"))
        used = [*filters, *(query.columns or ())]
        if used and not (table == "images" and set(used) <= set(IMAGE_COLUMNS)):
            known = query._all_columns()
            for column in used:
                check_choice(f"column of {table}", column, known)
        return query

    def rows(self) -> Iterator[Row]:
        for row in TABLES[self.table](self.store):
            if all(row[column] in values for column, values in self.filters.items()):
                yield row if self.columns is None else {key: row.get(key) for key in self.columns}

    def to_arrow(self) -> pa.Table:
        table = arrow_table(self.store, self.table)
        for column, values in self.filters.items():
            table = table.filter(pc.is_in(table[column], pa.array(values, pa.string())))
        return table if self.columns is None else table.select(self.columns)

    def places(self) -> Iterator[Row]:
        """The `id` and `shard` of each chosen row of `images`, in the order of `rows`."""
        for table in name_tables(self.store, ["shard"], self.filters.get("name")):
            is_chosen = pc.is_in(
                table["status"], pa.array(self.filters.get("status", STATUSES), pa.string())
            )
            yield from table.filter(is_chosen).select(["id", "shard"]).to_pylist()

    def write_csv(self, file: IO[bytes]) -> None:
        columns = self.columns or self._all_columns()
        write_row = csv_writer(file, columns)
        for row in self.rows():
            write_row(map(row.get, columns))

    def _all_columns(self) -> list[str]:
        """The user's own columns differ from row to row, so finding them takes a pass."""
        if self.table != "images":
            return list(arrow_table(self.store, self.table).column_names)
        found = (column for row in TABLES[self.table](self.store) for column in row)
        return list(dict.fromkeys(IMAGE_COLUMNS) | dict.fromkeys(found))


def _listed(texts: Texts) -> list[str] | None:
    if texts is None:
        return None
    return [texts] if isinstance(texts, str) else list(dict.fromkeys(texts))
