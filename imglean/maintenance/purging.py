"""Erase every trace of the pictures that the record of removals covers.

Whatever refers to a thing is erased before the thing itself, so the run is sound after a kill at
any point. Every step can be repeated, and the record says that work is left until the last is done.
"""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from cluster.errors import DamageError
from cluster.run.removals import Purge, Removals, host_of, mark
from cluster.run.rows import current_rows, row_log
from cluster.run.shards import StoredImage, intact_image, read_shard, rewrite_shard
from cluster.store import Store
from cluster.store.tables import read_table, write_table
from crawler.frontier.journal import answer_log
from crawler.frontier.rounds import read_rounds, write_rounds
from crawler.frontier.summary import CrawlSummary
from imglean.dataset.columns import updated
from imglean.dataset.corrections import correction_files
from imglean.dataset.keys import digest
from imglean.dataset.kinds import read_kinds, replace_kinds
from imglean.dataset.label_log import rewrite_verdicts
from imglean.dataset.meanings import Meaning, read_meanings, record_meanings
from imglean.dataset.summaries import ResultIndex
from imglean.maintenance.checking import PLACE, ROUNDS, shard_reader
from imglean.maintenance.rewriting import (
    THREADS,
    delete_derived_parts,
    delete_leftovers,
    result_parts,
    rewrite_row_log,
)
from imglean.pipeline.by_shard import RETRIES
from processing.arrays import Flags

FEATURES = "index/features"
_BACKGROUND = "models/background"


def finish_removal(store: Store) -> bool:
    """Carry out the recorded removal, and tell whether there was one. It needs the lease."""
    removals = Removals.read(store)
    if (purge := removals.unfinished) is None:
        return False
    is_removed = _row_test(store, removals, purge)
    index = store.list("index").keys() - store.list(FEATURES).keys()
    store.delete(sorted(index, key=lambda key: key.count("/")))  # Its state goes first.
    kept = _purge_results(store, removals, is_removed)
    store.delete(store.list("report"))
    measurements = delete_derived_parts(store, kept)
    rewrite_row_log(store, lambda table: table.filter(~is_removed(table)))

    with ThreadPoolExecutor(THREADS) as threads:
        samples = list(store.list(_BACKGROUND))
        [*threads.map(partial(_purge_table, store, removals), [*measurements, *samples])]
    store.delete(key for key in store.list(RETRIES) if removals.has_id(key.rpartition("/")[2]))
    store.delete(store.list("models").keys() - {ROUNDS, f"{_BACKGROUND}.json", *samples})
    _purge_features(store, removals)
    _purge_frontier(store, removals, purge)
    _purge_user_input(store, removals, purge)
    _purge_shards(store, purge)
    replace(removals, unfinished=None).write(store)
    return True


def _row_test(store: Store, removals: Removals, purge: Purge) -> Callable[[pa.Table], Flags]:
    """Make the test of which rows go: a removed picture's, and the whole history of its sources.

    A name and source keep their history only if they now hold a picture that stays.
    """
    log, sources = row_log(store).read(["name", "source", "order", "id", "reason"]), purge.sources
    affected = log.filter(_flags(log["source"], lambda source: mark("source", source) in sources))
    spared = {
        (row["name"], row["source"])
        for row in current_rows(affected).to_pylist()
        if row["id"] and not removals.has_id(row["id"])
    }
    stays = {source for _, source in spared}

    def is_removed(table: pa.Table) -> Flags:
        rows = table.select(sorted({"name", "source", "id", "moved_from"} & {*table.column_names}))
        return np.array(
            [
                removals.has_id(row["id"])
                or (
                    mark("source", row["source"]) in sources
                    and (row["name"], row["source"]) not in spared
                    and not (row.get("moved_from") is not None and row["source"] in stays)
                )
                for row in rows.to_pylist()
            ],
            bool,
        )

    return is_removed


def _purge_results(
    store: Store, removals: Removals, is_removed: Callable[[pa.Table], Flags]
) -> set[str]:
    """Take the rows out of each name's results, whose other verdicts stay. Returns those parts."""
    index, emptied = ResultIndex.read(store), []
    for summary in index.names:
        rows_left = 0
        for parts, latest in zip(summary.all_parts, summary.latest_parts, strict=True):
            before = read_table(store, latest)
            is_gone = is_removed(before)
            gone = set(before["source"].filter(is_gone).to_pylist())
            after = _without_mentions(before.filter(~is_gone), removals, gone)
            rows_left += len(after)
            if gone or not after["copy_group"].equals(before["copy_group"]):
                folder = latest.rpartition("/")[0]
                key = f"{folder}/{digest(latest, sorted(removals.marks))}.parquet"
                write_table(store, key, after)
                parts.update(dict.fromkeys(parts, key))
                summary.drawings, summary.labels = [], ""  # So that readers count it anew.
        if not rows_left:
            emptied.append(summary.name)
        summary.inputs = summary.page = ""
    if index.names:
        index.names = [summary for summary in index.names if summary.name not in emptied]
        index.write(store)
    return result_parts(index)


def _without_mentions(table: pa.Table, removals: Removals, sources: set[str]) -> pa.Table:
    """Clear what the remaining rows say of removed copies."""
    groups = [
        hashlib.sha256(f"group {group}".encode()).hexdigest() if removals.has_id(group) else group
        for group in table["copy_group"].to_pylist()
    ]
    table = updated(table, _flags(table["duplicate_of"], removals.has_id), duplicate_of=None)
    copies = [
        credits and [credit for credit in credits if credit["source"] not in sources]
        for credits in table["copies"].to_pylist()
    ]
    return updated(table, copy_group=groups, copies=copies)


def _purge_table(store: Store, removals: Removals, key: str) -> None:
    table = read_table(store, key)
    if (is_removed := _flags(table["id"], removals.has_id)).any():
        write_table(store, key, table.filter(~is_removed))


def _purge_features(store: Store, removals: Removals) -> None:
    """Zero the pictures' matching features in place, so that no others are extracted again."""
    stored = store.list(FEATURES)
    store.delete(key for key in stored if "." not in key and f"{key}.parquet" not in stored)
    for key in (key for key in stored if key.endswith(".parquet")):
        table = read_table(store, key)
        if (is_removed := _flags(table["id"], removals.has_id)).any():
            data = bytearray(store.read(file := key.removesuffix(".parquet")))
            for row in table.filter(is_removed).to_pylist():
                data[row["start"] : row["start"] + row["size"]] = bytes(row["size"])
            store.delete([key])  # Without its table, a file counts as unfinished.
            store.write(file, memoryview(data))
            write_table(store, key, table.filter(~is_removed))


def _purge_frontier(store: Store, removals: Removals, purge: Purge) -> None:
    """Clean the answers and rounds. Other folders there only cache the user's lists, and go."""
    answers = answer_log(store).keys
    store.delete(key for key in store.list("frontier").keys() - answers if key.count("/") > 1)
    if rounds := read_rounds(store):
        for name, round in rounds.items():
            sites = {origin: f"http://{origin.rpartition(' site ')[2]}" for origin in round.avoided}
            avoided = [origin for origin in sites if not removals.covers({"source": sites[origin]})]
            rounds[name] = replace(round, avoided=avoided)
        write_rounds(store, {name: rounds[name] for name in rounds.keys() - purge.names})
    for key in answers:
        table = read_table(store, key)
        before, after = table.to_pylist(), []
        for row in before:
            url = row["key"].removeprefix("page ")
            if not (host_of(url) and removals.covers({"source": url})):
                answer = removals.without_removed(orjson.loads(row["result"]))
                after.append(row | {"result": orjson.dumps(answer)})
        if after != before:
            write_table(store, key, pa.Table.from_pylist(after, table.schema))


def _purge_user_input(store: Store, removals: Removals, purge: Purge) -> None:
    rewrite_verdicts(store, lambda verdict: not removals.has_id(verdict[1]))
    corrections = correction_files(store)
    store.delete(key for key in corrections if removals.has_id(store.read_json(key, {}).get("id")))
    for key in store.list("splits"):
        record = store.read_json(key, {"splits": {}})
        splits = {image: to for image, to in record["splits"].items() if not removals.has_id(image)}
        if splits != record["splits"]:
            store.write_json(key, record | {"splits": splits})
    meanings = {
        name: replace(meaning, examples=[k for k in meaning.examples if k not in purge.examples])
        for name, meaning in read_meanings(store).items()
    }
    record_meanings(store, meanings | dict.fromkeys(purge.names, Meaning()))
    store.delete(purge.examples)
    replace_kinds(store, {k: kind for k, kind in read_kinds(store).items() if k not in purge.names})
    if (crawl := CrawlSummary.read(store)).limits.keys() & purge.names:
        crawl.limits = {
            name: crawl.limits[name] for name in crawl.limits if name not in purge.names
        }
        crawl.write(store)


def _purge_shards(store: Store, purge: Purge) -> None:
    """Leave a hole for each picture that no row names, so that the others keep their offsets."""
    places = row_log(store).read([*PLACE, "format"])
    referenced = set(places["shard"].drop_null().unique().to_pylist())
    for key in sorted(purge.shards & referenced):
        rows = places.filter(pc.equal(places["shard"], key)).drop_null()
        ids = set(rows["id"].to_pylist())
        try:
            images = [image for image in read_shard(store, key) if image.id in ids]
        except DamageError:  # A takedown does not wait for a repair, which can follow it.
            images = _intact_images(store, key, rows)
        rewrite_shard(store, key, images)
    delete_leftovers(store, referenced)


def _intact_images(store: Store, key: str, rows: pa.Table) -> list[StoredImage]:
    read, images = shard_reader(store, key), {}
    for row in rows.to_pylist():
        if data := intact_image(store, row, read):
            images[row["id"]] = StoredImage(row["id"], row["offset"], data, row["format"])
    return list(images.values())


def _flags(column: pa.ChunkedArray, test: Callable[[str], bool]) -> Flags:
    return np.array([test(value) for value in column.to_pylist()], bool)
