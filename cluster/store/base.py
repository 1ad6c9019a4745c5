"""The contract of a store."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import orjson

Bytes = bytes | memoryview | list[bytes]  # A list is written as its parts joined.

_NEAR = 1 << 16  # A gap that is cheaper to read through than to ask around.


class Store(ABC):
    """Whole objects under slash-separated keys. A reader never sees part of a write.

    Reading an absent key raises `KeyError`; any other failure raises `StoreError`.
    Stores are sent to workers, so they hold a location and no open connection.
    """

    location: str

    @abstractmethod
    def read(self, key: str) -> bytes: ...

    @abstractmethod
    def read_range(self, key: str, offset: int, length: int) -> bytes: ...

    @abstractmethod
    def write(self, key: str, data: Bytes) -> None:
        """Return only once the object is safely stored."""

    @abstractmethod
    def write_file(self, key: str, file: IO[bytes]) -> None:
        """As `write`, from the file's present position, without holding it all in memory."""

    @abstractmethod
    def create(self, key: str, data: Bytes) -> bool:
        """Write only if the key is absent, and tell whether it was."""

    @abstractmethod
    def list(self, folder: str = "") -> dict[str, int]:
        """The size of each object at any depth under `folder`, in key order."""

    @abstractmethod
    def is_empty(self) -> bool: ...

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None:
        """Absent keys are passed over."""

    @abstractmethod
    def discard_unfinished(self) -> None:
        """Free the space of writes that a dead writer left half done."""

    def check(self) -> None:  # noqa: B027
        """Raise `StoreError` at once, without long retries, if the store is out of reach."""

    def read_ranges(self, key: str, starts: Sequence[int], ends: Sequence[int]) -> bytes:
        """Many ranges, joined. They must be in rising order."""
        spans: list[list[int]] = []
        span_of = []
        for start, end in zip(starts, ends, strict=True):
            if not spans or start - spans[-1][1] > _NEAR:
                spans.append([start, end])
            spans[-1][1] = end
            span_of.append(len(spans) - 1)
        with ThreadPoolExecutor(10) as threads:
            data = [*threads.map(lambda it: self.read_range(key, it[0], it[1] - it[0]), spans)]
        return b"".join(
            data[n][start - spans[n][0] : end - spans[n][0]]
            for n, start, end in zip(span_of, starts, ends, strict=True)
        )

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        """A file that becomes the object once the block ends without an error."""
        with SpooledTemporaryFile(1 << 24) as file:
            yield file
            file.seek(0)
            self.write_file(key, file)

    def read_json(self, key: str, default: Any = None) -> Any:
        try:
            return orjson.loads(self.read(key))
        except KeyError:
            return default

    def write_json(self, key: str, value: object) -> None:
        self.write(key, orjson.dumps(value))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Store) and other.location == self.location

    def __hash__(self) -> int:
        return hash(self.location)

    def locate(self, key: str) -> str:
        return f"{self.location}/{key}"
