"""A table of each outline's Fourier terms, size, angle and principal component scores."""

import numpy as np

from imglean.dataset.outlines import outline_loops
from imglean.dataset.tables import with_own_columns
from imglean.exports.job import Format, Job
from imglean.exports.morphometry import morphospace_of
from imglean.exports.spreadsheets import csv_writer

_ABOUT = ("id", "name", "source", "file_name", "title", "cluster", "outline_flaw", "split")
_MEASURES = ("x", "y", "size", "angle", "mirrored", "area", "perimeter")


def write(job: Job) -> None:
    from processing.shapes.fourier import FREQUENCIES, describe
    from processing.shapes.polygons import signed_area

    space = morphospace_of(job.table)
    components = [f"pc{n + 1}" for n in range(len(space.axes))]
    terms = [
        f"{part}{'_n' if frequency < 0 else '_p'}{abs(frequency)}"
        for frequency in FREQUENCIES
        for part in ("re", "im")
    ]
    extras = (
        with_own_columns({"extra": extra}) for extra in job.table["extra"].unique().to_pylist()
    )
    own = list(dict.fromkeys(column for row in extras for column in row))
    ours = [*_ABOUT, *_MEASURES, *components, *terms]
    headings = [*ours, *(f"input_{column}" if column in ours else column for column in own)]
    with job.writing("shapes.csv") as file:
        write_row = csv_writer(file, headings)
        for row in job.rows(job.table):
            outline = outline_loops(row)[0]
            shape, extra = describe(outline), with_own_columns({"extra": row["extra"]})
            perimeter = np.linalg.norm(outline - np.roll(outline, 1, axis=0), axis=1).sum()
            numbers = np.r_[
                (shape.centre.real, shape.centre.imag, shape.size, np.degrees(shape.angle)),
                (shape.mirrored, abs(signed_area(outline)), perimeter),
                space.scores(shape.terms[None])[0],
                shape.terms.view(float),
            ]
            write_row([*map(row.get, _ABOUT), *numbers.round(6).tolist(), *map(extra.get, own)])
    with job.writing("components.csv") as file:
        write_row = csv_writer(file, ["component", "sd", "share", *terms])
        write_row(["mean", None, None, *space.mean.view(float).round(6).tolist()])
        for name, *numbers in zip(
            components, space.spreads, space.shares, space.axes.view(float), strict=True
        ):
            write_row([name, *np.hstack(numbers).round(6).tolist()])


FORMAT = Format(
    write, 'import pandas\n\ndata = pandas.read_csv(f"{path}/shapes.csv")', needs_outlines=True
)
