"""Repair all of a run but its pictures. What can be read is saved, and the rest is set aside."""

import re
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import orjson
import pyarrow as pa
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from cluster.errors import DamageError, InputError
from cluster.run.manifest import MANIFEST, format_1_row_files, write_manifest
from cluster.run.removals import REMOVALS, Removals
from cluster.run.rows import SCHEMA, Row, current_rows, to_table, tombstone
from cluster.store import Store
from cluster.store.regroup import check_scattered
from cluster.store.tables import read_table, write_table
from imglean.dataset.kinds import KINDS, is_stored_kind
from imglean.dataset.label_log import as_commits, write_commits
from imglean.dataset.meanings import EXAMPLES, MEANINGS, Meaning
from imglean.dataset.summaries import ResultIndex
from imglean.maintenance.checking import (
    NOT_A_ROW_FILE,
    RESULTS,
    ROUNDS,
    ROW_COLUMNS,
    RowLog,
    is_shuffle,
    read_row_log,
    row_number,
    strings_in,
)
from imglean.maintenance.findings import Damage
from imglean.settings import resolve

QUARANTINE = "damaged"
_MARK = re.compile(rb'"([0-9a-f]{32})"')
_LABEL = re.compile(rb'\{\s*"name".*?"accepted"\s*:\s*\w+\s*\}', re.DOTALL)


class Quarantine:
    """Keeps a copy of each damaged object under `damaged/<time>/`, before it is replaced."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.folder = f"{QUARANTINE}/{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
        self.is_used = False

    def keep(self, key: str) -> bytes:
        """Copy an object, and return its bytes. A missing one is taken as empty."""
        try:
            data = self._store.read(key)
        except KeyError:
            return b""
        self._store.write(f"{self.folder}/{key}", data)
        self.is_used = True
        return data

    def move(self, key: str) -> None:
        self.keep(key)
        self._store.delete([key])


def repair_manifest(store: Store, quarantine: Quarantine) -> str:
    """Write the manifest anew with the settings that can still be read, and say what was lost."""
    stored = _readable_part(quarantine.keep(MANIFEST)).get("settings")
    settings: dict[str, Any] = {}
    for key, value in _leaves(stored if isinstance(stored, dict) else {}):
        with suppress(InputError):
            resolve(settings, {key: value})
            settings[key] = value
    write_manifest(store, resolve(settings).model_dump(mode="json"), 0)
    return (
        f"The manifest was written anew with the {len(settings):,} settings that could be read. "
        "The others are at their defaults, so give your own again."
    )


def repair_row_log(store: Store, quarantine: Quarantine) -> tuple[list[Damage], list[str]]:
    """Replace each damaged or missing row file. Returns the damage, and remarks for the user.

    Results hold a copy of every row that has been processed, so those are rebuilt. A replacement
    sorts where the original did, which keeps splits stable, but has a new key, so that nothing
    cached from the original is taken for it.
    """
    if not read_row_log(store, ["name"]).damage:
        return [], []
    log = read_row_log(store, SCHEMA.names)
    broken = [damage.key for damage in log.damage if damage.problem != NOT_A_ROW_FILE]
    processed, rows = _rows_from_results(store, log) if broken else (0, [])
    covered = [key for key in broken if row_number(key) <= processed]
    format_1_files = format_1_row_files(store, processed)
    for key in broken:
        saved = rows if [key] == covered[-1:] else []
        mended = f"rows/{row_number(key):08}.mended-{uuid.uuid4().hex[:8]}.parquet"
        table = to_table(saved, SCHEMA)
        # Exports keep the splits of format 1 for files that lack the columns of later formats.
        empty = {name for name in SCHEMA.names if table[name].null_count == len(table)}
        if row_number(key) > format_1_files:
            empty.clear()
        write_table(store, mended, table.drop_columns(sorted(empty - ROW_COLUMNS)))
    for damage in log.damage:
        quarantine.move(damage.key)
    remarks = [f"Rows rebuilt from the results: {len(rows):,}."] if covered else []
    if len(covered) < len(broken):
        remarks.append(
            "Some rows had not been processed, and could not be rebuilt. Their shards are kept. "
            "Run the same `add`, `fetch` or `crawl` again to bring them back."
        )
    return log.damage, remarks


def _rows_from_results(store: Store, log: RowLog) -> tuple[int, list[Row]]:
    """Return the last processed row file's number, and the rows that the log lacks up to it."""
    try:
        index = ResultIndex.read(store)
        processed = row_number(index.last_row_file)
    except (DamageError, TypeError, ValueError, AttributeError):
        return 0, []
    tables = [table for key, table in log.tables.items() if row_number(key) <= processed]
    sound = current_rows(pa.concat_tables([SCHEMA.empty_table(), *tables]))
    columns = ["name", "source", "order", "provider", "id", "shard", "title", "caption"]
    logged = {(row["name"], row["source"]): row for row in sound.select(columns).to_pylist()}
    rows, unreadable = [], set()
    for summary in index.names:
        try:
            results = pa.concat_tables(
                [read_table(store, key, SCHEMA.names, SCHEMA) for key in summary.latest_parts]
            )
        except DamageError:
            unreadable.add(summary.name)
            continue
        for row in results.filter(results["moved_from"].is_null()).to_pylist():
            known = logged.pop((row["name"], row["source"]), None)
            if known != {column: row[column] for column in columns}:
                rows += [tombstone(known)] if known else []
                # A stored picture's reason is a verdict of `process`, and no part of its row.
                rows.append(row | {"reason": None, "detail": None} if row["id"] else row)
    rows += [tombstone(row) for row in logged.values() if row["name"] not in unreadable]
    return processed, rows


def repair_records(store: Store, damage: list[Damage], quarantine: Quarantine) -> list[str]:
    """Repair what `check_records` found, and return remarks for the user."""
    remarks = []
    keys = {found.key for found in damage}
    folders = {key.partition("/")[0] for key in keys}
    if RESULTS not in keys and keys & ResultIndex.read(store).latest_parts:
        quarantine.move(RESULTS)
    for key in sorted(keys):
        if key == KINDS:
            kinds = _readable_part(quarantine.keep(key))
            kinds = {name: kind for name, kind in kinds.items() if is_stored_kind(kind)}
            store.write_json(key, kinds)
            remarks.append(
                f"The kinds of {len(kinds):,} names were saved. If others are creators or places, "
                "add or crawl them again with --kind."
            )
        elif key == REMOVALS:
            marks = _MARK.findall(quarantine.keep(key).partition(b"unfinished")[0])
            Removals({found.decode() for found in marks}).write(store)
            remarks.append(
                f"Entries saved from the record of removals: {len(marks):,}. Pictures whose "
                "entries are lost could be crawled or added again."
            )
        elif key.startswith("splits/"):
            record = _readable_part(quarantine.keep(key))
            splits = record["splits"] if isinstance(record.get("splits"), dict) else {}
            store.write_json(key, {"resets": record.get("resets") is True, "splits": splits})
            remarks.append(
                f"Splits saved from {key}: {len(splits):,}. Any others in it will be drawn anew."
            )
        elif key.startswith("labels/"):
            entries = map(_readable_part, _LABEL.findall(quarantine.keep(key)))
            write_commits(store, key, commits := as_commits(key, entries))
            saved = sum(map(len, commits.values()))
            remarks.append(f"Labels saved from {key}: {saved:,}. Any others in it are lost.")
        elif key != MEANINGS:
            quarantine.move(key)
    if folders & {MEANINGS, EXAMPLES}:
        remarks.append(_repair_meanings(store, quarantine))
    if ROUNDS in keys:
        remarks.append("The record of earlier rounds was lost, so near copies may change split.")
    for key in store.list("models"):
        # A model's state names its data, and would be trusted without it.
        if key.endswith(".json") and keys.intersection(strings_in(store.read_json(key))):
            quarantine.move(key)
    if "index" in folders:
        store.delete(store.list("index"))
        remarks.append("The index was removed. Run `imglean index` to make it again.")
    # A shuffle with a damaged header cannot be told from an object of another kind.
    store.delete(
        [key for key in store.list("parts") if is_shuffle(key) and not check_scattered(store, key)]
    )
    return remarks


def _repair_meanings(store: Store, quarantine: Quarantine) -> str:
    """Keep the meanings that can be read, less the examples that are no longer there."""
    stored, meanings = store.list(EXAMPLES), {}
    for name, value in _readable_part(quarantine.keep(MEANINGS)).items():
        with suppress(ValidationError):
            meaning = TypeAdapter(Meaning).validate_python(value)
            meanings[name] = replace(meaning, examples=[*filter(stored.get, meaning.examples)])
    meanings = {name: meaning for name, meaning in meanings.items() if meaning != Meaning()}
    store.write_json(MEANINGS, meanings)
    return (
        f"The meanings of {len(meanings):,} names were saved, less any lost examples. To restore "
        "the rest, give your names file again with `imglean process --names FILE`."
    )


def _readable_part(data: bytes) -> dict[str, Any]:
    """Parse a JSON object up to its first fault, less the value that the fault may have cut."""
    text = data.decode(errors="replace")
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        sound = text[: error.pos].rstrip("0123456789.")
        try:
            value = from_json(sound, allow_partial=True)
        except ValueError:
            return {}
    return value if isinstance(value, dict) else {}


def _leaves(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
