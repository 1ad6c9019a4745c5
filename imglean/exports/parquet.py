"""Parquet files with the images' bytes in them, as Hugging Face datasets stores images."""

from collections.abc import Iterator
from itertools import chain, count

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from cluster.run.rows import Row, to_table
from imglean.exports.imagefolder import file_name
from imglean.exports.job import RECORD_FIELDS, SHARD_BYTES, Format, Job, Picture

_GROUP_BYTES, _GROUP_ROWS = 1 << 24, 1000


def write(job: Job) -> None:
    names = job.table.group_by("class", use_threads=False).aggregate([("name", "first")])
    features = {"image": {"_type": "Image"}}
    labels = [it or "" for it in names["name_first"].to_pylist()]
    features |= {"class": {"_type": "ClassLabel", "names": labels}}  # type: ignore[dict-item]
    image = pa.field("image", pa.struct({"bytes": pa.binary(), "path": pa.string()}))
    schema = pa.schema(
        [image, *map(job.table.field, RECORD_FIELDS)],
        {"huggingface": orjson.dumps({"info": {"features": features}})},
    )
    for split, table in job.splits():
        groups = _row_groups(job.pictures(table.sort_by("id")))
        for number, first in zip(count(), groups):
            # Beside the card, Hugging Face would take attribution.csv for one of these files.
            key = f"{split or 'train'}/{number:05}.parquet"
            with job.destination.writing(key) as file, pq.ParquetWriter(file, schema) as writer:
                for rows in chain([first], groups):
                    writer.write_table(to_table(rows, schema))
                    if file.tell() >= SHARD_BYTES:
                        break


def _row_groups(pictures: Iterator[Picture]) -> Iterator[list[Row]]:
    rows, size = [], 0
    for picture in pictures:
        rows.append(picture.row | {"image": {"bytes": picture.data, "path": file_name(picture)}})
        size += len(picture.data)
        if size >= _GROUP_BYTES or len(rows) >= _GROUP_ROWS:
            yield rows
            rows, size = [], 0
    if rows:
        yield rows


FORMAT = Format(write, 'import datasets\n\ndata = datasets.load_dataset("parquet", data_dir=path)')
