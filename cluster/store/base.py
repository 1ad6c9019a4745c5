"""The contract of a store."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple

import orjson

from cluster.errors import DamageError, LeaseLostError

Bytes = bytes | memoryview | list[bytes]  # A list is written as its parts joined.

_NEAR = 1 << 16  # A gap that is cheaper to read through than to ask around.


class Fence(NamedTuple):
    """A fencing token. Its holder may write for as long as the object `key` contains `token`."""

    key: str
    token: str


class Store(ABC):
    """Whole objects under slash-separated keys. A reader never sees part of a write.

    Reading an absent key raises `KeyError`; any other failure raises `StoreError`.
    Stores are sent to workers, so they hold a location and no open connection.
    """

    location: str
    _fence: Fence | None = None

    @abstractmethod
    def read(self, key: str) -> bytes: ...

    @abstractmethod
    def read_range(self, key: str, offset: int, length: int) -> bytes:
        """Read part of an object. Fewer bytes come back if the object ends sooner."""

    @abstractmethod
    def write(self, key: str, data: Bytes) -> None:
        """Write an object, and return only once it is safely stored."""

    @abstractmethod
    def write_file(self, key: str, file: IO[bytes]) -> None:
        """Write an object from the file's present position, without holding it all in memory."""

    @abstractmethod
    def create(self, key: str, data: Bytes) -> bool:
        """Write only if the key is absent, and tell whether it was."""

    @abstractmethod
    def list(self, folder: str = "") -> dict[str, int]:
        """Return the size of each object at any depth under `folder`, in key order.

        Hidden files, and those that file managers leave behind, are left out.
        """

    @abstractmethod
    def is_empty(self) -> bool: ...

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None:
        """Delete objects. Absent keys are passed over."""

    @abstractmethod
    def discard_unfinished(self) -> None:
        """Cancel the writes that earlier writers left half done, and free their space."""

    def check(self) -> None:  # noqa: B027
        """Raise `StoreError` at once, without long retries, if the store is out of reach."""

    def check_conditional_writes(self) -> None:  # noqa: B027
        """Raise `StoreError` if the store would let a second writer replace the first's work."""

    @contextmanager
    def fenced(self, fence: Fence) -> Iterator[None]:
        """Make each write and deletion raise `LeaseLostError` once the fence no longer holds.

        The fence travels with the store, so it also binds the workers that are given a copy.
        """
        self._fence = fence
        try:
            yield
        finally:
            if self._fence == fence:
                self._fence = None

    def check_fence(self) -> None:
        """Raise `LeaseLostError` if this store is fenced and its lease has been taken away."""
        if fence := self._fence:
            with suppress(KeyError):
                if fence.token.encode() in self.read(fence.key):
                    return
            raise self._lease_lost()

    def _lease_lost(self) -> LeaseLostError:
        return LeaseLostError(
            f"Another writer has taken over {self.location}, since this command lost its lease "
            "while it was paused or cut off. It has stopped, and left the other's work as it is. "
            "Run it again to resume."
        )

    def read_ranges(self, key: str, starts: Sequence[int], ends: Sequence[int]) -> bytes:
        """Read many ranges and join them. They must be in rising order."""
        spans: list[list[int]] = []
        span_of = []
        for start, end in zip(starts, ends, strict=True):
            if not spans or start - spans[-1][1] > _NEAR:
                spans.append([start, end])
            spans[-1][1] = end
            span_of.append(len(spans) - 1)
        with ThreadPoolExecutor(10) as threads:
            reads = [threads.submit(self.read_range, key, a, b - a) for a, b in spans]
        data = [read.result() for read in reads]
        return b"".join(
            data[n][start - spans[n][0] : end - spans[n][0]]
            for n, start, end in zip(span_of, starts, ends, strict=True)
        )

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        """Open a file that becomes the object once the block ends without an error."""
        with SpooledTemporaryFile(1 << 24) as file:
            yield file
            file.seek(0)
            self.write_file(key, file)

    def read_json(self, key: str, default: Any = None) -> Any:
        """Parse an object, or return `default` if it is absent.

        Raises `DamageError` if it is not JSON, or not a list or a mapping where `default` is one.
        """
        try:
            data = self.read(key)
        except KeyError:
            return default
        try:
            value = orjson.loads(data)
        except orjson.JSONDecodeError as error:
            problem = f"is damaged ({error})" if data else "is empty"
            raise DamageError(self.location, key, problem) from None
        if isinstance(default, dict | list) and not isinstance(value, type(default)):
            raise DamageError(self.location, key, "is damaged (it holds the wrong kind of JSON)")
        return value

    def write_json(self, key: str, value: object) -> None:
        self.write(key, orjson.dumps(value))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Store) and other.location == self.location

    def __hash__(self) -> int:
        return hash(self.location)

    def locate(self, key: str) -> str:
        return f"{self.location}/{key}"
