"""Read every object of a run, and name those that are damaged. Nothing is written."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cluster.errors import DamageError, InputError
from cluster.progress import Progress
from cluster.run.manifest import MANIFEST, last_row_number, log_numbers, read_settings
from cluster.run.removals import REMOVALS, Removals
from cluster.run.rows import SCHEMA, Row, current_rows, missing_row_files
from cluster.run.shards import intact_image, read_shard
from cluster.store import Store
from cluster.store.arrays import read_arrays
from cluster.store.regroup import check_scattered
from cluster.store.tables import read_table
from crawler.frontier.journal import read_pauses
from crawler.frontier.summary import CrawlSummary
from imglean.dataset.kinds import KINDS, read_kinds
from imglean.dataset.label_log import label_files, read_commits
from imglean.dataset.meanings import EXAMPLES, MEANINGS, example_key, read_meanings
from imglean.dataset.summaries import ResultIndex
from imglean.maintenance.findings import Damage, Verification
from imglean.settings import resolve
from processing.reasons import Reason

RESULTS, ROUNDS = "results.json", "models/rounds.json"
PLACE = ["id", "shard", "offset", "length"]
ROW_COLUMNS = {"name", "source", *PLACE}  # Every row file has these.
NOT_A_ROW_FILE = "is not a file of the row log"
_FOLDERS = (
    "frontier",
    "labels",
    "corrections",
    "splits",
    "exclusions",
    EXAMPLES,
    "models",
    "parts",
    "index",
    "report",
)
_THREADS = 4


def verify_run(store: Store, progress: Progress) -> Verification:
    """Check the manifest, the row log, every picture, and all that is derived from them."""
    found = Verification(store.location, damage=check_manifest(store))
    log = read_row_log(store, [*PLACE, "name", "source", "order", "reason"])
    found.damage += log.damage + check_records(store, progress)
    rows = current_rows(log.table)
    found.lost = len(rows.filter(pc.equal(rows["reason"], Reason.LOST.value)))
    found.images, damage = check_shards(store, log.table, progress)
    found.damage += damage
    referenced = set(log.table["shard"].unique().to_pylist())
    found.unreferenced = [key for key in store.list("shards") if key not in referenced]
    return found


def check_manifest(store: Store) -> list[Damage]:
    """Raises `InputError` if the location is not a run at all."""
    try:
        settings = read_settings(store)
    except DamageError as error:
        return [Damage(error.key, error.problem)]
    try:
        resolve(settings)
    except InputError as error:
        return [Damage(MANIFEST, f"holds wrong settings ({error})")]
    return []


@dataclass
class RowLog:
    tables: dict[str, pa.Table]  # Of the sound files, by key and in order.
    damage: list[Damage]
    table: pa.Table  # All of them together.


def read_row_log(store: Store, columns: list[str]) -> RowLog:
    """Read what can be read of the row log, and name its damaged, missing and foreign files."""
    expected = _expected_row_files(store)  # Read first, since a writer may be appending.
    listed, numbers = store.list("rows"), log_numbers(store, "rows")
    damage = [Damage(key, NOT_A_ROW_FILE) for key in listed if key not in numbers]
    damage += [Damage(key, "is missing") for key in missing_row_files(store, expected)]
    tables = {}
    for key in numbers:
        try:
            if not set(read_table(store, key).column_names) >= ROW_COLUMNS:
                raise DamageError(store.location, key, "is damaged (it lacks columns)")
            tables[key] = read_table(store, key, columns, SCHEMA)
        except DamageError as error:
            damage.append(Damage(key, error.problem))
    table = pa.concat_tables([SCHEMA.empty_table().select(columns), *tables.values()])
    return RowLog(tables, sorted(damage, key=lambda damage: damage.key), table)


def row_number(key: str) -> int:
    return int(key.removeprefix("rows/")[:8])


def _expected_row_files(store: Store) -> int:
    """Return the highest number that the manifest or the results know of."""
    expected = last_row_number(store)
    with suppress(DamageError, TypeError, ValueError, AttributeError):
        expected = max(expected, row_number(ResultIndex.read(store).last_row_file))
    return expected


def check_shards(store: Store, log: pa.Table, progress: Progress) -> tuple[int, list[Damage]]:
    """Check each shard that a row names. Returns the number of intact pictures, and the damage."""
    keys = sorted(log["shard"].drop_null().unique().to_pylist())
    rows = current_rows(log).select(PLACE).drop_null().group_by(PLACE).aggregate([])
    rows, places, start = rows.sort_by("shard"), {}, 0
    for entry in pc.value_counts(rows["shard"]).to_pylist():
        places[entry["values"]] = rows.slice(start, entry["counts"])
        start += entry["counts"]
    damage = []
    with ThreadPoolExecutor(_THREADS) as threads:
        tables = (places.get(key, rows.slice(0, 0)) for key in keys)
        for done, found in enumerate(threads.map(partial(_check_shard, store), keys, tables), 1):
            damage += [found] if found else []
            progress.update("checking shards", done, len(keys))
    return len(rows) - sum(len(found.images) for found in damage), damage


def shard_reader(store: Store, key: str) -> Callable[[int, int], bytes]:
    """Load a shard, and return a function of an offset and a length. A missing one is empty."""
    try:
        content = store.read(key)
    except KeyError:
        content = b""
    return lambda start, length: content[start : start + length]


def _check_shard(store: Store, key: str, places: pa.Table) -> Damage | None:
    rows: list[Row] = places.to_pylist()
    try:
        held = {(image.id, len(image.data)) for image in read_shard(store, key)}
        if all((row["id"], row["length"]) in held for row in rows):
            return None
        problem = "does not hold the pictures that its rows name"
    except DamageError as error:
        problem = error.problem
    read = shard_reader(store, key)
    return Damage(
        key, problem, sorted(row["id"] for row in rows if not intact_image(store, row, read))
    )


def check_records(store: Store, progress: Progress) -> list[Damage]:
    """Check everything but the manifest, the row log and the shards."""
    keys = [
        KINDS,
        MEANINGS,
        REMOVALS,
        RESULTS,
        *(key for folder in _FOLDERS for key in store.list(folder)),
    ]
    check = partial(_check_record, store, frozenset(label_files(store)))
    damage = []
    with ThreadPoolExecutor(_THREADS) as threads:
        for done, found in enumerate(threads.map(check, keys), 1):
            damage += found
            progress.update("checking records", done, len(keys))
    return list({found.key: found for found in damage}.values())


def _check_record(store: Store, labels: frozenset[str], key: str) -> list[Damage]:
    try:
        needed = _read_record(store, labels, key)
    except DamageError as error:
        is_superseded = error.key == key and error.problem == "is missing"  # By a live writer.
        return [] if is_superseded else [Damage(error.key, error.problem)]
    except (KeyError, TypeError, ValueError, AttributeError, IndexError):
        if not key.endswith(".json"):
            return []  # A live writer has removed it.
        return [Damage(key, "is damaged (it does not hold what it should)")]
    sizes = {
        key: size
        for folder in {key.rpartition("/")[0] for key in needed}
        for key, size in store.list(folder).items()
    }
    return [Damage(key, "is missing") for key in sorted(needed) if key not in sizes]


def _read_record(store: Store, labels: frozenset[str], key: str) -> set[str]:
    """Read one object as its users would, and return the keys of the objects that it needs."""
    folder = key.partition("/")[0]
    if key == KINDS:
        read_kinds(store)
    elif key == REMOVALS:
        Removals.read(store)
    elif key == MEANINGS:
        return {key for meaning in read_meanings(store).values() for key in meaning.examples}
    elif folder == EXAMPLES:
        if example_key(store.read(key)) != key:
            raise DamageError(store.location, key, "is damaged")
    elif key == RESULTS:
        index = ResultIndex.read(store)
        index.new_row_files(store)
        return index.latest_parts
    elif key in labels:
        read_commits(store, key)
    elif folder == "splits" and key.endswith(".json"):
        record = store.read_json(key, {})
        if not (isinstance(record["resets"], bool) and isinstance(record["splits"], dict)):
            raise TypeError(key)
        log, _, name = key.rpartition("/")
        if name[:8].isdigit():  # Exports stop reading at a gap.
            return {f"{log}/{number:08}.json" for number in range(1, int(name[:8]))}
    elif key == "frontier/summary.json":
        CrawlSummary.read(store).remarks()
    elif key == "frontier/pauses.json":
        read_pauses(store)
    elif key.endswith(".json") and folder != "labels":
        value = store.read_json(key)
        if folder in ("models", "index"):
            return {text for text in strings_in(value) if text.startswith(f"{folder}/")}
    elif key.endswith(".parquet"):
        table = read_table(store, key)
        if folder == "index" and {"start", "size"} <= set(table.column_names) and len(table):
            end = pc.max(pc.add(table["start"], table["size"])).as_py()
            _check_length(store, key.removesuffix(".parquet"), end or 0)
    elif key.endswith(".npz"):
        read_arrays(store, key)
    elif is_shuffle(key):
        _check_length(store, key, 1)
        check_scattered(store, key)
    elif key.startswith(("index/entries/", "index/segments/")):
        _check_length(store, key, 1)
    return set()


def is_shuffle(key: str) -> bool:
    """Tell whether an object holds rows that `process` regrouped, which are quick to make again."""
    return key.startswith("parts/") and "." not in key and "/scratch/" not in key


def _check_length(store: Store, key: str, length: int) -> None:
    try:
        if length and not store.read_range(key, length - 1, 1):
            raise DamageError(store.location, key, "is empty or cut short")
    except KeyError:
        raise DamageError(store.location, key, "is missing") from None


def strings_in(value: Any) -> Iterator[str]:
    """Yield every string at any depth of a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)
