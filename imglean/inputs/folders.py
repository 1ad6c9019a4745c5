"""Find and read the files under a folder."""

import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from cluster.errors import InputError
from cluster.run.rows import Row
from cluster.store.strays import is_stray
from imglean.inputs.archives import MAX_FILE_BYTES, is_archive
from imglean.inputs.layouts import Place, places_of
from processing.reasons import Reason, Refusal

# Files that are plainly something else. Any other file is judged by its bytes, and gets a row.
NOT_PICTURES = {
    *(".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".parquet"),
    *(".db", ".ini", ".xmp", ".aae", ".log", ".py", ".pdf", ".docx", ".xlsx"),
    *(".cls", ".npy", ".npz", ".pkl", ".pt", ".pth", ".mat", ".cache"),
}


def local_images(folder: Path) -> Iterator[tuple[Path, Row]]:
    """Yield each loose picture of a folder, with the name and split that its folders give it."""
    if not folder.is_dir():
        raise InputError(f"{folder} {'is not a folder' if folder.exists() else 'does not exist'}.")
    folder = absolute(folder)
    files = {file: file.relative_to(folder).parts[:-1] for file in files_under(folder)}
    places = places_of(files.values())
    for file, folders in files.items():
        yield file, file_row(str(file), file.name, places[folders])


def file_row(source: str, file_name: str, place: Place) -> Row:
    """Make the candidate columns that a local picture has from where it lies."""
    return {
        "name": place.name and as_text(place.name),
        "split": place.split,
        "source": as_text(source),
        "provider": "file",
        "file_dir": as_text("/".join(place.below)) or None,
        "file_name": as_text(file_name),
    }


def absolute(path: Path) -> Path:
    """Make a path absolute without resolving links, which would rename things."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def may_be_picture(path: Path) -> bool:
    return path.suffix.lower() not in NOT_PICTURES and not is_archive(path.name)


def files_under(
    folder: Path,
    is_wanted: Callable[[Path], bool] = may_be_picture,
    ancestors: frozenset[Path] = frozenset(),
) -> Iterator[Path]:
    """Yield the wanted files, in order. Runs and loops of links are passed over."""
    real = folder.resolve()
    if real in ancestors or (ancestors and is_run(folder)):
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from None
    for entry in entries:
        if is_stray(entry.name):
            continue
        if entry.is_dir():
            yield from files_under(entry, is_wanted, ancestors | {real})
        elif is_wanted(entry):
            yield entry


def read_file(path: Path) -> bytes:
    """Read a regular file of at most 500 MB. Raises `Refusal`."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Refusal(Reason.UNREADABLE, "not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise Refusal(Reason.TOO_LARGE, f"over {MAX_FILE_BYTES:,} bytes")
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise Refusal(Reason.UNREADABLE, getattr(error, "strerror", None) or str(error)) from None


def is_run(folder: Path) -> bool:
    manifest = folder / "manifest.json"
    return manifest.is_file() and b"imglean_format" in manifest.read_bytes()[:100]


def as_text(name: str) -> str:
    """Make a file name valid Unicode, with escapes for bytes that are not UTF-8."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")
