"""Local images: a folder whose subfolders are names, or a table of paths."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from cluster.errors import InputError
from cluster.run.rows import Row
from cluster.store.strays import is_stray
from imglean.inputs.catalogues import PATH_COLUMNS, catalogue_entries, merge_repeat
from imglean.inputs.layouts import places_of
from processing.reasons import Reason, Refusal

_MAX_FILE_BYTES = 500_000_000
# Files that are plainly something else. Any other file is judged by its bytes, and gets a row.
_NOT_PICTURES = {
    *(".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".parquet"),
    *(".db", ".ini", ".xmp", ".aae", ".log", ".py", ".zip", ".pdf", ".docx", ".xlsx"),
}


class LocalFile(NamedTuple):
    path: Path
    row: Row  # The candidate columns of the row that it will have.


def local_images(path: Path, remark: Callable[[str], None] = lambda _: None) -> Iterator[LocalFile]:
    """Yield each file of a folder or table. `remark` is told of table rows that were merged."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    path = absolute(path)
    if not path.is_dir():
        yield from _catalogued_files(path, remark)
        return
    files = {file: file.relative_to(path).parts[:-1] for file in files_under(path)}
    places = places_of(files.values())
    for file, folders in files.items():
        name, split, below = places[folders]
        row = _row(file, "/".join(below)) | {"name": name and as_text(name), "split": split}
        if folders != (*filter(None, [name]), *below):
            row["catalogue"] = as_text(str(path))
        yield LocalFile(file, row)


def absolute(path: Path) -> Path:
    """Make a path absolute without resolving links, which would rename things."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _catalogued_files(table: Path, remark: Callable[[str], None]) -> Iterable[LocalFile]:
    """Read a table of paths. A run has one row for each name and file, so repeats are merged."""
    files: dict[tuple[str | None, Path], LocalFile] = {}
    repeats = []
    for place, row in catalogue_entries(table, PATH_COLUMNS, {}):
        file = table.parent / Path(row["source"]).expanduser()
        if not file.exists():  # A table written on Windows.
            file = table.parent / row["source"].replace("\\", "/")
        normal = Path(os.path.normpath(file))
        row |= _row(normal, "") | {"catalogue": as_text(str(table))}
        first = files.setdefault((row.get("name"), normal), LocalFile(file, row))
        if first.row is not row:
            merge_repeat(first.row, row)
            repeats.append(f"{place.rpartition(', ')[2]} ({row['file_name']})")
    if repeats:
        more = f" and {len(repeats) - 3:,} more" if len(repeats) > 3 else ""
        remark(
            f"{as_text(table.name)} lists the same path twice under one name: "
            f"{', '.join(repeats[:3])}{more}. Each was merged into the first row, and any values "
            "that differ are in the column `also_listed`."
        )
    return files.values()


def files_under(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield the files that may be pictures, in order. Runs and loops of links are passed over."""
    real = folder.resolve()
    if real in ancestors or (ancestors and _is_run(folder)):
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from None
    for entry in entries:
        if is_stray(entry.name):
            continue
        if entry.is_dir():
            yield from files_under(entry, ancestors | {real})
        elif entry.suffix.lower() not in _NOT_PICTURES:
            yield entry


def read_file(path: Path) -> bytes:
    """Read a regular file of at most 500 MB. Raises `Refusal`."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Refusal(Reason.UNREADABLE, "not a regular file")
        if status.st_size > _MAX_FILE_BYTES:
            raise Refusal(Reason.TOO_LARGE, f"over {_MAX_FILE_BYTES:,} bytes")
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise Refusal(Reason.UNREADABLE, getattr(error, "strerror", None) or str(error)) from None


def _is_run(folder: Path) -> bool:
    manifest = folder / "manifest.json"
    return manifest.is_file() and b"imglean_format" in manifest.read_bytes()[:100]


def _row(file: Path, folders: str) -> Row:
    return {
        "source": as_text(str(file)),
        "provider": "file",
        "file_dir": as_text(folders) or None,
        "file_name": as_text(file.name),
    }


def as_text(name: str) -> str:
    """Make a file name valid Unicode, with escapes for bytes that are not UTF-8."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")
