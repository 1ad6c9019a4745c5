"""COCO's instance format: the outlined images, each with its object's mask."""

import shutil
from itertools import count
from tempfile import TemporaryFile

import numpy as np
import orjson

from cluster.run.rows import Row
from imglean.dataset.outlines import outline_loops
from imglean.exports.imagefolder import file_name, store_picture
from imglean.exports.job import CREDITS, Format, Job, within
from processing.arrays import Points


def write(job: Job) -> None:
    names = dict(zip(job.table["class"].to_pylist(), job.table["name"].to_pylist(), strict=True))
    pairs = job.table.group_by(["licence", "licence_url"], use_threads=False).aggregate([])
    licences = {tuple(it.values()): number for number, it in enumerate(pairs.to_pylist(), 1)}
    head = {
        "info": {"description": "Made with imglean. The masks are automatic."},
        "licenses": [
            {"id": number, "name": name or "unknown", "url": url or ""}
            for (name, url), number in licences.items()
        ],
        "categories": [
            {"id": number + 1, "name": name or "object", "supercategory": ""}
            for number, name in names.items()
        ],
    }
    numbers = count(1)
    for split, table in job.splits():
        key = within(split, "annotations.json")
        with job.destination.writing(key) as file, TemporaryFile() as annotations:
            file.write(orjson.dumps(head)[:-1] + b',"images":[')
            pictures = job.pictures(table, ["jpg", "png"], lambda it: store_picture(job, it))
            for picture, number in zip(pictures, numbers, strict=False):
                row, comma = picture.row, b"," * bool(annotations.tell())
                image = {it: row[it] for it in (*CREDITS, "width", "height")}
                image |= {"id": number, "sha256": row["id"], "file_name": file_name(picture)}
                image["license"] = licences[row["licence"], row["licence_url"]]
                file.write(comma + orjson.dumps(image))
                annotations.write(comma + orjson.dumps(_annotation(row, number)))
            file.write(b'],"annotations":[')
            annotations.seek(0)
            shutil.copyfileobj(annotations, file)
            file.write(b"]}")


def _annotation(row: Row, number: int) -> Row:
    outer, *holes = outline_loops(row)
    low, high = outer.min(axis=0), outer.max(axis=0)
    # The format has no holes, so each is joined to the outline by a cut of no width.
    polygon = outer
    for hole in holes:
        gaps = np.linalg.norm(polygon[:, None] - hole, axis=2)
        here, there = np.unravel_index(gaps.argmin(), gaps.shape)
        polygon = np.vstack([polygon[: here + 1], hole[there:], hole[: there + 1], polygon[here:]])
    return {
        "id": number,
        "image_id": number,
        "category_id": row["class"] + 1,
        "segmentation": [polygon.round(2).ravel().tolist()],
        "area": round(_area(outer) - sum(map(_area, holes)), 1),
        "bbox": np.concatenate([low, high - low]).round(2).tolist(),
        "iscrowd": 0,
    }


def _area(loop: Points) -> float:
    from processing.shapes.polygons import signed_area

    return abs(signed_area(loop))


FORMAT = Format(
    write,
    "import glob\nfrom pycocotools.coco import COCO\n\n"
    'data = [COCO(it) for it in glob.glob(f"{path}/**/annotations.json", recursive=True)]',
    needs_outlines=True,
)
