"""Tables of each outline's measures, principal component scores and Fourier coefficients."""

from typing import TYPE_CHECKING

import numpy as np

from cluster.run.rows import Row
from imglean.dataset.outlines import outline_loops
from imglean.dataset.scales import MM_PER_PIXEL, mm_per_pixel
from imglean.dataset.tables import with_own_columns
from imglean.exports.job import Format, Job
from imglean.exports.morphometry import (
    consensus_of,
    in_reading_order,
    note_missing_scales,
    sampled_outlines,
)
from imglean.exports.spreadsheets import csv_writer
from processing.arrays import Floats, Points

if TYPE_CHECKING:
    from processing.shapes.fourier import FourierShape
    from processing.shapes.morphospace import Morphospace

_ABOUT = ("id", "name", "source", "file_name", "title", "cluster", "outline_flaw", "split")
_POSE = ("x", "y", "size", "angle", "mirrored")
_MEASURES = ("area", "perimeter", "length", "width", "circularity", "solidity")
_SCALED = (MM_PER_PIXEL, "area_mm2", "perimeter_mm", "length_mm", "width_mm")


def write(job: Job) -> None:
    from processing.shapes.fourier import FREQUENCIES
    from processing.shapes.morphospace import Morphospace

    consensus = consensus_of(job)
    sample = [consensus.posed(outline).shape.terms for outline in sampled_outlines(job.table)]
    space = Morphospace.of_aligned(np.array(sample))
    components = [f"pc{n + 1}" for n in range(len(space.axes))]
    terms = [
        f"{part}{'_n' if frequency < 0 else '_p'}{abs(frequency)}"
        for frequency in FREQUENCIES
        for part in ("re", "im")
    ]
    elliptic = [f"{letter}{n}" for letter in "ABCD" for n in FREQUENCIES[::2]]
    own = _own_headings(job)
    ours = [*_ABOUT, *_POSE, *_MEASURES, *_SCALED, *components, *terms]
    headings = [*ours, *(f"input_{column}" if column in ours else column for column in own)]
    scaled = 0
    with job.writing("shapes.csv") as file, job.writing("elliptic.csv") as elliptic_file:
        write_row = csv_writer(file, headings)
        write_elliptic = csv_writer(elliptic_file, ["id", "name", "file_name", *elliptic])
        for row in job.rows(in_reading_order(job.table)):
            outline, scale = outline_loops(row)[0], mm_per_pixel(row)
            shape, extra = consensus.posed(outline).shape, with_own_columns({"extra": row["extra"]})
            numbers = np.r_[space.projected(shape.terms[None])[0], shape.terms.view(float)]
            sizes = _sizes(outline, shape, scale)
            write_row([*map(row.get, _ABOUT), *sizes, *_rounded(numbers), *map(extra.get, own)])
            write_elliptic(_elliptic_row(row, shape))
            scaled += scale is not None
    note_missing_scales(job, scaled)
    _write_components(job, space, components, terms)


def _own_headings(job: Job) -> list[str]:
    extras = job.table["extra"].unique().to_pylist()
    columns = (column for extra in extras for column in with_own_columns({"extra": extra}))
    return [column for column in dict.fromkeys(columns) if column != MM_PER_PIXEL]


def _sizes(outline: Points, shape: "FourierShape", scale: float | None) -> list[float | None]:
    """The values of `_POSE`, `_MEASURES` and `_SCALED`."""
    from processing.specimens.measures import measures_of

    measures = measures_of(outline)
    pose = shape.centre.real, shape.centre.imag, shape.size, np.degrees(shape.angle), shape.mirrored
    values: list[float | None] = [*_rounded(np.r_[pose, measures])]
    if scale is None:
        return values + [None] * len(_SCALED)
    scaled = np.array([1, measures.area * scale, *measures[1:4]]) * scale
    return values + [float(f"{value:.7g}") for value in scaled]


def _elliptic_row(row: Row, shape: "FourierShape") -> list[object]:
    from processing.specimens.elliptic import elliptic_coefficients, normalised

    # Conjugate terms draw the same outline anticlockwise, with y pointing up as in R.
    coefficients = normalised(elliptic_coefficients(shape.terms.conj()))
    return [row["id"], row["name"], row["file_name"], *_rounded(coefficients.T.ravel())]


def _write_components(job: Job, space: "Morphospace", names: list[str], terms: list[str]) -> None:
    with job.writing("components.csv") as file:
        write_row = csv_writer(file, ["component", "sd", "share", *terms])
        write_row(["mean", None, None, *_rounded(space.mean.view(float))])
        for name, *numbers in zip(
            names, space.spreads, space.shares, space.axes.view(float), strict=True
        ):
            write_row([name, *_rounded(np.hstack(numbers))])


def _rounded(numbers: Floats) -> list[float]:
    return list(numbers.round(6).tolist())


FORMAT = Format(
    write, 'import pandas\n\ndata = pandas.read_csv(f"{path}/shapes.csv")', needs_outlines=True
)
