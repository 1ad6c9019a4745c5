"""A folder for each name, with a `metadata.jsonl` of the images' credits."""

import orjson

from cluster.run.rows import Row
from imglean.exports.job import CREDITS, Format, Job, within

LOADING = 'import datasets\n\ndata = datasets.load_dataset("imagefolder", data_dir=path)'


def write(job: Job) -> None:
    for split, table in job.splits():
        with job.writing(within(split, "metadata.jsonl")) as metadata:
            metadata.writelines(map(metadata_line, job.write_pictures(table)))


def metadata_line(row: Row, **more: object) -> bytes:
    """The line of Hugging Face's `metadata.jsonl` for a row whose `file` is written."""
    # Loaders guess a column's type from its values, so text is never null.
    line = {column: row[column] or "" for column in (*CREDITS, "extra")}
    line |= {column: row[column] for column in ("class", "score", "width", "height")}
    return orjson.dumps(
        {"file_name": row["file"], **more, **line}, option=orjson.OPT_APPEND_NEWLINE
    )


FORMAT = Format(write, LOADING)
