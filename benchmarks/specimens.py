"""Counts on sheets of specimens, outlines against landmarks, and the hands of otoliths."""

import csv
import time

import cv2
import numpy as np

from benchmarks.harness import arguments
from imglean.models import load_models
from imglean.models.specimens import main_specimen
from processing.shapes.fourier import describe
from processing.specimens.groups import compare_groups
from processing.specimens.scenes import read_scene
from processing.specimens.superimposition import Consensus

# Model-labelled, by looking. A rosette counts as one specimen.
TUNING = {"A1-01": 2, "A123-01": 1, "BMNHE_1105737_angle0": 1, "IMG_0708": 1, "beans_img": 10}
TUNING |= {"soy_1": 90}
HELD_OUT = {"A1-02": 1, "A123-02": 2, "A300-1": 1, "IMG_0709": 1, "leaves2": 22, "soy_3": 70}
_ON_THE_MARGIN = range(1, 5)  # Of a wing's landmarks, where veins end.


def methods(options):
    """Each gives the outline of a file's bytes in the original's pixels."""
    segmenter = load_models(options.models).segmenter

    def general(data):
        tracing = segmenter.trace(data)
        return tracing.in_original(tracing.outlines[0].points)

    def specimen(data):
        found = main_specimen(data, segmenter)
        specimen.fell_back += not found
        return found.loops[0] if found else general(data)

    specimen.fell_back = 0
    return {"general": general, "as a specimen": specimen}


def sheets(options):
    files = {file.stem: file for file in options.data.glob("specimens/sheets/*")}
    for title, truths in {"tuning": TUNING, "held out": HELD_OUT}.items():
        started = time.process_time()
        scenes = [read_scene(files[name].read_bytes(), part_touching=True) for name in truths]
        counts = [len(scene.specimens) if scene else 0 for scene in scenes]
        each = (time.process_time() - started) / len(truths)
        print(f"{title}: {counts} for {list(truths.values())}; {each:.2f} s each")


def wings(options):
    """The last ten wings, which were not tuned on."""
    with (options.data / "specimens/wings/landmarks.csv").open() as file:
        rows = list(csv.reader(file))[11:]
    for title, method in methods(options).items():
        gaps = []
        for name, *numbers in rows:
            data = (options.data / "specimens/wings" / name).read_bytes()
            outline, marks = method(data).astype("f4"), np.reshape(numbers, (-1, 2)).astype(float)
            places = marks[_ON_THE_MARGIN] * [1, -1] + [0, 480]
            gaps += [abs(cv2.pointPolygonTest(outline, place.tolist(), True)) for place in places]
        print(f"{title}: {np.median(gaps):.1f} px from the landmarks, and {max(gaps):.1f} at most")


def otoliths(options):
    """They all lie with the same side up."""
    files = sorted(options.data.glob("specimens/otoliths/*/*"))
    groups = np.unique([file.parent.name for file in files], return_inverse=True)[1]
    method, started = methods(options)["as a specimen"], time.process_time()
    outlines = [method(file.read_bytes()) for file in files]
    each = (time.process_time() - started) / len(files)
    print(f"{len(files)} otoliths, {each:.2f} s each; {method.fell_back} got the general outline")
    consensus = Consensus.of(outlines)
    shapes = [consensus.posed(outline).shape for outline in outlines]
    alone = sum(describe(outline).mirrored for outline in outlines)
    posed = sum(shape.mirrored for shape in shapes)
    print(f"the other hand: {min(alone, len(files) - alone)} by themselves, {posed} by the mean")
    found = compare_groups(np.array([shape.terms for shape in shapes]).view(float), groups, 0)
    print(f"populations: {found.accuracy:.0%} against {found.baseline:.0%}, p = {found.p_value}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sheets, wings, otoliths)}
    options = arguments(__doc__, list(parts), models={"default": "classic"})
    cv2.setNumThreads(1)
    for part in options.only:
        print(f"== {part}", flush=True)
        parts[part](options)
