"""Arrow tables as Parquet objects in a store."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from cluster.errors import DamageError
from cluster.store.base import Store

_ROWS_FOR_DICTIONARIES = 200  # They would double the time that a smaller table takes.


def to_parquet(table: pa.Table) -> memoryview:
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression="zstd",
        use_dictionary=len(table) >= _ROWS_FOR_DICTIONARIES,
        write_statistics=False,
        write_page_checksum=True,
    )
    return memoryview(sink.getvalue())


def write_table(store: Store, key: str, table: pa.Table) -> None:
    store.write(key, to_parquet(table))


def read_table(
    store: Store, key: str, columns: Sequence[str] | None = None, schema: pa.Schema | None = None
) -> pa.Table:
    """Read a Parquet object. Columns of `schema` that it predates are filled with nulls."""
    try:
        file = pq.ParquetFile(pa.BufferReader(store.read(key)), page_checksum_verification=True)
        table = file.read(columns, use_threads=False)
    except KeyError:
        raise DamageError(store.location, key, "is missing") from None
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise DamageError(store.location, key, f"is damaged ({cause})") from error
    if schema is None:
        return table
    present = set(table.column_names)
    fields = list(schema if columns is None else map(schema.field, columns))
    arrays = [table[f.name] if f.name in present else pa.nulls(len(table), f.type) for f in fields]
    return pa.table(arrays, schema=pa.schema(fields))
