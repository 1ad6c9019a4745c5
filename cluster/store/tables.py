"""Arrow tables as Parquet objects in a store."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from cluster.errors import StoreError
from cluster.store.base import Store


def to_parquet(table: pa.Table) -> memoryview:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", write_statistics=False)
    return memoryview(sink.getvalue())


def write_table(store: Store, key: str, table: pa.Table) -> None:
    store.write(key, to_parquet(table))


def read_table(store: Store, key: str, columns: Sequence[str] | None = None) -> pa.Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(store.read(key)))
        return file.read(columns, use_threads=False)
    except KeyError:
        raise StoreError(f"{store.locate(key)} is missing.") from None
    except (pa.ArrowInvalid, OSError) as error:
        raise StoreError(f"{store.locate(key)} is damaged: {error}") from error
