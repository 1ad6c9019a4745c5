"""Copy local images into a run."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from cluster.progress import Progress
from cluster.run.rows import CANDIDATE, OUTCOME, Log, Row, current_rows, row_log, with_outcome
from cluster.run.shards import FILE_SHARDS, Shard
from cluster.store import Store
from crawler.messages import failure
from imglean.inputs.folders import read_file
from processing.images.intake import admit
from processing.reasons import Refusal

_SHARDS, _SHARD_FILES = 16, (20, 250)  # A shard is one task, and every worker should get some.


def add_files(
    store: Store, files: Sequence[tuple[Path, Row]], max_pixels: int, progress: Progress
) -> None:
    """Files whose size, date and description are unchanged since an earlier `add` are skipped.

    This runs in the driver: the files are on its machine, and copying them is bound by the disk.
    """
    log = row_log(store)
    earlier, committed = _read_log(log)
    store.delete(store.list(FILE_SHARDS).keys() - committed)  # Written just before a kill.
    most = min(max(len(files) // _SHARDS, _SHARD_FILES[0]), _SHARD_FILES[1])
    shard, rows = Shard(FILE_SHARDS), []
    for done, (path, candidate) in enumerate(files, 1):
        known = earlier.get((candidate.get("name"), candidate["source"]))
        stamp = _stamp(path, max_pixels)
        if known and known["stamp"] == stamp:
            row = with_outcome(candidate, {column: known[column] for column in OUTCOME.names})
            if any(known[column] != row.get(column) for column in CANDIDATE.names):
                rows.append(row)
        else:
            rows.append(
                with_outcome(candidate, _stored(path, shard, max_pixels)) | {"stamp": stamp}
            )
        if shard.is_full or len(rows) >= most or done == len(files):
            if shard.size:
                shard.write(store)
            log.append(rows)
            shard, rows = Shard(FILE_SHARDS), []
        progress.update("adding", done, len(files))


def _read_log(log: Log) -> tuple[dict[tuple[str | None, str], Row], set[str]]:
    """The current row of each added file, and every shard that any row names."""
    tables, shards = [], set[str]()
    for table in log.tables():
        tables.append(table.filter(pc.equal(table["provider"], "file")))
        shards.update(table["shard"].unique().to_pylist())
    rows = current_rows(pa.concat_tables(tables)).to_pylist() if tables else []
    return {(row["name"], row["source"]): row for row in rows}, shards


def _stamp(path: Path, max_pixels: int) -> str | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return f"{status.st_size} {status.st_mtime_ns} {status.st_mode} {max_pixels}"


def _stored(path: Path, shard: Shard, max_pixels: int) -> Row:
    try:
        return shard.add(admit(read_file(path), max_pixels))
    except Refusal as refusal:
        return failure(refusal)
