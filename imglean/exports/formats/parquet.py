"""Parquet files with the images' bytes in them, as Hugging Face datasets stores images."""

from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from cluster.run.rows import Row, to_table
from imglean.exports.job import RECORD_FIELDS, SHARD_BYTES, Format, Job, Sample, file_stem

_GROUP_BYTES, _GROUP_ROWS = 1 << 24, 1000


def write(job: Job) -> None:
    features: dict[str, Any] = {
        "image": {"_type": "Image"},
        "class": {"_type": "ClassLabel", "names": [name or "" for name in job.class_names()]},
    }
    image = pa.field("image", pa.struct({"bytes": pa.binary(), "path": pa.string()}))
    schema = pa.schema(
        [image, *map(job.table.field, RECORD_FIELDS)],
        {"huggingface": orjson.dumps({"info": {"features": features}})},
    )
    for split, table in job.splits():
        # Without a folder, Hugging Face would take attribution.csv for one of these files.
        key = f"{split or 'train'}/{{:05}}.parquet".format
        job.write_shards(table, key, partial(_write_shard, schema), max_bytes=SHARD_BYTES)


def _write_shard(schema: pa.Schema, file: IO[bytes], samples: Iterator[Sample]) -> None:
    with pq.ParquetWriter(file, schema) as writer:
        for rows in _row_groups(samples):
            writer.write_table(to_table(rows, schema))


def _row_groups(samples: Iterator[Sample]) -> Iterator[list[Row]]:
    rows, size = [], 0
    for row, picture in samples:
        path = f"{file_stem(row)}.{picture.extension}"
        rows.append(row | {"image": {"bytes": picture.data, "path": path}})
        size += len(picture.data)
        if size >= _GROUP_BYTES or len(rows) >= _GROUP_ROWS:
            yield rows
            rows, size = [], 0
    if rows:
        yield rows


FORMAT = Format(write, 'import datasets\n\ndata = datasets.load_dataset("parquet", data_dir=path)')
