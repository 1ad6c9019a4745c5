"""Make each name's shortlist in one pass over a caption list, and keep it in the run.

Each task reads its pieces in order, and writes out the rows that are among a name's best so far,
regrouped by name. A second step keeps each name's best. The result depends only on the list.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.engine import Engine
from cluster.errors import InputError
from cluster.progress import Progress
from cluster.run.rows import Row
from cluster.store import Store
from cluster.store.regroup import Section, find_sections, gather, scatter
from imglean.captions.criteria import Criteria, Terms
from imglean.captions.lists import TEXT_COLUMNS, ListFile, Piece, divided, read_piece
from imglean.dataset.keys import digest

_FOLDER, _VERSION = "parts/captions", 1
_ROWS_IN_MEMORY = 200_000  # Of one task, before it writes them out.
_ROWS_IN_BUCKET, _MAX_BUCKETS = 8000, 4096
_SECTIONS_AT_ONCE = 64
_FILE_SHIFT = 40  # A row's place in the list is its file's number, and then its own.
_MAX_TEXT = 2000


@dataclass(frozen=True)
class _Search:
    store: Store
    folder: str
    terms: Sequence[Terms]
    criteria: Criteria
    columns: Mapping[str, str]

    @property
    def names_in_bucket(self) -> int:
        """Consecutive names share a bucket, since the crawl asks for them in turn."""
        return max(_ROWS_IN_BUCKET // self.criteria.size, len(self.terms) // _MAX_BUCKETS + 1)

    @property
    def buckets(self) -> int:
        return math.ceil(len(self.terms) / self.names_in_bucket)

    def write(self, key: str, tables: Sequence[pa.Table]) -> None:
        table = pa.concat_tables(tables, promote_options="default").combine_chunks()
        buckets = table["owner"].to_numpy() // self.names_in_bucket
        scatter(self.store, key, table, buckets, self.buckets)


class Shortlists:
    """Called with a name, it gives that name's candidates, the best first."""

    def __init__(self, search: _Search, record: dict[str, Any]) -> None:
        self.captions: int = record["captions"]  # The rows that were read.
        self.matches: int = record["matches"]  # Pairs of a caption and a name, before any filter.
        self.candidates: int = record["candidates"]
        self._search = search
        self._numbers = {terms.name: number for number, terms in enumerate(search.terms)}
        self._phrases = [text for terms in search.terms for text in terms.phrases]
        sections = find_sections(search.store, record["parts"], search.buckets)
        self._bucket = lru_cache(1)(
            lambda number: gather(search.store, sections[number]) if sections[number] else None
        )

    def __call__(self, name: str) -> list[Row]:
        number = self._numbers[name]
        if (table := self._bucket(number // self._search.names_in_bucket)) is None:
            return []
        table = table.filter(pc.equal(table["owner"], number))
        hits: list[Row] = [{"query": self._phrases[n]} for n in table["phrase"].to_pylist()]
        for column in set(TEXT_COLUMNS).intersection(table.column_names):
            # Parquet's readers do not check that a text is UTF-8.
            for hit, data in zip(hits, table[column].cast(pa.binary()).to_pylist(), strict=True):
                if text := (data or b"").decode(errors="replace").strip():
                    hit[column] = text if column == "source" else text[:_MAX_TEXT]
        return hits


def make_shortlists(
    engine: Engine,
    store: Store,
    files: Sequence[ListFile],
    columns: Mapping[str, str],
    terms: Sequence[Terms],
    criteria: Criteria,
    progress: Progress,
) -> Shortlists:
    """Search the files, unless the run holds the result of the same search."""
    versions = [(file.location, file.size, file.version) for file in files]
    folder = f"{_FOLDER}/{digest(_VERSION, versions, columns, terms, criteria)}"
    search, key = _Search(store, folder, terms, criteria, columns), f"{folder}/shortlists.json"
    stored = store.list(_FOLDER)
    if not (record := _complete(store.read_json(key), stored)):
        record = _searched(engine, search, files, progress)
        store.write_json(key, record)
        stored = store.list(_FOLDER)
    store.delete(stored.keys() - {key, *record["parts"]})
    return Shortlists(search, record)


def _complete(record: dict[str, Any] | None, stored: Mapping[str, int]) -> dict[str, Any] | None:
    return record if record and all(part in stored for part in record["parts"]) else None


def _searched(
    engine: Engine, search: _Search, files: Sequence[ListFile], progress: Progress
) -> dict[str, Any]:
    workers = len(engine.wait_for_workers())
    groups = divided(files, workers)
    megabytes = [0, *accumulate(sum(piece.size for piece in group) / 1e6 for group in groups)]

    def report(done: int) -> None:
        progress.update("MB of captions", math.ceil(megabytes[done]), math.ceil(megabytes[-1]))

    report(0)
    scans = engine.map(_scan, [(search, group) for group in groups], on_done=report)
    _check_columns(search, {column for scan in scans for column in scan["columns"]})
    parts = [part for scan in scans for part in scan["parts"]]
    buckets = [found for found in find_sections(search.store, parts, search.buckets) if found]
    at_once = _ROWS_IN_MEMORY // (search.names_in_bucket * search.criteria.size)
    at_once = max(min(at_once, math.ceil(len(buckets) / workers)), 1)
    tasks = {
        f"{search.folder}/best-{start}": buckets[start : start + at_once]
        for start in range(0, len(buckets), at_once)
    }
    kept = engine.map(_keep_best, [(search, *task) for task in tasks.items()])
    counts = {count: sum(scan[count] for scan in scans) for count in ("captions", "matches")}
    return counts | {"candidates": sum(kept), "parts": list(tasks)}


def _check_columns(search: _Search, present: set[str]) -> None:
    if not present & {"caption", "title"}:
        raise InputError(
            "The list has no captions in a column `caption`, `text` or `title`. "
            "Choose another with --column caption=HEADING."
        )
    if search.criteria.licence != "any" and not present & {"licence", "licence_url"}:
        raise InputError(
            f"The list states no licences, so none of it passes --licence "
            f"{search.criteria.licence}. If it has them, give --column licence=HEADING."
        )


def _scan(task: tuple[_Search, list[Piece]]) -> dict[str, Any]:
    from imglean.captions.matching import Matcher  # The driver has no use for numba.

    search, pieces = task
    places = [(piece.file_number, piece.part, piece.parts) for piece in pieces]
    store, prefix = search.store, f"{search.folder}/scan-{digest(places)}"
    if record := _complete(store.read_json(f"{prefix}/done.json"), store.list(prefix)):
        return record
    matcher, captions, held_rows = Matcher(search.terms, search.criteria), 0, 0
    columns: set[str] = set()
    parts: list[str] = []
    held: list[pa.Table] = []

    def write_held() -> None:
        parts.append(f"{prefix}/{len(parts)}")
        search.write(parts[-1], [rows.filter(matcher.still_listed(rows)) for rows in held])
        held.clear()

    for piece in pieces:
        for first_row, batch in read_piece(piece, search.columns):
            captions += len(batch)
            columns.update(batch.column_names)
            if rows := matcher.shortlisted(batch, piece.file_number << _FILE_SHIFT | first_row):
                held.append(rows)
            if (held_rows := held_rows + len(rows)) >= _ROWS_IN_MEMORY:
                write_held()
                held_rows = 0
    if held:
        write_held()
    record = {"captions": captions, "matches": matcher.matches, "columns": sorted(columns)}
    store.write_json(f"{prefix}/done.json", record := record | {"parts": parts})
    return record


def _keep_best(task: tuple[_Search, str, list[list[Section]]]) -> int:
    search, key, buckets = task
    kept: list[pa.Table] = []
    for sections in buckets:
        best: list[pa.Table] = []
        for start in range(0, len(sections), _SECTIONS_AT_ONCE):
            # Files may differ in their columns.
            more = (gather(search.store, [one]) for one in sections[start:][:_SECTIONS_AT_ONCE])
            table = pa.concat_tables([*best, *more], promote_options="default")
            best = [_best_rows(table, search.criteria.size)]
        kept += best
    search.write(key, kept)
    return sum(map(len, kept))


def _best_rows(table: pa.Table, size: int) -> pa.Table:
    owners, grades, places = (table[name].to_numpy() for name in ("owner", "grade", "place"))
    order = np.lexsort((places, -grades, owners))
    ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    return table.take(order[ranks < size])
