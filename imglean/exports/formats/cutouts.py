"""Each object as an RGBA PNG, cropped to its bounding box, in a folder for each name."""

import math
from functools import partial

import cv2
import numpy as np

from cluster.run.rows import Row
from cluster.run.shards import read_image
from imglean.exports.formats.imagefolder import LOADING, metadata_line
from imglean.exports.instances import instances_digest, instances_of
from imglean.exports.job import Format, Job, file_stem, within
from imglean.exports.pictures import File, naming_failures
from processing.images.decoding import Picture, decode
from processing.images.reencoding import reencode
from processing.images.shrinking import fitted_size, shrink


def write(job: Job) -> None:
    for split, table in job.splits():
        rows = (
            row | {"instance": number}
            for row in job.rows(table)
            for number in range(len(instances_of(row)))
        )
        cutouts = job.write_images(rows, _stem, partial(_cutout, job), instances_digest)
        with job.writing(within(split, "metadata.jsonl")) as metadata:
            metadata.writelines(metadata_line(row, instance=row["instance"]) for row in cutouts)


def _stem(row: Row) -> str:
    return file_stem(row) + (f"_{row['instance']}" if row["instance"] else "")


def _cutout(job: Job, row: Row) -> File:
    """`--resize` limits the cutout's longest side, and not its picture's."""
    original, max_side = read_image(job.run, row), job.options.resize
    extent = max(*instances_of(row)[row["instance"]].box[2:], 1)
    needed = max_side and math.ceil(max_side * max(row["width"], row["height"]) / extent)
    with naming_failures(row):
        picture = decode(original, needed)
        height, width = picture.rgb.shape[:2]
        mask = np.zeros((height, width), np.uint8)
        instances_of(row | {"width": width, "height": height})[row["instance"]].draw(mask, 255)
        left, top, width, height = cv2.boundingRect(mask)
        box = np.s_[top : top + max(height, 1), left : left + max(width, 1)]
        alpha = mask[box] if picture.alpha is None else np.minimum(mask[box], picture.alpha[box])
        size = fitted_size(alpha.shape[1], alpha.shape[0], max_side)
        rgb = shrink(picture.rgb[box].copy(), size)
        alpha = cv2.resize(alpha, size, interpolation=cv2.INTER_AREA)
        rgb[alpha == 0] = 255  # A loader that drops alpha must not see the background.
        cutout = Picture(rgb, alpha, *size)
        data = reencode(cutout, "png", original, keep_private=job.options.keep_metadata)
    return File(data, "png", *size)


FORMAT = Format(write, LOADING, needs_outlines=True, needs_instances=True)
