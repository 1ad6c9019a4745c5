"""YOLO's layout: `images/`, polygons in `labels/`, boxes in `boxes/`, and `data.yaml`."""

from collections.abc import Iterator

import numpy as np
import yaml

from cluster.run.rows import Row
from imglean.exports.instances import instances_of
from imglean.exports.job import Format, Job, flat_stem, within
from processing.arrays import Floats

_YOLO_SPLITS = {"validation": "val", "valid": "val"}


def write(job: Job) -> None:
    folders = {}
    for split, table in job.splits():
        pictures = job.write_pictures(table, ["jpg", "png"])
        job.write_files(file for row in pictures for file in _label_files(row))
        folders[_YOLO_SPLITS.get(split or "", split)] = within(split, "images")
    if "val" not in folders and "test" in folders:
        folders["val"] = folders["test"]  # Trainers refuse a dataset without it.
    names = [name or "object" for name in job.class_names()]
    description = folders | {"nc": len(names), "names": dict(enumerate(names))}
    with job.writing("data.yaml") as file:
        file.write(yaml.safe_dump(description, allow_unicode=True, sort_keys=False).encode())


def _label_files(row: Row) -> Iterator[tuple[str, bytes]]:
    """A line for each instance: its class, then coordinates as shares of the picture's sides."""
    instances, size = instances_of(row), np.array([row["width"], row["height"]])
    boxes = (instance.box.reshape(2, 2) for instance in instances)
    shapes: dict[str, list[Floats]] = {
        "labels": [instance.polygon() for instance in instances],
        "boxes": [np.array([corner + sides / 2, sides]) for corner, sides in boxes],
    }
    for folder, pairs in shapes.items():
        numbers = ((points / size).clip(0, 1).ravel().tolist() for points in pairs)
        lines = (f"{row['class']} {' '.join(map('{:.6f}'.format, line))}\n" for line in numbers)
        yield within(row["split"], f"{folder}/{flat_stem(row)}.txt"), "".join(lines).encode()


FORMAT = Format(
    write,
    "import supervision\n\n"
    "data = supervision.DetectionDataset.from_yolo(\n"
    '    f"{path}/train/images", f"{path}/train/labels", f"{path}/data.yaml"\n'
    ")",
    needs_outlines=True,
    needs_instances=True,
    stem=lambda row: f"images/{flat_stem(row)}",
    default_split=(0.8, 0.2, 0.0),
)
