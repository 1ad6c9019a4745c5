"""One name's page, and the strip of its best pictures, which the front page shows too."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc

from cluster.run.rows import Row
from cluster.store import Store
from imglean.dataset.columns import equals
from imglean.dataset.outlines import outline_loops, terms_of
from imglean.dataset.summaries import NameSummary
from imglean.paths import safe_key
from imglean.pipeline.bucket import NamePages
from imglean.pipeline.name_context import NameContext
from imglean.report import figures, thumbnails
from imglean.report.shape_map import MIN_SPECIMENS, shape_map
from imglean.report.templating import render
from imglean.stages.filters import explicit
from imglean.stages.thumbnail import THUMBNAIL

K = TypeVar("K")

_SHOWN = {"kept": 500, "cluster": 40, "reason": 48}
_PROTOTYPES_ON_FRONT_PAGE = 4


class _Pictures:
    """Gives each picture's address: in the strip for a small name, and otherwise inline."""

    def __init__(self, store: Store, summary: NameSummary, kept: Sequence[Row]) -> None:
        self._store, self._best = store, kept[: thumbnails.STRIP_PICTURES]
        self._strip_address = f"{quote(safe_key(summary.name))}.webp?{summary.page[:8]}"
        in_strip = kept if len(kept) == len(self._best) else ()
        self._places = {row["id"]: place for place, row in enumerate(in_strip)}

    def strip(self) -> bytes:
        return thumbnails.strip([self._thumbnail(row) for row in self._best])

    def address(self, row: Row) -> str:
        if row["id"] in self._places:
            return self._strip_address
        return thumbnails.data_url(self._thumbnail(row))

    def small_address(self, row: Row) -> str:
        return thumbnails.small_data_url(self._thumbnail(row))

    def strip_position(self, row: Row) -> float | None:
        """Give the CSS `object-position` of a picture in the strip, in percent."""
        place = self._places.get(row["id"])
        return None if place is None else round(100 * place / max(len(self._best) - 1, 1), 2)

    def _thumbnail(self, row: Row) -> bytes:
        return thumbnails.visible_thumbnail(self._store, row, row["thumbnail"])


def _keys(name: str | None) -> list[str]:
    return [f"report/names/{safe_key(name)}.{extension}" for extension in ("html", "webp")]


def _write(summary: NameSummary, table: pa.Table, context: NameContext) -> list[str]:
    """Write the page and the strip, and give the SVG paths of the main prototypes."""
    stored = context.measured(THUMBNAIL, table["id"])["thumbnail"]
    stored = pc.if_else(equals(table, "reason", explicit.REASON), None, stored)  # Never shown.
    rows = table.append_column("thumbnail", stored).to_pylist()
    kept = [row for row in rows if row["status"] == "kept"]
    for place, row in enumerate(kept, 1):
        row["place"] = place
    members = _grouped(rows, lambda row: row["cluster"])
    clusters = [sorted(members[n], key=lambda row: row["cluster_place"]) for n in sorted(members)]
    not_kept = _grouped(rows, lambda row: row["reason"])
    unfit = (row for row in kept if row["has_outline"] is False)
    outlined, drawn_map = figures.typical_first(kept), None
    if len(outlined) >= MIN_SPECIMENS:
        ids, groups = ([row[key] for row in outlined] for key in ("id", "cluster"))
        drawn_map = shape_map(terms_of(outlined), ids, groups, outline_loops(outlined[0])[0])
    pictures = _Pictures(context.store, summary, [row for row in kept if row["thumbnail"]])
    page = render(
        "name.html",
        summary=summary,
        kept=kept,
        clusters=clusters,
        not_kept={r: not_kept[r] for r in summary.dropped | summary.failed if r in not_kept},
        sample=len(rows) if summary.more_parts else None,
        by_id={row["id"]: row for row in reversed(rows) if row["thumbnail"]},
        outlined=outlined,
        unoutlined=_grouped(unfit, lambda row: row["outline_flaw"] or ""),
        map=drawn_map,
        shown=_SHOWN,
        pictures=pictures,
        figures=figures,
    )
    page_key, strip_key = _keys(summary.name)
    context.write(strip_key, pictures.strip())
    context.write(page_key, page)
    return [figures.silhouette(rows[0]) for rows in clusters[:_PROTOTYPES_ON_FRONT_PAGE]]


def _grouped(rows: Iterable[Row], key: Callable[[Row], K | None]) -> dict[K, list[Row]]:
    """Group rows by a key, leaving out those whose key is None."""
    groups: dict[K, list[Row]] = defaultdict(list)
    for row in rows:
        if (value := key(row)) is not None:
            groups[value].append(row)
    return groups


NAME_PAGES = NamePages(version=4, inputs=[THUMBNAIL], keys=_keys, write=_write)
