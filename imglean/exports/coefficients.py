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
        f"{part}{'_n' if it < 0 else '_p'}{abs(it)}" for it in FREQUENCIES for part in ("re", "im")
    ]
    extras = (with_own_columns({"extra": it}) for it in job.table["extra"].unique().to_pylist())
    own = list(dict.fromkeys(column for row in extras for column in row))
    ours = [*_ABOUT, *_MEASURES, *components, *terms]
    headings = [*ours, *(f"input_{it}" if it in ours else it for it in own)]
    with csv_writer(job.destination, "shapes.csv", headings) as write_row:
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
    with csv_writer(
        job.destination, "components.csv", ["component", "sd", "share", *terms]
    ) as write_row:
        write_row(["mean", None, None, *space.mean.view(float).round(6).tolist()])
        for name, *numbers in zip(
            components, space.spreads, space.shares, space.axes.view(float), strict=True
        ):
            write_row([name, *np.hstack(numbers).round(6).tolist()])


FORMAT = Format(
    write, 'import pandas\n\ndata = pandas.read_csv(f"{path}/shapes.csv")', needs_outlines=True
)
