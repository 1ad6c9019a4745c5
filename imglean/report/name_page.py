"""One name's page, which holds its own thumbnails, and its strip for the overview."""

import io
from base64 import b64encode
from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa

from cluster.run.rows import Row
from imglean.dataset.results import NameSummary
from imglean.paths import safe_key
from imglean.pipeline.by_name import NameContext, NamePages
from imglean.report import figures
from imglean.report.templating import render
from imglean.stages.thumbnail import THUMBNAIL

_SHOWN = {"kept": 500, "cluster": 40, "reason": 48}
_STRIP_IMAGES, _STRIP_SIDE = 6, 128


def _keys(name: str | None) -> list[str]:
    return [f"report/names/{safe_key(name)}.{extension}" for extension in ("html", "jpg")]


def _write(summary: NameSummary, table: pa.Table, context: NameContext) -> list[str]:
    """Write the page and the strip, and give the SVG paths of the main prototypes."""
    rows = table.append_column("thumbnail", context.measured(THUMBNAIL, table["id"])["thumbnail"])
    rows = rows.to_pylist()
    kept = [row for row in rows if row["status"] == "kept"]
    clusters: dict[int, list[Row]] = defaultdict(list)
    rejected: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row["cluster"] is not None:
            clusters[row["cluster"]].append(row)
        if row["reason"]:
            rejected[row["reason"]].append(row)
    ordered = [sorted(clusters[n], key=lambda row: row["cluster_place"]) for n in sorted(clusters)]
    outlined = figures.typical_first(kept)
    page = render(
        "name.html",
        summary=summary,
        kept=kept,
        clusters=ordered,
        rejected={reason: rejected[reason] for reason in summary.dropped | summary.failed},
        outlined=len(outlined),
        shown=_SHOWN,
        thumbnail=lambda row: b64encode(row["thumbnail"] or b"").decode(),
        figures=figures,
        map=figures.shape_map(outlined, [row["cluster"] for row in outlined]),
    )
    page_key, strip_key = _keys(summary.name)
    context.store.write(strip_key, _strip([row["thumbnail"] for row in kept[:_STRIP_IMAGES]]))
    context.store.write(page_key, page)
    return [figures.silhouette(members[0]) for members in ordered[:4]]


def _strip(thumbnails: Sequence[bytes]) -> bytes:
    from PIL import Image, ImageOps

    strip = Image.new("RGB", (_STRIP_IMAGES * _STRIP_SIDE, _STRIP_SIDE), "white")
    for place, data in enumerate(thumbnails):
        tile = ImageOps.pad(
            Image.open(io.BytesIO(data)), (_STRIP_SIDE - 8, _STRIP_SIDE), color="white"
        )
        strip.paste(tile, (place * _STRIP_SIDE + 4, 0))
    strip.save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue()


NAME_PAGES = NamePages(version=3, inputs=[THUMBNAIL], keys=_keys, write=_write)
