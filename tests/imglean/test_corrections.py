"""A corrected outline is stored as a label is, and reaches prototypes and exports."""

import json

import cv2
import numpy as np
import pytest

from cluster.store import open_store
from imglean import InputError, Run
from imglean.dataset.corrections import read_corrections
from imglean.models import load_models
from imglean.shapes.correcting import after_choosing
from processing.segmentation.clicks import Click
from tests.support.pictures import encoded

pytestmark = pytest.mark.slow


def specimen(number, has_label):
    """A green, lobed leaf, with a red label stuck to its right end."""
    picture = np.full((200, 320, 3), 245, np.uint8)
    if has_label:
        cv2.circle(picture, (235, 100), 42, (200, 40, 40), -1)
    cv2.ellipse(picture, (120, 100), (85, 30 + number), 0, 0, 360, (40, 120, 50), -1)
    cv2.ellipse(picture, (85, 100), (20, 85), 15, 0, 360, (40, 120, 50), -1)
    return encoded(picture, quality=95)


def test_a_correction_reaches_prototypes_and_exports_and_can_be_taken_back(tmp_path):
    (folder := tmp_path / "photos/leaf").mkdir(parents=True)
    for number in range(5):
        (folder / f"{number}.jpg").write_bytes(specimen(number, has_label=True))
    run = Run(tmp_path / "run", {"models": "classic"}, workers=1)
    run.add(tmp_path / "photos", curated=True)

    def right_end():
        run.process()
        return max(x for x, _ in next(run.rows("prototypes"))["points"])

    assert right_end() > 270
    ids = [row["id"] for row in run.rows()]
    for image in ids:
        run.correct_outline("leaf", image, [(245, 100, False)])
    assert right_end() == pytest.approx(205, abs=4)
    run.export(tmp_path / "out", "coco")
    [file] = (tmp_path / "out").rglob("annotations*.json")
    boxes = [entry["bbox"] for entry in json.loads(file.read_text())["annotations"]]
    assert [x + width for x, _, width, _ in boxes] == pytest.approx([205] * 5, abs=4)
    for image in ids:
        run.correct_outline("leaf", image, None)
    assert right_end() > 270
    for image, click in [("unknown", (1, 1, True)), (ids[0], (400, 1, True))]:
        with pytest.raises(InputError):
            run.correct_outline("leaf", image, [click])
    assert not read_corrections(open_store(tmp_path / "run"))


def test_another_object_can_be_chosen():
    picture = np.full((200, 320, 3), 245, np.uint8)
    cv2.circle(picture, (90, 100), 60, (40, 120, 50), -1)
    cv2.circle(picture, (250, 100), 30, (40, 120, 50), -1)
    click = Click(250 / 320, 0.5, True)
    chosen = after_choosing(encoded(picture), None, None, click, load_models("classic"))
    points = np.multiply(chosen.loops[0], (320, 200))
    assert np.linalg.norm(points - (250.5, 100.5), axis=1) == pytest.approx(30, abs=2.5)
