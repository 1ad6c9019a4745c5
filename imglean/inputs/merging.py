"""Copy another run's pictures into a run, with their rows and all that the user said of them."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from cluster.errors import DamageError, InputError
from cluster.progress import Progress
from cluster.run.manifest import read_settings
from cluster.run.removals import Removals, mark
from cluster.run.rows import Row, check_row_log, current_rows, row_log
from cluster.run.shards import FILE_SHARDS, WEB_SHARDS, Shard, read_shard
from cluster.store import Store
from imglean.dataset.corrections import append_correction, read_corrections
from imglean.dataset.kinds import read_kinds, record_kinds
from imglean.dataset.labels import Labels, append_labels
from imglean.dataset.meanings import read_meanings, record_meanings, store_example
from imglean.inputs.changes import Changes, key_of
from processing.images.intake import Arrival

_ROWS_AT_ONCE = 5000


def check_mergeable(store: Store, other: Store) -> None:
    """Raise unless `other` is a sound run, and not `store` itself."""
    read_settings(other)
    if other == store:
        raise InputError(f"{store.location} cannot be added to itself.")
    check_row_log(other)
    if Removals.read(other).unfinished:
        raise InputError(
            f"Finish the removal in {other.location} first: run `imglean remove` again."
        )


def merge_run(store: Store, other: Store, overrides: Row, progress: Progress) -> Changes:
    """Add the rows of `other` that `store` lacks, or has only as failures. `other` is only read.

    `overrides` are columns to set in each new row. Where the runs disagree on a row, a label, a
    kind or a meaning, `store` keeps its own.
    """
    log, changes = row_log(store), Changes()
    keys = ["name", "source", "order", "id", "reason"]
    own, removals = current_rows(log.read(keys)).to_pylist(), Removals.read(store)
    has_bytes = {key_of(row): bool(row["id"]) for row in own}
    theirs = current_rows(row_log(other).read())
    by_shard: dict[str | None, list[int]] = defaultdict(list)
    rows = (row for batch in theirs.to_batches(_ROWS_AT_ONCE) for row in batch.to_pylist())
    for place, row in enumerate(rows):
        known = has_bytes.get(key_of(row))
        if removals.covers(row):
            changes.removed += 1
        elif known is None or (row["offset"] and not known):
            by_shard[row["offset"] and row["shard"]].append(place)
        else:
            changes.unchanged += 1
    _merge_user_input(store, other, removals)
    total = sum(map(len, by_shard.values()))
    for key, places in by_shard.items():
        for batch in theirs.take(places).to_batches(None if key else _ROWS_AT_ONCE):
            new = [row | overrides | {"shard": None} for row in batch.to_pylist()]
            log.append(_copy_shard(store, other, key, new) if key else new)
            changes.new += len(new)
            progress.update("merging", changes.new, total)
    return changes


def _copy_shard(store: Store, other: Store, key: str, rows: list[Row]) -> list[Row]:
    """Write the rows' pictures to a new shard, and return the rows with their new places."""
    images = {image.id: image for image in read_shard(other, key)}
    shard, copied = Shard(FILE_SHARDS if key.startswith(FILE_SHARDS) else WEB_SHARDS), []
    for row in rows:
        if (image := images.get(row["id"])) is None:
            raise DamageError(other.location, key, "does not hold the pictures that its rows name")
        size = row["width"], row["height"]
        place = shard.add(Arrival(image.id, image.extension, *size, image.data))
        copied.append(row | {column: place[column] for column in ("shard", "offset", "length")})
    shard.write(store)
    return copied


def _merge_user_input(store: Store, other: Store, removals: Removals) -> None:
    given = Labels.read(store).given
    verdicts = [
        (name, image, label)
        for name, image, label in Labels.read(other).as_verdicts()
        if not removals.has_id(image)
        and (name, image) not in given
        and not (isinstance(label, str) and (label, image) in given)
    ]
    if verdicts:
        append_labels(store, verdicts)
    corrected = read_corrections(store)
    for name, corrections in read_corrections(other).items():
        for image in corrections.keys() - corrected.get(name, {}).keys():
            if not removals.has_id(image):
                append_correction(store, name, image, corrections[image])
    record_kinds(store, read_kinds(other) | read_kinds(store))
    own, copy = read_meanings(store), partial(_copy_example, store, other)
    record_meanings(
        store,
        {
            name: replace(
                meaning,
                examples=[
                    copy(key)
                    for key in meaning.examples
                    if mark("example", key) not in removals.marks
                ],
            )
            for name, meaning in read_meanings(other).items()
            if name not in own
        },
    )


def _copy_example(store: Store, other: Store, key: str) -> str:
    try:
        return store_example(store, other.read(key))
    except KeyError:
        raise DamageError(other.location, key, "is missing") from None
