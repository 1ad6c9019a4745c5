"""Record small runs and a shape model, which every later version must be able to open.

Run it from the commit of a release: `python -m tests.released.record FOLDER classic|neural`.
It writes `FOLDER/<models>.tar.xz`, with the run, some query pictures and the results to expect.
"""

import csv
import json
import sys
import tarfile
import tempfile
from dataclasses import asdict
from pathlib import Path

import imglean
from tests.support import silhouettes
from tests.support.collection import painting, photo_of
from tests.support.pictures import encoded, exif_at, write_pools


def record_run(folder, models):
    run = imglean.Run(folder / "run", {"models": models, "crawl.limit": 8})
    run.demo(names=["chair", "hammer"], until="filter")
    photos = write_pools(folder.parent / "photos", ["cup"], right=7, wrong=2)
    (photos / "rain").mkdir()
    (photos / "rain/rain.jpg").write_bytes(encoded(painting(1), exif=exif_at(48.5, 2.25)))
    (photos / "cup/half.jpg").write_bytes((photos / "cup/a0.jpg").read_bytes()[:900])
    run.add(photos)
    run.process()
    cups = [row["id"] for row in run.rows() if row["name"] == "cup" and row["status"] == "kept"]
    run.label("cup", cups[0], False)
    run.label("cup", cups[1], True)
    run.label("cup", cups[2], False)
    run.label("cup", cups[2], None)
    run.process()
    run.index()
    (folder / "visitor.jpg").write_bytes(encoded(photo_of(painting(1))))
    run.export(folder.parent / "export", split="50/25/25")
    with (folder.parent / "export/attribution.csv").open() as file:
        splits = {row["id"]: row["split"] for row in csv.DictReader(file)}
    return {
        "images": list(run.rows()),
        "prototypes": list(run.rows("prototypes")),
        "splits": splits,
        "identified": run.identify(folder / "visitor.jpg")[0].name,
    }


def record_shape_model(folder):
    files = sorted(silhouettes.write_specimens(folder.parent / "specimens", 3, 4).glob("*/*"))
    model = imglean.ShapeClassifier(words=60).fit(files, [file.parent.name for file in files])
    model.save(folder / "shapes.npz")
    silhouettes.write_specimens(folder / "silhouettes", 3, 2, first=50)
    results = imglean.classify_shapes(folder / "shapes.npz", folder / "silhouettes")
    return [asdict(result) | {"image": None} for result in results]


if __name__ == "__main__":
    destination, models = Path(sys.argv[1]), sys.argv[2]
    with tempfile.TemporaryDirectory() as temporary:
        (folder := Path(temporary) / "recorded").mkdir()
        expected = record_run(folder, models)
        if models == "classic":
            expected["classified"] = record_shape_model(folder)
        (folder / "expected.json").write_text(json.dumps(expected))
        with tarfile.open(destination / f"{models}.tar.xz", "w:xz") as archive:
            archive.add(folder, ".")
