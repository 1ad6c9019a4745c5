"""Compare a folder or table with the rows that it gave a run before."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from cluster.run.rows import Row
from imglean.inputs.containers import Packed, PictureReader, container_of
from imglean.inputs.datasets import LocalFile
from imglean.inputs.folders import as_text
from processing.reasons import Refusal

Key = tuple[str | None, str]  # A name and a source.


@dataclass
class Changes:
    """What one `add` found, in numbers of files."""

    new: int = 0
    changed: int = 0
    moved: int = 0
    unchanged: int = 0
    gone: int = 0
    unreadable: int = 0  # Stored before, and not readable now.
    removed: int = 0  # Passed over, because `remove` has erased them from the run.
    is_synced: bool = False

    def remarks(self) -> list[str]:
        """Describe the changes in sentences. A source that is wholly new needs none."""
        counts = {
            "changed": self.changed,
            "moved or renamed": self.moved,
            "unchanged": self.unchanged,
            "gone": self.gone,
            "unreadable now (the stored copies stay)": self.unreadable,
            "passed over, since they were removed": self.removed,
        }
        if not any(counts.values()):
            return []
        counts = {"new": self.new} | counts
        summary = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        remarks = [f"Files since the last add: {summary}."]
        if self.gone and self.is_synced:
            remarks.append("The rows of files that have gone were dropped. Bytes and labels stay.")
        elif self.gone:
            remarks.append("Files that have gone keep their rows. Add with --sync to drop them.")
        return remarks


def key_of(row: Row) -> Key:
    return row.get("name"), row["source"]


def listed_name(row: Row) -> str | None:
    """Return the name that a stored row's source gave it, before any renaming."""
    return (row["name"] if row["listed_as"] is None else row["listed_as"]) or None


def file_stamp(path: Path | Packed, max_pixels: int) -> str | None:
    """Describe what a file's outcome depends on, or return None if the file is absent."""
    if isinstance(path, Packed):
        return f"{path.stamp} {max_pixels}"
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return f"{status.st_size} {status.st_mtime_ns} {status.st_mode} {max_pixels}"


def is_present(source: str) -> bool:
    """Tell whether a row's file, or the container that it came from, is still there."""
    return bool(file_stamp(Path(source), 0) or container_of(Path(source)))


def related_rows(source: Path, files: Sequence[LocalFile], rows: pa.Table) -> dict[Key, Row]:
    """Pick the rows that `source` may have given, or that one of its files may have moved from.

    So a small source costs little, however large the run.
    """
    if not len(rows):
        return {}
    root = as_text(str(source))
    sources = pa.array([file.row["source"] for file in files])
    sizes = pa.array({_size(file_stamp(file.path, 0)) or "" for file in files})
    size = pc.list_element(pc.split_pattern(pc.field("stamp"), " "), 0)
    is_own = (pc.field("catalogue") == root) | pc.starts_with(pc.field("source"), root)
    related = rows.filter(is_own | pc.field("source").isin(sources) | size.isin(sizes))
    return {key_of(row): row for row in related.to_pylist()}


def find_departures(
    source: Path, files: Sequence[LocalFile], earlier: Mapping[Key, Row]
) -> tuple[list[Row], list[Row]]:
    """Return the earlier rows that `source` no longer lists: its own, and those of other sources.

    Format 1 did not record which table listed a file. So a table also owns any row without a
    catalogue whose file it lists under a name.
    """
    listed = {key_of(file.row) for file in files}
    named = {path for name, path in listed if name}
    root, is_folder = as_text(str(source)), source.is_dir()
    own, others = list[Row](), list[Row]()
    for key in sorted(earlier.keys() - listed, key=str):
        row = earlier[key]
        if row["catalogue"]:
            is_own = row["catalogue"] == root
        elif is_folder:
            folders = listed_name(row) or "", row["file_dir"] or ""
            is_own = Path(root, *folders, row["file_name"] or "") == Path(row["source"])
        else:
            is_own = row["source"] in named
        (own if is_own else others).append(row)
    return own, others


def pair_moves(
    files: Sequence[LocalFile],
    earlier: Mapping[Key, Row],
    own: list[Row],
    others: list[Row],
    reader: PictureReader,
) -> dict[Key, Row]:
    """Find, for each new file that is an old one moved or renamed, the row that it had.

    Files are matched by content. A row of another source counts only under the same name and if
    its file has vanished, as when the whole folder was renamed.
    """
    new = [file for file in files if key_of(file.row) not in earlier]
    if not new:
        return {}
    groups = {_group(file.row) for file in new}
    vanished = [row for row in others if _group(row) in groups and not is_present(row["source"])]
    sizes = {_size(row["stamp"]) for row in (*own, *vanished)}
    identities = {key_of(file.row): _identities(file, sizes, reader) for file in new}
    moves: dict[Key, Row] = {}
    taken: set[Key] = set()

    def match(rows: list[Row], feature: Callable[[Row], object]) -> None:
        waiting = defaultdict(list)
        for row in rows:
            if key_of(row) not in taken:
                identity = row["id"] or _unstored_identity(row["stamp"], row["source"])
                waiting[identity, feature(row)].append(row)
        for file in new:
            key = key_of(file.row)
            for identity in identities[key]:
                if key not in moves and (found := waiting.get((identity, feature(file.row)))):
                    moves[key] = found.pop()
                    taken.add(key_of(moves[key]))

    # Among exact copies, the likeliest origin is tried first.
    match(own, lambda row: row["source"])
    match(own, lambda row: row["file_name"])
    match(own, lambda row: row.get("name"))
    match(own, lambda row: None)
    match(vanished, lambda row: (_group(row), row["file_name"]))
    match(vanished, _group)
    return moves


def _group(row: Row) -> tuple[str | None, bool]:
    return row.get("name"), bool(row.get("catalogue"))


def _identities(file: LocalFile, sizes: set[str | None], reader: PictureReader) -> list[str]:
    """Return what an earlier row of this file could be known by. Few files need to be read."""
    stamp = file_stamp(file.path, 0)
    if _size(stamp) not in sizes:
        return []
    identities = [_unstored_identity(stamp, file.row["source"])]
    with suppress(Refusal):
        identities.insert(0, hashlib.sha256(reader.read(file.path)).hexdigest())
    return identities


def _unstored_identity(stamp: str | None, source: str) -> str:
    """A file that failed has no id, so its size and date stand in, or else its path."""
    return " ".join(stamp.split()[:2]) if stamp else source


def _size(stamp: str | None) -> str | None:
    return stamp and stamp.partition(" ")[0]
