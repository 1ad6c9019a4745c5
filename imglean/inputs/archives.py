"""Walk zip and tar archives without unpacking them, and refuse those that are made to do harm."""

import lzma
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from cluster.errors import InputError
from processing.reasons import Reason, Refusal

MAX_FILE_BYTES = 500_000_000
# Pictures hardly shrink in an archive, so one that unpacks to more than both of these is a bomb.
_MAX_RATIO, _ALWAYS_ALLOWED = 100, 256 << 20
_MAX_EXTENDED_HEADER = 1 << 20
_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
_FAULTS = (
    *(OSError, EOFError, ValueError, RecursionError, NotImplementedError),
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


class Member(NamedTuple):
    """A file in an archive. `read` works only until the walk moves on, and raises `Refusal`."""

    parts: tuple[str, ...]  # Its path.
    size: int
    version: int  # Changes when the content does.
    read: Callable[[], bytes]


def is_tar(name: str) -> bool:
    return name.lower().endswith(_TAR_SUFFIXES)


def is_archive(name: str) -> bool:
    return is_tar(name) or name.lower().endswith(".zip")


def archive_members(path: Path) -> Iterator[Member]:
    """Yield each file in its stored order. Raises `InputError` for a damaged or hostile archive."""
    try:
        yield from _tar_members(path) if is_tar(path.name) else _zip_members(path)
    except InputError:
        raise
    except _FAULTS as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".:")
        raise InputError(f"Cannot read {path}, which may be cut short: {cause}.") from None


def check_unpacked_size(path: Path, unpacked: int, packed: int) -> None:
    if unpacked > max(_ALWAYS_ALLOWED, _MAX_RATIO * packed):
        raise InputError(
            f"{path} is refused as a decompression bomb: it unpacks to over {_MAX_RATIO} times its "
            "size. If you trust it, unpack it yourself."
        )


def _zip_members(path: Path) -> Iterator[Member]:
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
        check_unpacked_size(path, sum(entry.file_size for entry in entries), path.stat().st_size)
        for entry in entries:
            parts = _safe_parts(path, _zip_name(entry))
            if entry.flag_bits & 1:
                raise InputError(f"{path} needs a password. Unpack it, and add the folder.")
            if parts and not entry.filename.endswith(("/", "\\")):
                is_link = stat.S_ISLNK(entry.external_attr >> 16)
                read = partial(_read, None if is_link else archive.open, entry, entry.file_size)
                yield Member(parts, entry.file_size, entry.CRC, read)


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without the flag that says so."""
    try:
        return entry.filename.encode("cp437").decode()
    except UnicodeError:
        return entry.filename


class _BoundedTarInfo(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """`tarfile` reads an extended header whole, whatever size it claims."""
        if self.size < 0 or (self.size > _MAX_EXTENDED_HEADER and not self.isreg()):
            raise tarfile.TarError(f"a header claims {self.size:,} bytes")
        return super()._proc_member(archive)  # type: ignore[misc]


def _tar_members(path: Path) -> Iterator[Member]:
    status, unpacked = path.stat(), 0
    with tarfile.open(path, tarinfo=_BoundedTarInfo) as archive:
        for entry in archive:
            unpacked += entry.size  # A sparse file is larger than the room that it takes.
            check_unpacked_size(path, max(unpacked, archive.offset), status.st_size)
            if (parts := _safe_parts(path, entry.name)) and not entry.isdir():
                opener = archive.extractfile if entry.isreg() else None
                read = partial(_read, opener, entry, entry.size)
                yield Member(parts, entry.size, status.st_mtime_ns, read)
        # `tarfile` takes a cut or damaged header for the end.
        stream: Any = archive.fileobj
        stream.seek(archive.offset)
        if any(stream.read(tarfile.BLOCKSIZE)):
            raise tarfile.ReadError("a header is damaged")


def _safe_parts(archive: Path, name: str) -> tuple[str, ...]:
    parts = re.split(r"[/\\]", name)
    if ".." in parts or re.match(r"[/\\]|[A-Za-z]:[/\\]", name):
        raise InputError(f"{archive} is refused: the path {name[:200]!r} leads outside it.")
    return tuple(part for part in parts if part not in ("", "."))


def _read(opener: Callable[[Any], IO[bytes] | None] | None, entry: object, size: int) -> bytes:
    if size > MAX_FILE_BYTES:
        raise Refusal(Reason.TOO_LARGE, f"over {MAX_FILE_BYTES:,} bytes")
    with _unreadable():
        if opener is None or (file := opener(entry)) is None:
            raise Refusal(Reason.UNREADABLE, "not a regular file")  # Links are never followed.
        with file:
            # In small steps, since a zip entry may unpack to far more than it declares.
            return b"".join(iter(partial(file.read, 1 << 20), b""))


@contextmanager
def _unreadable() -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        raise Refusal(Reason.UNREADABLE, str(error)) from None
