"""HTML that shows stored pictures in a notebook, for `_repr_html_` methods.

Styles are inline and take their colours from the notebook, so they suit any theme.
"""

from base64 import b64encode
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import pyarrow.compute as pc
from markupsafe import Markup

from cluster.errors import StoreError
from cluster.run.rows import Row
from cluster.run.shards import read_image
from cluster.store import Store, open_store
from imglean.dataset.results import name_tables
from processing.images.thumbnails import thumbnail_of
from processing.reasons import Refusal

if TYPE_CHECKING:
    from imglean.dataset.status import NameStatus

PICTURE_COLUMNS = ["id", "shard", "offset", "length"]
_MAX_PICTURES = 60
_PICTURES_FOR_A_NAME = 6
_FIGURE = Markup(
    '<figure style="margin:0;width:{side}px;font-size:11px;overflow-wrap:anywhere">'
    '<img src="data:image/jpeg;base64,{data}" alt="" '
    'style="width:{side}px;height:{side}px;margin:0;object-fit:contain">'
    "<figcaption>{caption}</figcaption></figure>"
)
_LINE = Markup(
    '<tr><td style="text-align:left;max-width:20em"><b><bdi>{}</bdi></b><br>{:,} kept of {:,}{}'
    "</td><td>{}</td></tr>"
)


def pictures_html(
    store: Store,
    rows: Sequence[Row],
    caption: Callable[[Row], str] = lambda row: "",
    side: int = 128,
) -> Markup:
    """Render the first 60 rows as thumbnails of `side` pixels. Captions are shown as plain text.

    Each row needs the `PICTURE_COLUMNS`. A picture that cannot be read is left blank.
    """

    def figure(row: Row) -> Markup:
        try:
            data = b64encode(thumbnail_of(read_image(store, row))).decode()
        except (Refusal, StoreError):
            data = ""
        return _FIGURE.format(side=side, data=data, caption=caption(row))

    with ThreadPoolExecutor(8) as threads:
        figures = Markup().join(threads.map(figure, rows[:_MAX_PICTURES]))
    rest = f"and {len(rows) - _MAX_PICTURES:,} more" if len(rows) > _MAX_PICTURES else ""
    return Markup('<div style="display:flex;flex-wrap:wrap;gap:6px">{}{}</div>').format(
        figures, rest
    )


def status_html(
    run: str,
    total: "NameStatus",
    listed: Sequence["NameStatus"],
    name_count: int,
    remarks: Sequence[str],
) -> Markup:
    """Render a run's totals and remarks, and the best pictures of each listed name."""
    store, best = open_store(run), {}
    for table in name_tables(store, PICTURE_COLUMNS, {name.name for name in listed}):
        kept = table.filter(pc.equal(table["status"], "kept"))
        best[table["name"][0].as_py()] = kept.slice(0, _PICTURES_FOR_A_NAME).to_pylist()
    lines = []
    for name in listed:
        problems = Markup().join(
            Markup("<br>⚠ {}").format(concern.problem) for concern in name.attention
        )
        pictures = pictures_html(store, best.get(name.name, []), side=88)
        lines.append(_LINE.format(name.title, name.kept, name.found, problems, pictures))
    unlisted = name_count - len(listed)
    notes = [f"{unlisted:,} more names are not shown."] * bool(unlisted) + [*remarks]
    return Markup("<p><b>{}</b>: {:,} pictures kept of {:,}.</p><table>{}</table>{}").format(
        run,
        total.kept,
        total.found,
        Markup().join(lines),
        Markup().join(Markup("<p>{}</p>").format(note) for note in notes),
    )
