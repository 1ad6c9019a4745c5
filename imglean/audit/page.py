"""An audit's page of pictures. It is one file, which can be sent to someone."""

import os
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path

from cluster.errors import InputError
from cluster.run.rows import Row
from cluster.store import Store
from imglean.audit.findings import KINDS, Audit
from imglean.paths import Location
from imglean.report.templating import templates_of
from imglean.report.thumbnails import data_url, stored_thumbnails, visible_thumbnail

RUN_PAGE = "report/audit.html"
_MARK = b'<meta name="generator" content="imglean audit">'
_FINDINGS, _PICTURES = 200, 6  # The most that are shown of each kind, and of each finding.


def default_page(dataset: Path) -> Path:
    """A dataset's default page: in the working folder, unless that is inside the dataset."""
    dataset, here = dataset.resolve(), Path.cwd().resolve()
    folder = dataset.parent if here.is_relative_to(dataset) else here
    return folder / f"{dataset.name if dataset.is_dir() else dataset.stem}-audit.html"


def checked_page(location: Location) -> Path:
    """Raises `InputError` unless the page can be written without replacing another file."""
    if (page := Path(location).absolute()).is_file():
        with page.open("rb") as file:
            if _MARK in file.read(500):
                return page
    if page.exists():
        raise InputError(f"{page} exists, and is no audit page. Choose another file with --page.")
    if not os.access(page.parent, os.W_OK):
        raise InputError(f"Cannot write to {page.parent}. Choose another file with --page.")
    return page


def render_page(store: Store, audit: Audit, rows: list[Row]) -> bytes:
    shown = {kind: audit.of_kind(kind)[:_FINDINGS] for kind in KINDS}
    ids = {image for kind in KINDS for found in shown[kind] for image in found.ids[:_PICTURES]}
    by_id = {row["id"]: row for row in rows if row["id"] in ids and row["shard"]}
    template = templates_of("imglean.audit").get_template("audit.html")
    page = template.render(
        audit=audit,
        kinds=KINDS,
        shown=shown,
        most=_PICTURES,
        rows=by_id,
        thumbnails=_thumbnails(store, list(by_id.values())),
        root=_shared_folder([row["source"] for row in rows if row["provider"] == "file"]),
        theme=files("imglean.report").joinpath("static/theme.css").read_text(),
    )
    return page.encode()


def _shared_folder(sources: list[str]) -> str:
    """What all paths start with, which the captions leave out."""
    try:
        return os.path.commonpath({Path(source).parent for source in sources}) + os.sep
    except ValueError:  # There are none, or they are on several drives.
        return ""


def _thumbnails(store: Store, rows: list[Row]) -> dict[str, str]:
    """A data URL by id, for each picture that can be decoded."""

    def read(shard: str) -> dict[str, str]:
        stored = stored_thumbnails(store, shard)
        return {
            row["id"]: data_url(visible_thumbnail(store, row, stored[row["id"]]))
            for row in rows
            if row["shard"] == shard and stored.get(row["id"])
        }

    with ThreadPoolExecutor(8) as threads:
        parts = threads.map(read, {row["shard"] for row in rows})
        return {image_id: url for part in parts for image_id, url in part.items()}
