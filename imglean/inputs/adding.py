"""Copy local images into a run, and bring it up to date with a source that was added before."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from cluster.progress import Progress
from cluster.run.removals import Removals
from cluster.run.rows import (
    CANDIDATE,
    OUTCOME,
    SCHEMA,
    Log,
    Row,
    current_rows,
    row_log,
    tombstone,
    with_outcome,
)
from cluster.run.shards import FILE_SHARDS, Shard
from cluster.store import Store
from crawler.messages import failure
from imglean.dataset.kinds import read_kinds, record_kinds
from imglean.dataset.labels import Labels, append_labels
from imglean.inputs.changes import (
    Changes,
    Key,
    file_stamp,
    find_departures,
    is_present,
    key_of,
    listed_name,
    pair_moves,
    related_rows,
)
from imglean.inputs.containers import PictureReader
from imglean.inputs.datasets import LocalFile
from processing.images.intake import admit
from processing.reasons import Reason, Refusal

_SHARDS, _SHARD_FILES = 16, (20, 250)  # A shard is one task, and every worker should get some.


def add_files(
    store: Store,
    source: Path,
    files: Sequence[LocalFile],
    max_pixels: int,
    sync: bool,
    progress: Progress,
) -> Changes:
    """Store the new and changed `files` of a dataset, and follow those that moved.

    With `sync`, the rows of files that have gone from `source` are withdrawn. No bytes or labels
    are ever deleted. This runs in the driver, since the files are on its machine.
    """
    with closing(PictureReader()) as reader:
        log = row_log(store)
        file_rows = _current_file_rows(log)
        earlier = related_rows(source, files, file_rows)
        files = _renamed(files, earlier)
        gone, elsewhere = find_departures(source, files, earlier)
        moves = pair_moves(files, earlier, gone, elsewhere, reader)
        moved = {key_of(row) for row in moves.values()}
        gone = [row for row in gone if key_of(row) not in moved]
        _carry_labels(store, moves, file_rows)
        intake = _Intake(
            reader, max_pixels, Removals.read(store), Changes(gone=len(gone), is_synced=sync)
        )

        most = min(max(len(files) // _SHARDS, _SHARD_FILES[0]), _SHARD_FILES[1])
        rows: list[Row] = []
        for done, file in enumerate(files, 1):
            rows += intake.rows_for(
                file, earlier.get(key_of(file.row)), moves.get(key_of(file.row))
            )
            if intake.shard.is_full or len(rows) >= most or done == len(files):
                if intake.shard.size:
                    intake.shard.write(store)
                log.append(rows)
                intake.shard, rows = Shard(FILE_SHARDS), []
            progress.update("adding", done, len(files))
    if sync:
        log.append([tombstone(row) for row in gone])
    return intake.changes


class _RemovedError(Exception):
    """The file is one that `remove` has erased from the run. It gets no row."""


@dataclass
class _Intake:
    """Fills a shard with files, and counts what became of them."""

    reader: PictureReader
    max_pixels: int
    removals: Removals
    changes: Changes
    shard: Shard = field(default_factory=lambda: Shard(FILE_SHARDS))

    def rows_for(self, file: LocalFile, known: Row | None, origin: Row | None) -> list[Row]:
        """Make a file's new rows. `known` is its present row, and `origin` one that it moved from.

        One row file must hold them all, so that a kill cannot part the halves of a move.
        """
        try:
            return self._rows_for(file, known, origin)
        except _RemovedError:
            self.changes.removed += 1
            return []

    def _rows_for(self, file: LocalFile, known: Row | None, origin: Row | None) -> list[Row]:
        if self.removals.covers(file.row):
            raise _RemovedError
        stamp = file_stamp(file.path, self.max_pixels)
        if known:
            return list(self._updates(file, stamp, known))
        outcome = _outcome(origin) if origin and origin["offset"] else self._store(file, None)
        row = with_outcome(file.row, outcome | {"stamp": stamp})
        if origin:
            self.changes.moved += 1
            return [tombstone(origin), row]
        self.changes.new += 1
        return [row]

    def _updates(self, file: LocalFile, stamp: str | None, known: Row) -> Iterator[Row]:
        outcome, changes = _outcome(known), self.changes
        if known["stamp"] != stamp:
            fresh = self._store(file, known) | {"stamp": stamp}
            is_missing = stamp is None
            if known["id"] and is_missing and not changes.is_synced:
                changes.gone += 1
                return
            if known["id"] and not is_missing and fresh.get("reason") == Reason.UNREADABLE:
                changes.unreadable += 1  # It may be locked for a moment, so its stored copy stays.
                return
            if known["id"] and not fresh.get("id"):
                yield tombstone(known)  # Otherwise the stored bytes would outrank the failure.
            outcome = fresh
        row = with_outcome(file.row, outcome)
        is_same = all(known[key] == row.get(key) for key in (*CANDIDATE.names, "id", "reason"))
        if known["id"] and stamp is None:
            changes.gone += 1
        elif is_same:
            changes.unchanged += 1
        else:
            changes.changed += 1
        if not is_same or known["stamp"] != stamp:
            yield row

    def _store(self, file: LocalFile, known: Row | None) -> Row:
        """Put a file into the shard unless `known` has its bytes, and return the outcome."""
        try:
            image = admit(self.reader.read(file.path), self.max_pixels)
        except Refusal as refusal:
            return failure(refusal)
        if self.removals.has_id(image.id):
            raise _RemovedError
        return _outcome(known) if known and known["id"] == image.id else self.shard.add(image)


def _renamed(files: Sequence[LocalFile], earlier: dict[Key, Row]) -> Sequence[LocalFile]:
    """Give files the names that theirs were renamed to. New files follow their neighbours."""
    renamed = {
        (listed_name(row), source): name
        for (name, source), row in earlier.items()
        if row["listed_as"] is not None
    }
    if not renamed:
        return files
    usual = {key[0]: renamed[key] for _, row in files if (key := key_of(row)) in renamed}
    unique: dict[Key, LocalFile] = {}
    for path, row in files:
        if (key := key_of(row)) not in earlier and key[0] in usual:
            row = row | {"name": renamed.get(key, usual[key[0]]), "listed_as": key[0] or ""}
        unique.setdefault(key_of(row), LocalFile(path, row))
    return list(unique.values())


def _outcome(row: Row) -> Row:
    return {column: row[column] for column in OUTCOME.names}


def _current_file_rows(log: Log) -> pa.Table:
    tables = [table.filter(pc.equal(table["provider"], "file")) for table in log.tables()]
    return current_rows(pa.concat_tables([SCHEMA.empty_table(), *tables]))


def _carry_labels(store: Store, moves: dict[Key, Row], file_rows: pa.Table) -> None:
    """Copy labels to the names that pictures have moved to.

    A renamed folder takes all of its labels along, and its kind. A single picture takes only an
    acceptance, since it may have been rejected just for lying under the wrong name.
    """
    if not moves:
        return
    earlier = list(map(key_of, file_rows.select(["name", "source"]).to_pylist()))
    new_names = {key_of(row): name for (name, _), row in moves.items()}
    targets = defaultdict(set)
    for key in earlier:
        if key in new_names or is_present(key[1]):
            targets[key[0]].add(new_names.get(key, key[0]))
    known_names = {name for name, _ in earlier}
    renamed = {
        old: next(iter(new))
        for old, new in targets.items()
        if len(new) == 1 and not new & known_names
    }
    labels, kinds, verdicts = Labels.read(store).given, read_kinds(store), []
    for (name, _), row in moves.items():
        label = labels.get((row["name"], row["id"]))
        applies = label is True or (label is not None and row["name"] in renamed)
        if applies and (name, row["id"]) not in labels:
            verdicts.append((name, row["id"], label))
    if verdicts:
        append_labels(store, verdicts)
    record_kinds(
        store,
        {
            new: kinds[old]
            for old, new in renamed.items()
            if old in kinds and new is not None and new not in kinds
        },
    )
