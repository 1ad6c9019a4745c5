"""Pictures in `images/`, and an instance mask of the same size and name for each in `masks/`."""

import cv2
import numpy as np

from cluster.run.rows import Row
from imglean.exports.formats.imagefolder import LOADING, metadata_line
from imglean.exports.instances import instances_digest, instances_of
from imglean.exports.job import Format, Job, file_stem, within
from imglean.exports.pictures import File


def write(job: Job) -> None:
    for split, table in job.splits():
        pictures = (
            row | {"picture": row["file"]} for row in job.write_pictures(table, ["jpg", "png"])
        )
        masks = job.write_images(
            pictures, lambda row: f"masks/{file_stem(row)}", _mask, instances_digest
        )
        with job.writing(within(split, "metadata.jsonl")) as metadata:
            for row in masks:
                line = metadata_line(row | {"file": row["picture"]}, mask_file_name=row["file"])
                metadata.write(line)


def _mask(row: Row) -> File:
    """A grey PNG: 0 is the background, 255 the first instance, 254 the second, and so on."""
    mask = np.zeros((row["height"], row["width"]), np.uint8)
    for number, instance in enumerate(instances_of(row)):
        instance.draw(mask, 255 - number)
    return File(cv2.imencode(".png", mask)[1].tobytes(), "png", row["width"], row["height"])


FORMAT = Format(
    write,
    LOADING,
    needs_outlines=True,
    needs_instances=True,
    stem=lambda row: f"images/{file_stem(row)}",
)
