"""Rohlf's TPS format: each outline as equally spaced points, in pixels, with y pointing up."""

import re

import numpy as np

from imglean.dataset.outlines import outline_loops
from imglean.dataset.scales import mm_per_pixel
from imglean.exports.job import Format, Job, file_stem, within
from imglean.exports.morphometry import consensus_of, in_reading_order, note_missing_scales

_POINTS = 120
# R's readers search whole lines for keywords: Momocs for the capitals, and geomorph in any case.
_CAPITAL_KEYWORD = re.compile(r"LM|ID|IMAGE|SCALE|CURVES|POINTS|OUTLINES|COMMENT")
_WORD_KEYWORD = re.compile(r"(sca(?=le)|ima(?=ge))", re.IGNORECASE)


def write(job: Job) -> None:
    consensus, scaled = consensus_of(job), 0
    for split, table in job.splits():
        with job.writing(within(split, "outlines.tps")) as file:
            for row in job.rows(in_reading_order(table)):
                outline, scale = outline_loops(row)[0], mm_per_pixel(row)
                # Point n lies at about the same place on every specimen.
                points = consensus.posed(outline).points(outline, _POINTS)
                points = points * [1, -1] + np.array([0, row["height"]])
                lines = [
                    f"LM={_POINTS}",
                    *(f"{x:.2f} {y:.2f}" for x, y in points.tolist()),
                    f"IMAGE={harmless(row['source'])}",
                    f"ID={harmless(file_stem(row))}",
                    *([f"SCALE={scale:.12f}".rstrip("0") + "0"] if scale else []),
                    *([f"COMMENTS={harmless(row['name'])}"] if row["name"] else []),
                ]
                file.write("\n".join([*lines, ""]).encode())
                scaled += scale is not None
    note_missing_scales(job, scaled)


def harmless(text: str) -> str:
    """The text on one line, and without anything that a reader would take for a keyword."""
    text = re.sub(r"[\s\x00-\x1f]+", " ", text).replace("=", "_")
    text = re.sub(
        r"[A-Z]+",
        lambda word: word[0].lower() if _CAPITAL_KEYWORD.search(word[0]) else word[0],
        text,
    )
    return _WORD_KEYWORD.sub(r"\1-", text)


FORMAT = Format(
    write,
    "import glob\nfrom ktch.io import read_tps\n\n"
    'files = glob.glob(f"{path}/**/*.tps", recursive=True)\n'
    "data = [read_tps(file, as_frame=True) for file in files]",
    needs_outlines=True,
)
