"""An SVG file for each outline, in the pixels of its original, and one for each prototype."""

import re
from collections.abc import Iterator
from xml.sax.saxutils import escape

from cluster.run.rows import Row
from imglean.dataset.outlines import outline_loops
from imglean.exports.job import Format, Job, file_stem, within


def write(job: Job) -> None:
    job.write_files(file for row in job.rows(job.table) for file in _files(row))


def _files(row: Row) -> Iterator[tuple[str, bytes]]:
    drawing = _drawing(row)
    yield within(row["split"], f"{file_stem(row)}.svg"), drawing
    if row["cluster_place"] == 0:
        yield f"_prototypes/{row['folder']}-{row['cluster']}.svg", drawing


def _drawing(row: Row) -> bytes:
    path = "".join(
        "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in loop.tolist()) + "Z"
        for loop in outline_loops(row)
    )
    credit = ", ".join(filter(None, (row["source"], row["author"], row["licence"])))
    width, height = row["width"], row["height"]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}"><title>{_text(row["name"] or "")}</title>'
        f'<desc>Outline of {_text(credit)}</desc><path fill-rule="evenodd" d="{path}"/></svg>\n'
    ).encode()


def _text(text: str) -> str:
    return escape(re.sub("[\x00-\x1f\ufffe\uffff]", " ", text))


FORMAT = Format(
    write,
    'import glob\n\ndata = glob.glob(f"{path}/**/*.svg", recursive=True)',
    needs_outlines=True,
)
