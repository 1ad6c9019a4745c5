"""COCO's instance format: the outlined images, with a polygon and a box for each object."""

import shutil
from itertools import count
from tempfile import TemporaryFile

import orjson

from cluster.run.rows import Row
from imglean.exports.instances import Instance, instances_of
from imglean.exports.job import CREDITS, Format, Job, within


def write(job: Job) -> None:
    pairs = job.table.group_by(["licence", "licence_url"], use_threads=False).aggregate([])
    licences = {tuple(pair.values()): number for number, pair in enumerate(pairs.to_pylist(), 1)}
    head = {
        "info": {"description": "Made with imglean. The masks are automatic."},
        "licenses": [
            {"id": number, "name": name or "unknown", "url": url or ""}
            for (name, url), number in licences.items()
        ],
        "categories": [
            {"id": number, "name": name or "object", "supercategory": ""}
            for number, name in enumerate(job.class_names(), 1)
        ],
    }
    image_ids, annotation_ids = count(1), count(1)
    for split, table in job.splits():
        # The JSON is written in pieces, so that no list of all annotations is held in memory.
        with job.writing(within(split, "annotations.json")) as file, TemporaryFile() as annotations:
            file.write(orjson.dumps(head)[:-1] + b',"images":[')
            for place, row in enumerate(job.write_pictures(table, ["jpg", "png"])):
                image = {column: row[column] for column in (*CREDITS, "width", "height")}
                image |= {"id": next(image_ids), "sha256": row["id"], "file_name": row["file"]}
                image["license"] = licences[row["licence"], row["licence_url"]]
                file.write(b"," * bool(place) + orjson.dumps(image))
                for instance in instances_of(row):
                    annotation = {"id": next(annotation_ids), "image_id": image["id"]}
                    annotation |= _annotation(row, instance)
                    annotations.write(b"," * bool(annotations.tell()) + orjson.dumps(annotation))
            file.write(b'],"annotations":[')
            annotations.seek(0)
            shutil.copyfileobj(annotations, file)
            file.write(b"]}")


def _annotation(row: Row, instance: Instance) -> Row:
    return {
        "category_id": row["class"] + 1,
        "segmentation": [instance.polygon().round(2).ravel().tolist()],
        "area": round(instance.area, 1),
        "bbox": instance.box.round(2).tolist(),
        "iscrowd": 0,
    }


FORMAT = Format(
    write,
    "import glob\nfrom pycocotools.coco import COCO\n\n"
    'data = [COCO(file) for file in glob.glob(f"{path}/**/annotations.json", recursive=True)]',
    needs_outlines=True,
    needs_instances=True,
)
