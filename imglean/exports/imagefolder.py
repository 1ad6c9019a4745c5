"""A folder for each name, with a `metadata.jsonl` of the images' credits."""

import orjson

from imglean.exports.job import CREDITS, Format, Job, Picture, file_stem, within


def write(job: Job) -> None:
    for split, table in job.splits():
        with job.destination.writing(within(split, "metadata.jsonl")) as metadata:
            for picture in job.pictures(table, store=lambda it: store_picture(job, it)):
                row = picture.row
                # Loaders guess a column's type from its values, so text is never null.
                line = {it: row[it] or "" for it in (*CREDITS, "extra")}
                line |= {it: row[it] for it in ("class", "score", "width", "height")}
                line = {"file_name": file_name(picture), **line}
                metadata.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))


def file_name(picture: Picture) -> str:
    return f"{file_stem(picture.row)}.{picture.extension}"


def store_picture(job: Job, picture: Picture) -> None:
    job.destination.write(within(picture.row["split"], file_name(picture)), picture.data)


FORMAT = Format(
    write, 'import datasets\n\ndata = datasets.load_dataset("imagefolder", data_dir=path)'
)
