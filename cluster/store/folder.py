"""A store in a folder of a local or mounted disk.

A write is staged in a hidden file and then renamed into place. A fenced writer stages in a folder
of its own, and deletes by renaming into that folder. Its successor takes the folder away, so even
a writer that is paused right after checking its lease can change nothing when it wakes.
"""

import errno
import mmap
import os
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import IO

from cluster.errors import InputError, StoreError
from cluster.store.base import Bytes, Fence, Store
from cluster.store.strays import is_stray

_UNFINISHED = ".unfinished-"
_ABANDONED_SECONDS = 3600  # Labels are written without the lease, and may be under way.
_REPLACE_WAITS = (0.01, 0.05, 0.25, 1, 2, 4) if os.name == "nt" else ()


class FolderStore(Store):
    def __init__(self, location: str | os.PathLike[str]) -> None:
        if "://" in str(location):
            raise InputError(f"{location} is neither a folder nor an s3:// location.")
        self._root = Path(location).expanduser().resolve()
        self.location = str(self._root)
        if self._root.is_file():
            raise InputError(f"{location} is a file, not a folder.")

    def read(self, key: str) -> bytes:
        return self.read_range(key, 0, -1)

    def read_range(self, key: str, offset: int, length: int) -> bytes:
        with self._opened(key) as file:
            file.seek(offset)
            return file.read(length)

    def read_ranges(self, key: str, starts: Sequence[int], ends: Sequence[int]) -> bytes:
        with (
            self._opened(key) as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            return b"".join([data[start:end] for start, end in zip(starts, ends, strict=True)])

    def write(self, key: str, data: Bytes) -> None:
        with self._staged(key, data) as (staged, path):
            _replace(staged, path)

    def write_file(self, key: str, file: IO[bytes]) -> None:
        with self._staged(key, iter(partial(file.read, 1 << 22), b"")) as (staged, path):
            _replace(staged, path)

    def create(self, key: str, data: Bytes) -> bool:
        with self._staged(key, data) as (staged, path):
            try:
                os.link(staged, path)
            except OSError as error:
                if path.exists():
                    return False
                if error.errno not in (errno.EPERM, errno.ENOTSUP):
                    raise
                staged.replace(path)  # exFAT and many network shares have no hard links.
        return True

    def list(self, folder: str = "") -> dict[str, int]:
        sizes = {}
        for parent, folders, files in os.walk(self._path(folder)):
            folders[:] = filterfalse(is_stray, folders)
            prefix = "".join(f"{part}/" for part in Path(parent).relative_to(self._root).parts)
            for name in filterfalse(is_stray, files):
                try:  # `Path` objects would take most of a long listing's time.
                    sizes[prefix + name] = os.stat(f"{parent}/{name}").st_size  # noqa: PTH116
                except FileNotFoundError:  # A writer may remove it meanwhile.
                    continue
        return dict(sorted(sizes.items()))

    def is_empty(self) -> bool:
        return all(is_stray(path.name) for path in self._root.glob("*"))

    def delete(self, keys: Iterable[str]) -> None:
        with self._changing() as staging:
            for key in keys:
                _remove(self._path(key), staging)

    def discard_unfinished(self) -> None:
        with self._changing() as staging:
            for path in self._root.glob(f"{_UNFINISHED}*"):
                try:
                    is_abandoned = path.stat().st_mtime < time.time() - _ABANDONED_SECONDS
                except FileNotFoundError:
                    continue
                if path != staging and (is_abandoned or path.is_dir()):
                    _remove(path, staging, is_folder=path.is_dir())

    @contextmanager
    def fenced(self, fence: Fence) -> Iterator[None]:
        staging = self._staging_folder(fence)
        with self._explained("write to"):
            staging.mkdir()
        try:
            with super().fenced(fence):
                yield
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _path(self, key: str) -> Path:
        if key.startswith("/") or ".." in key.split("/"):
            raise StoreError(f"The key {key!r} leads outside {self.location}.")
        return self._root / key

    @contextmanager
    def _opened(self, key: str) -> Iterator[IO[bytes]]:
        with self._explained("read"):
            try:
                with self._path(key).open("rb") as file:
                    yield file
            except (FileNotFoundError, NotADirectoryError):
                raise KeyError(key) from None

    @contextmanager
    def _staged(self, key: str, data: Bytes | Iterator[bytes]) -> Iterator[tuple[Path, Path]]:
        path = self._path(key)
        with self._changing() as staging:
            staged = staging / f"{_UNFINISHED}{uuid.uuid4().hex}"
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with staged.open("wb") as file:
                    file.writelines([data] if isinstance(data, bytes | memoryview) else data)
                    file.flush()
                    os.fsync(file.fileno())
                yield staged, path
            finally:
                staged.unlink(missing_ok=True)

    @contextmanager
    def _changing(self) -> Iterator[Path]:
        """Check the fence, and give the folder in which to stage a change."""
        fence = self._fence
        self.check_fence()
        staging = self._staging_folder(fence) if fence else self._root
        with self._explained("write to"):
            try:
                yield staging
            except FileNotFoundError:
                if fence and not staging.exists():
                    raise self._lease_lost() from None
                raise

    def _staging_folder(self, fence: Fence) -> Path:
        return self._root / f"{_UNFINISHED}{fence.token}"

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            advice = " Free some space, then run the same command to resume." if full else ""
            raise StoreError(
                f"Cannot {action} {self.location}: {error.strerror}.{advice}"
            ) from error


def _remove(path: Path, staging: Path, is_folder: bool = False) -> None:
    """Delete by way of the staging folder, which fails if that has been taken away."""
    if not is_folder and path.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    moved = staging / f"{_UNFINISHED}{uuid.uuid4().hex}"
    try:
        path.rename(moved)
    except FileNotFoundError:
        if path.exists():
            raise
        return
    if is_folder:
        shutil.rmtree(moved, ignore_errors=True)
    else:
        moved.unlink(missing_ok=True)


def _replace(staged: Path, path: Path) -> None:
    """Rename over a file. Windows refuses that while a reader has it open, so wait for readers."""
    for seconds in _REPLACE_WAITS:
        with suppress(PermissionError):
            staged.replace(path)
            return
        time.sleep(seconds)
    staged.replace(path)
