"""One name's page, which holds its own thumbnails, and its strip for the overview."""

import io
from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from cluster.run.rows import Row
from cluster.store import Store
from imglean.paths import safe_key
from imglean.report.templating import render
from imglean.results import NameSummary
from imglean.stages.image_stages import outline_loops
from processing.arrays import Points

REPORT_VERSION = 2
_SHOWN = {"kept": 500, "cluster": 40, "reason": 48}
_STRIP_IMAGES, _STRIP_SIDE = 6, 128


def write_name_page(
    store: Store, summary: NameSummary, rows: Sequence[Row], thumbnails: Mapping[str, Row]
) -> list[str]:
    """Gives the SVG paths of the main prototypes."""
    kept = [row for row in rows if row["status"] == "kept"]
    clusters: dict[int, list[Row]] = defaultdict(list)
    rejected: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row["cluster"] is not None:
            clusters[row["cluster"]].append(row)
        if row["reason"]:
            rejected[row["reason"]].append(row)
    ordered = [sorted(clusters[n], key=lambda row: row["cluster_place"]) for n in sorted(clusters)]

    def thumbnail(row: Row) -> bytes | None:
        return thumbnails.get(row["id"], {}).get("thumbnail")

    page = render(
        "name.html",
        summary=summary,
        kept=kept,
        clusters=ordered,
        rejected={reason: rejected[reason] for reason in summary.dropped | summary.failed},
        outlined=sum(bool(row["has_outline"]) for row in kept),
        shown=_SHOWN,
        thumbnail=lambda row: b64encode(thumbnail(row) or b"").decode(),
        overlay=_overlay,
        silhouette=_silhouette,
    )
    key = f"report/names/{safe_key(summary.name)}"
    store.write(
        f"{key}.jpg", _strip([it for row in kept[:_STRIP_IMAGES] if (it := thumbnail(row))])
    )
    store.write(f"{key}.html", page)
    return [_silhouette(members[0]) for members in ordered[:4]]


def _overlay(row: Row) -> str:
    """The outline, where the longer side of the image is 1000."""
    return "".join(
        _path(loop * 1000 / max(row["width"], row["height"])) for loop in outline_loops(row)
    )


def _silhouette(row: Row) -> str:
    """The outline, centred in a square of 200."""
    loops = outline_loops(row)
    low, high = loops[0].min(axis=0), loops[0].max(axis=0)
    return "".join(
        _path((loop - (low + high) / 2) * 190 / (high - low).max() + 100) for loop in loops
    )


def _path(points: Points) -> str:
    whole = np.rint(points).astype(int)
    steps = " ".join(map(str, np.diff(whole, axis=0).ravel())).replace(" -", "-")
    return f"M{whole[0, 0]} {whole[0, 1]}l{steps}z"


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
