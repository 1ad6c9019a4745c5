"""Hash the pictures that are given to `--exclude`, and record them in a run."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from os import PathLike
from pathlib import Path

from cluster.engine import CRASHED, Engine
from cluster.errors import InputError
from cluster.progress import Progress
from cluster.run.manifest import read_settings
from cluster.run.rows import Row, to_table
from cluster.run.shards import read_image
from cluster.store import Store, open_store
from cluster.store.tables import read_table, write_table
from imglean.audit.findings import counted
from imglean.dataset.columns import equals
from imglean.dataset.exclusions import (
    SCHEMA,
    exact_digest,
    exclusion_files,
    is_outdated,
    key_for,
    path_of,
)
from imglean.dataset.results import name_tables
from imglean.inputs.containers import PictureReader
from imglean.inputs.datasets import read_dataset
from imglean.inputs.folders import as_text, is_run
from imglean.paths import Location
from imglean.stages.thumbnail import SCREENING_SIDE
from processing.reasons import Refusal

Locations = Location | Iterable[Location]

_IN_TASK, _TASKS_AT_ONCE = 16, 32


@dataclass
class ExclusionChanges:
    added: dict[str, list[Row]] = field(default_factory=dict)  # By path.
    withdrawn: list[str] = field(default_factory=list)  # The keys of files.

    def record(self, store: Store) -> None:
        """The caller holds the lease. What is new is written first, so a kill lets nothing in."""
        keys = {
            path: key_for(path, (r["digest"] for r in rows)) for path, rows in self.added.items()
        }
        for path, key in keys.items():
            write_table(store, key, to_table(self.added[path], SCHEMA))
        store.delete({*self.withdrawn} - {*keys.values()})


def exclusion_changes(
    store: Store, engine: Engine, exclude: Locations, stop: Locations, progress: Progress
) -> ExclusionChanges:
    """Read and hash what is new to the run, without writing to it. Raises `InputError`."""
    changes = ExclusionChanges()
    for path in _paths(stop):
        if not (files := exclusion_files(store, as_text(path))):
            excluded = sorted({path_of(store, key) for key in exclusion_files(store)})
            raise InputError(
                f"The run does not exclude {path}. It excludes {', '.join(excluded) or 'nothing'}."
            )
        changes.withdrawn += files
    for path in _paths(exclude):
        files = exclusion_files(store, as_text(path))
        changes.withdrawn += filter(is_outdated, files)
        known = {
            value
            for key in {*files} - {*changes.withdrawn}
            for value in read_table(store, key, ["digest"])["digest"].to_pylist()
        }
        if rows := _new_rows(path, known, engine, progress):
            changes.added[as_text(path)] = [row | {"path": as_text(path)} for row in rows]
    return changes


def _paths(locations: Locations) -> list[str]:
    given = [locations] if isinstance(locations, str | PathLike) else locations
    if not all(texts := [*map(str, given)]):
        raise InputError("The path to exclude is empty.")
    paths = (text.rstrip("/") if "://" in text else str(Path(text).resolve()) for text in texts)
    return list(dict.fromkeys(paths))


def _new_rows(path: str, known: set[bytes], engine: Engine, progress: Progress) -> list[Row]:
    """The driver reads the files, since they are on its machine, and the workers hash them."""
    total, pictures = _pictures(path)
    rows, unusable, done = [], [], 0
    while batch := list(islice(pictures, _IN_TASK * _TASKS_AT_ONCE)):
        new = {}
        for source, data in batch:
            if data is None:
                unusable.append(source)
            elif (value := exact_digest(hashlib.sha256(data).hexdigest())) not in known:
                new[value] = source, data
        for (value, (source, _)), row in zip(
            new.items(), _hashed(engine, [data for _, data in new.values()]), strict=True
        ):
            if row:
                rows.append(row | {"digest": value})
                known.add(value)
            else:
                unusable.append(source)
        progress.update("hashing exclusions", done := done + len(batch), total)
    if not known:
        raise InputError(f"{path} holds no picture that can be read, so it excludes nothing.")
    if unusable:
        progress.note(
            f"Not excluded: {counted(len(unusable), 'file')} that cannot be read as a picture, "
            f"such as {unusable[0]}."
        )
    return rows


def _pictures(path: str) -> tuple[int, Iterator[tuple[str, bytes | None]]]:
    """How many pictures a dataset has, or a run has kept, and each one's source and bytes."""
    if "://" in path or is_run(Path(path)):
        read_settings(run := open_store(path))
        tables = name_tables(run, ["shard", "offset", "length"])
        rows = [row for t in tables for row in t.filter(equals(t, "status", "kept")).to_pylist()]
        return len(rows), ((row["source"], read_image(run, row)) for row in rows)
    files = read_dataset(Path(path))

    def contents() -> Iterator[tuple[str, bytes | None]]:
        with closing(PictureReader()) as reader:
            for file in files:
                try:
                    yield file.row["source"], reader.read(file.path)
                except Refusal:
                    yield file.row["source"], None

    return len(files), contents()


def _hashed(engine: Engine, pictures: list[bytes], size: int = _IN_TASK) -> list[Row | None]:
    """A task that kills its worker is tried again one picture at a time."""
    tasks, rows = [pictures[at : at + size] for at in range(0, len(pictures), size)], []
    for task, result in zip(tasks, engine.map(_hash, tasks, allow_crashes=True), strict=True):
        if result is not CRASHED:
            rows += result
        else:
            rows += _hashed(engine, task, 1) if size > 1 else [None]
    return rows


def _hash(pictures: list[bytes]) -> list[Row | None]:
    from processing.dedup.frames import unframed
    from processing.dedup.hashing import keypoint_codes
    from processing.dedup.signatures import signature_of
    from processing.images.decoding import decode
    from processing.images.thumbnails import encode_thumbnail

    rows: list[Row | None] = []
    for data in pictures:
        try:
            rgb = decode(data, SCREENING_SIDE).rgb
        except Refusal:
            rows.append(None)
            continue
        # A run's pictures are compared by their thumbnails, so this one goes through one too.
        signature = signature_of(unframed(decode(encode_thumbnail(rgb)).rgb))
        rows.append({"codes": keypoint_codes(unframed(rgb)).tobytes(), "signature": signature})
    return rows
