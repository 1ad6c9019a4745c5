"""Read and replace the columns of Arrow tables, which are never changed in place."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from processing.arrays import Flags, Floats


def updated(table: pa.Table, where: Flags | pa.Array | None = None, **values: Any) -> pa.Table:
    """A table with new values in the rows for which `where` is true, or else in all.

    A value is a constant, or a sequence with an item for every row. NaN becomes null.
    """
    for name, value in values.items():
        field = table.field(name)
        if isinstance(value, pa.Array | pa.ChunkedArray):
            column = value.cast(field.type)
        elif isinstance(value, list | np.ndarray):
            column = pa.array(value, field.type, from_pandas=True)
        else:
            column = pa.repeat(pa.scalar(value, field.type), len(table))
        if where is not None:
            column = pc.if_else(flags(where), column, table[name])
        table = table.set_column(table.column_names.index(name), field, column)
    return table


def flags(column: Flags | pa.Array | pa.ChunkedArray) -> Flags:
    """A column of booleans as a NumPy array, in which null is false."""
    if isinstance(column, np.ndarray):
        return column
    return np.asarray(column.fill_null(False), bool)


def equals(table: pa.Table, column: str, value: object) -> Flags:
    return flags(pc.equal(table[column], value))


def is_among(column: pa.ChunkedArray, texts: Iterable[str | None]) -> Flags:
    """Whether each value is one of the texts. Null matches None."""
    return flags(pc.is_in(column, pa.array(texts, pa.string())))


def numbers(column: pa.Array | pa.ChunkedArray) -> Floats:
    """A column as floats, in which null is NaN."""
    return np.asarray(column.cast(pa.float64()).fill_null(np.nan))


def vectors(column: pa.Array | pa.ChunkedArray) -> Floats:
    """A column of packed half-precision vectors, without nulls, as a float32 matrix."""
    data = np.frombuffer(b"".join(column.to_pylist()), "<f2")
    return data.reshape(len(column), -1).astype(np.float32)


def iter_rows(table: pa.Table) -> Iterator[dict[str, Any]]:
    """The rows as dictionaries, of which few are held at a time."""
    return (row for batch in table.to_batches(1000) for row in batch.to_pylist())


def rows_for(table: pa.Table, ids: pa.Array | pa.ChunkedArray) -> pa.Table:
    """The row of `table` with each id, or a row of nulls."""
    return table.take(pc.index_in(ids, table["id"].combine_chunks()))
