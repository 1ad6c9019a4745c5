"""One export in progress: its rows, and the ways in which a format can write them."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain, count, islice
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from cluster.progress import Progress
from cluster.run.rows import Row
from cluster.store import Store
from imglean.dataset.columns import iter_rows
from imglean.exports.destination import THREADS, Destination, Entry
from imglean.exports.options import ID_LENGTH, Options, Shares
from imglean.exports.pictures import WIDELY_READ, File, batches, prepare
from imglean.models.base import Models

TEXTS = ("id", "name", "source", "page_url", "provider", "title", "caption", "creator")
CREDITS = (*TEXTS, "author", "licence", "licence_url", "copy_group")
RECORD_FIELDS = (*CREDITS, "class", "score", "width", "height", "lat", "lon", "copies", "extra")
SHARD_BYTES = 200 << 20

_SPOOLED_BYTES = 1 << 24
_SMALL_FILES_AT_ONCE = 512
_VERSION = version("imglean")

Sample = tuple[Row, File]  # The row's `width` and `height` are those of the file.


def file_stem(row: Row) -> str:
    """The name's folder and the start of the id, as in `cat/8f3a0c...`."""
    return f"{row['folder']}/{row['id'][:ID_LENGTH]}"


def flat_stem(row: Row) -> str:
    """The start of the id and the class, for a format that has no folder for each name."""
    return f"{row['id'][:ID_LENGTH]}_{row['class']}"


def within(split: str | None, key: str) -> str:
    """The key inside a split's folder, or at the top if there are no splits."""
    return f"{split}/{key}" if split else key


class Format(NamedTuple):
    write: Callable[["Job"], None]
    loading: str  # For the card: Python that reads the export from the folder `path`.
    needs_outlines: bool = False
    needs_instances: bool = False  # Every object in a picture must have its outline.
    needs_embeddings: bool = False
    stem: Callable[[Row], str] = file_stem  # A row's file in its split, without the extension.
    default_split: Shares | None = None


@dataclass
class Job:
    """Whatever is written through a job can be resumed and updated."""

    run: Store
    destination: Destination
    format: Format
    options: Options
    table: pa.Table
    progress: Progress
    load_models: Callable[[], Models]  # Only for a format that needs them.
    done: int = 0

    def splits(self) -> Iterator[tuple[str | None, pa.Table]]:
        """Each split and its rows, or None and all rows if there are no splits."""
        for split in sorted(self.table["split"].unique().to_pylist()):
            yield split, self.table.filter(pc.field("split") == split) if split else self.table

    def class_names(self) -> list[str | None]:
        """The exported names, in the order of their `class` numbers."""
        return list(self.table["name"].unique().to_pylist())

    def rows(self, table: pa.Table) -> Iterator[Row]:
        """The rows of a part of `self.table`, counted as progress."""
        for row in iter_rows(table):
            yield row
            self._advance(1)

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        """A file that is stored once the block ends without an error."""
        with SpooledTemporaryFile(_SPOOLED_BYTES) as file:
            yield file
            self._store(file, key, "", {})

    def write_files(self, files: Iterable[tuple[str, bytes]]) -> None:
        """Store many small files by key, passing over those that are there already."""
        files = iter(files)
        while batch := list(islice(files, _SMALL_FILES_AT_ONCE)):
            entries = [(Entry(key, len(data), _digest(data), {}), data) for key, data in batch]
            new = [
                (entry, data)
                for entry, data in entries
                if not self._reuse(entry.key.rpartition(".")[0], entry.inputs)
            ]
            self.destination.write(new)

    def write_pictures(
        self, table: pa.Table, formats: Collection[str] = WIDELY_READ
    ) -> Iterator[Row]:
        """Store each row's picture as a file in one of `formats`. Yields as `write_images` does."""
        return self.write_images(
            self.rows(table),
            self.format.stem,
            lambda row: prepare(self.run, row, formats, self.options),
            lambda row: formats,
        )

    def write_images(
        self,
        rows: Iterable[Row],
        stem: Callable[[Row], str],
        make: Callable[[Row], File],
        inputs: Callable[[Row], object],
    ) -> Iterator[Row]:
        """Store the image that `make` gives for each row, unless an earlier export did.

        `inputs` gives what the image depends on, besides the row's picture and the options.
        Yields each row with `file`, its path in the split, and that file's `width` and `height`.
        """
        with ThreadPoolExecutor(THREADS) as threads:
            for batch in batches(rows):
                stems = [within(row["split"], stem(row)) for row in batch]
                digests = [self._inputs(row["id"], row["length"], inputs(row)) for row in batch]
                entries = dict(enumerate(map(self._reuse, stems, digests)))
                missing = [place for place, entry in entries.items() if entry is None]
                files = _mapped(threads, make, [batch[place] for place in missing])
                new = []
                for place, (data, extension, width, height) in zip(missing, files, strict=True):
                    key, size = f"{stems[place]}.{extension}", {"width": width, "height": height}
                    entries[place] = made = Entry(key, len(data), digests[place], size)
                    new.append((made, data))
                self.destination.write(new)
                for row, entry in zip(batch, filter(None, entries.values()), strict=True):
                    path = entry.key.removeprefix(within(row["split"], ""))
                    yield row | entry.facts | {"file": path}

    def write_shards(
        self,
        table: pa.Table,
        key: Callable[[int], str],
        write: Callable[[IO[bytes], Iterator[Sample]], None],
        *,
        max_bytes: int,
        max_rows: int | None = None,
        formats: Collection[str] = WIDELY_READ,
    ) -> None:
        """Pack the rows' pictures, shuffled, into numbered files that `write` fills.

        A shard is cut once its pictures reach `max_bytes`, or at `max_rows`.
        """
        table = table.sort_by("id")  # Ids are digests, so this is a repeatable shuffle.
        start, samples = 0, None

        def inputs(length: int) -> str:
            rows = table.slice(start, length).to_pylist()
            return self._inputs(rows, formats, self.class_names())

        def fill(samples: Iterator[Sample], facts: dict[str, int]) -> Iterator[Sample]:
            size = 0
            while not facts["is_full"] and (sample := next(samples, None)):
                size += len(sample[1].data)
                facts["rows"] += 1
                facts["is_full"] = size >= max_bytes or facts["rows"] == max_rows
                yield sample
                self._advance(1)

        for name in map(key, count()):
            if start >= len(table):
                return
            earlier = self.destination.entry(name.rpartition(".")[0])
            facts = earlier.facts if earlier else {}
            ends_alike = facts.get("is_full") or start + facts.get("rows", 0) == len(table)
            if earlier and ends_alike and earlier.inputs == inputs(facts["rows"]):
                self.destination.keep(earlier)
                self._advance(facts["rows"])
                samples = None
            else:
                samples = samples or self._samples(table.slice(start), formats)
                facts = {"rows": 0, "is_full": False}
                with SpooledTemporaryFile(_SPOOLED_BYTES) as file:
                    write(file, fill(samples, facts))
                    self._store(file, name, inputs(facts["rows"]), facts)
            start += facts["rows"]

    def _samples(self, table: pa.Table, formats: Collection[str]) -> Iterator[Sample]:
        with ThreadPoolExecutor(THREADS) as threads:
            for batch in batches(iter_rows(table)):
                files = _mapped(
                    threads, lambda row: prepare(self.run, row, formats, self.options), batch
                )
                for row, file in zip(batch, files, strict=True):
                    yield row | {"width": file.width, "height": file.height}, file

    def _advance(self, rows: int) -> None:
        self.done += rows
        self.progress.update("exporting", self.done, len(self.table))

    def _inputs(self, *inputs: object) -> str:
        settings = _VERSION, self.options.resize, self.options.keep_metadata
        return _digest(repr((settings, inputs)).encode())

    def _reuse(self, stem: str, inputs: str) -> Entry | None:
        """Keep an earlier export's file, if it was made from the same inputs."""
        entry = self.destination.entry(stem)
        if entry is None or entry.inputs != inputs:
            return None
        self.destination.keep(entry)
        return entry

    def _store(self, file: IO[bytes], key: str, inputs: str, facts: dict[str, int]) -> None:
        entry = Entry(key, file.tell(), inputs, facts)
        file.seek(0)
        self.destination.write_file(entry, file)


def _mapped(
    threads: ThreadPoolExecutor, make: Callable[[Row], File], rows: list[Row]
) -> Iterator[File]:
    """Give each thread a stretch of rows, since a task costs as much as a small picture does."""
    size = len(rows) // (2 * THREADS) + 1
    stretches = (rows[start : start + size] for start in range(0, len(rows), size))
    return chain.from_iterable(threads.map(lambda own: list(map(make, own)), stretches))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
