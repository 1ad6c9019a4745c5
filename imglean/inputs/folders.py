"""Local images: a folder whose subfolders are names, or a table of paths."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from cluster.errors import InputError
from cluster.run.rows import Row
from imglean.inputs.catalogues import PATH_COLUMNS, read_catalogue
from processing.reasons import Reason, Refusal

_MAX_FILE_BYTES = 500_000_000
# Files that are plainly something else. Any other file is judged by its bytes, and gets a row.
_NOT_PICTURES = {
    *(".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".parquet"),
    *(".db", ".ini", ".xmp", ".aae", ".log", ".py", ".zip", ".pdf", ".docx", ".xlsx"),
}


def local_images(path: Path) -> Iterator[tuple[Path, Row]]:
    """Each file, with the row that it will have."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    path = Path(os.path.abspath(path))  # noqa: PTH100 (resolving links would rename things)
    if path.is_dir():
        for file in files_under(path):
            folders = file.relative_to(path).parts[:-1]
            name = as_text(folders[0]) if folders else None
            yield file, _row(file, "/".join(folders[1:])) | {"name": name}
        return
    for row in read_catalogue(path, PATH_COLUMNS, {}):
        file = path.parent / Path(row["source"]).expanduser()
        if not file.exists():  # A table written on Windows.
            file = path.parent / row["source"].replace("\\", "/")
        yield file, row | _row(Path(os.path.normpath(file)), "")


def files_under(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    real = folder.resolve()
    if real in ancestors or (ancestors and _is_run(folder)):
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from None
    for entry in entries:
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if entry.is_dir():
            yield from files_under(entry, ancestors | {real})
        elif entry.suffix.lower() not in _NOT_PICTURES:
            yield entry


def read_file(path: Path) -> bytes:
    """Raises `Refusal`."""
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
    return os.fsencode(name).decode("utf-8", "backslashreplace")
