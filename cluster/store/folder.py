"""A store in a folder of a local or mounted disk."""

import errno
import mmap
import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from cluster.errors import InputError, StoreError
from cluster.store.base import Bytes, Store

_UNFINISHED = ".unfinished-"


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
            staged.replace(path)

    def write_file(self, key: str, file: IO[bytes]) -> None:
        with self._staged(key, iter(partial(file.read, 1 << 22), b"")) as (staged, path):
            staged.replace(path)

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
        for path in self._path(folder).rglob("*"):
            with suppress(FileNotFoundError):  # A writer may remove it meanwhile.
                # Hidden files are unfinished writes, or what a file manager leaves behind.
                if not path.name.startswith(".") and path.is_file():
                    sizes[path.relative_to(self._root).as_posix()] = path.stat().st_size
        return dict(sorted(sizes.items()))

    def is_empty(self) -> bool:
        return all(path.name.startswith(".") for path in self._root.glob("*"))

    def delete(self, keys: Iterable[str]) -> None:
        with self._explained("write to"):
            for key in keys:
                self._path(key).unlink(missing_ok=True)

    def discard_unfinished(self) -> None:
        self.delete(path.name for path in self._root.glob(f"{_UNFINISHED}*"))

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
            except FileNotFoundError:
                raise KeyError(key) from None

    @contextmanager
    def _staged(self, key: str, data: Bytes | Iterator[bytes]) -> Iterator[tuple[Path, Path]]:
        path = self._path(key)
        staged = self._root / f"{_UNFINISHED}{uuid.uuid4().hex}"
        with self._explained("write to"):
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
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            advice = " Free some space, then run the same command to resume." if full else ""
            raise StoreError(
                f"Cannot {action} {self.location}: {error.strerror}.{advice}"
            ) from error
