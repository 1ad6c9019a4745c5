"""Tar shards in which each image has a `.jpg`, a `.cls`, a `.txt` and a `.json`."""

import io
import tarfile
from itertools import chain, count

import orjson

from imglean.dataset.tables import with_own_columns
from imglean.exports.job import RECORD_FIELDS, SHARD_BYTES, Format, Job, within

_SHARD_IMAGES = 5000


def write(job: Job) -> None:
    for split, table in job.splits():
        # Ids are digests, so this shuffles, which a loader that reads in order needs.
        pictures = job.pictures(table.sort_by("id"), formats=["jpg"])
        for number, first in zip(count(), pictures):
            key = within(split, f"{number:05}.tar")
            with job.destination.writing(key) as file, tarfile.open(None, "w", file) as archive:
                for written, picture in enumerate(chain([first], pictures), 1):
                    row = picture.row
                    members = {
                        "jpg": picture.data,
                        "cls": str(row["class"]).encode(),
                        "txt": (row["caption"] or row["title"] or row["name"] or "").encode(),
                        "json": orjson.dumps(
                            with_own_columns({it: row[it] for it in RECORD_FIELDS})
                        ),
                    }
                    for extension, data in members.items():
                        member = tarfile.TarInfo(f"{row['id'][:20]}_{row['class']}.{extension}")
                        member.size = len(data)
                        archive.addfile(member, io.BytesIO(data))
                    if file.tell() >= SHARD_BYTES or written >= _SHARD_IMAGES:
                        break


FORMAT = Format(
    write,
    "import glob, webdataset\n\n"
    'shards = sorted(glob.glob(f"{path}/**/*.tar", recursive=True))\n'
    'data = webdataset.WebDataset(shards, shardshuffle=100).decode("pil").to_tuple("jpg", "cls")',
)
