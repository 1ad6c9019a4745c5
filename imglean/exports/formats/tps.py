"""Rohlf's TPS format: each outline as equally spaced points, in pixels, with y pointing up."""

import re

import numpy as np

from imglean.dataset.outlines import outline_loops
from imglean.exports.job import Format, Job, file_stem, within
from imglean.exports.morphometry import morphospace_of

_POINTS = 120


def write(job: Job) -> None:
    from processing.shapes.fourier import drawn
    from processing.shapes.polygons import matched_to, resample

    mean = drawn(morphospace_of(job.table).mean, 2 * _POINTS)
    for split, table in job.splits():
        with job.writing(within(split, "outlines.tps")) as file:
            for row in job.rows(table):
                # Point n lies at about the same place on every specimen.
                points = matched_to(resample(outline_loops(row)[0], len(mean)), mean)[::2]
                points = points * [1, -1] + np.array([0, row["height"]])
                lines = [
                    f"LM={_POINTS}",
                    *(f"{x:.2f} {y:.2f}" for x, y in points.tolist()),
                    f"IMAGE={_one_line(row['source'])}",
                    f"ID={file_stem(row)}",
                    *([f"COMMENTS={_one_line(row['name'])}"] if row["name"] else []),
                ]
                file.write("\n".join([*lines, ""]).encode())


def _one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", " ", text)


FORMAT = Format(
    write,
    "import glob\nfrom ktch.io import read_tps\n\n"
    'files = glob.glob(f"{path}/**/*.tps", recursive=True)\n'
    "data = [read_tps(file, as_frame=True) for file in files]",
    needs_outlines=True,
)
