"""Tar shards in which each image has a `.jpg`, a `.cls`, a `.txt` and a `.json`."""

from collections.abc import Iterator
from typing import IO

import orjson

from cluster.run.shards import TAR_END, tar_member
from imglean.dataset.tables import with_own_columns
from imglean.exports.job import RECORD_FIELDS, SHARD_BYTES, Format, Job, Sample, flat_stem, within

_SHARD_IMAGES = 5000


def write(job: Job) -> None:
    for split, table in job.splits():
        key = within(split, "{:05}.tar").format
        job.write_shards(
            table, key, _write_shard, max_bytes=SHARD_BYTES, max_rows=_SHARD_IMAGES, formats=["jpg"]
        )


def _write_shard(file: IO[bytes], samples: Iterator[Sample]) -> None:
    for row, picture in samples:
        members = {
            "jpg": picture.data,
            "cls": str(row["class"]).encode(),
            "txt": (row["caption"] or row["title"] or row["name"] or "").encode(),
            "json": orjson.dumps(with_own_columns({key: row[key] for key in RECORD_FIELDS})),
        }
        for extension, data in members.items():
            file.writelines(tar_member(f"{flat_stem(row)}.{extension}", data))
    file.write(TAR_END)


FORMAT = Format(
    write,
    "import glob, webdataset\n\n"
    'shards = sorted(glob.glob(f"{path}/**/*.tar", recursive=True))\n'
    'data = webdataset.WebDataset(shards, shardshuffle=100).decode("pil").to_tuple("jpg", "cls")',
    stem=flat_stem,
)
