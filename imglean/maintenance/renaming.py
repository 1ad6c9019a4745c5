"""Rename a name, or merge it into another. Splits go by id, and so follow by themselves.

What the user said of the old name is copied first, one row file then moves all of its rows, and
the old name's records go last. So a killed command loses nothing, and can be repeated.
"""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from cluster.errors import InputError
from cluster.run.rows import SCHEMA, Row, check_row_log, current_rows, row_log, tombstone
from cluster.store import Store
from cluster.store.tables import write_table
from crawler.frontier.rounds import read_rounds, write_rounds
from crawler.frontier.summary import CrawlSummary
from imglean.dataset.columns import is_among, updated
from imglean.dataset.corrections import append_correction, read_corrections
from imglean.dataset.keys import digest
from imglean.dataset.kinds import read_kinds, replace_kinds
from imglean.dataset.labels import Labels, Picture, Verdict, append_labels
from imglean.dataset.meanings import Meaning, read_meanings, record_meanings
from imglean.dataset.results import FiledRows, name_summaries
from imglean.dataset.schema import RESULT
from imglean.dataset.summaries import NameSummary, ResultIndex, name_order
from imglean.inputs.names import checked_names

_CLUSTER_COLUMNS = ("cluster", "cluster_place", "cluster_spread", "cluster_keyword")


def rename_names(store: Store, olds: Sequence[str | None], new: str, *, merges: bool) -> None:
    """Give the names' rows, labels, kinds and meanings to `new`. It needs the lease.

    Unless it `merges`, `new` must have no rows. Where names disagree, `new` and then the first win.
    """
    new = checked_names([new])[0].text
    check_row_log(store)
    logged = row_log(store).read(["name"])["name"].unique().to_pylist()
    summaries, crawl = name_summaries(store), CrawlSummary.read(store)
    olds = [old for old in dict.fromkeys(olds) if old != new]
    if not olds:
        raise InputError(f"Give a name other than {new!r} itself.")
    for old in olds:
        # A name that has only its history is one that a killed command has renamed already.
        if not (old in summaries or old in crawl.limits or (old in logged and new in summaries)):
            raise InputError(f"{store.location} has no name {old!r}.")
    if not merges and not set(olds).isdisjoint(summaries) and _has_own_rows(store, new):
        raise InputError(f"The name {new!r} exists already. To join the two, use `imglean merge`.")

    _copy_user_input(store, olds, new)
    _move_rows(store, olds, new)
    _forget(store, olds)


def _has_own_rows(store: Store, name: str) -> bool:
    table = FiledRows(store, []).table(name)
    return table is not None and bool(table["moved_from"].null_count)


def _copy_user_input(store: Store, olds: Sequence[str | None], new: str) -> None:
    labels = Labels.read(store)
    given = labels.given | labels.moves
    for old in olds:
        for image in (image for name, image in labels.given if name == old):
            given.setdefault((new, image), given[old, image])
    for (name, image), label in given.items():
        if isinstance(label, str) and label in (new, *olds):
            given[name, image] = True if name in (new, *olds) else new
    _replace_labels(store, labels, given)

    corrections, kinds, meanings = read_corrections(store), read_kinds(store), read_meanings(store)
    crawl, rounds = CrawlSummary.read(store), read_rounds(store)
    is_new = not _has_own_rows(store, new)
    for old in olds:
        for image, correction in corrections.get(old, {}).items():
            if corrections.setdefault(new, {}).setdefault(image, correction) is correction:
                append_correction(store, new, image, correction)
        if old in kinds and is_new:  # A name that exists is an object unless it says otherwise.
            kinds.setdefault(new, kinds[old])
        if old in meanings:
            meanings.setdefault(new, meanings[old])
        if old in rounds:
            write_rounds(store, rounds := {new: rounds[old]} | rounds)
        if old in crawl.limits:
            crawl.limits[new] = max(crawl.limits[old], crawl.limits.get(new, 0))
            crawl.write(store)
    replace_kinds(store, kinds)
    record_meanings(store, meanings)


def _move_rows(store: Store, olds: Sequence[str | None], new: str) -> None:
    log = row_log(store)
    tables = [table.filter(is_among(table["name"], [new, *olds])) for table in log.tables()]
    rows: list[Row] = current_rows(pa.concat_tables([SCHEMA.empty_table(), *tables])).to_pylist()
    if not (leaving := [row for row in rows if row["name"] != new]):
        return
    taken = {row["source"] for row in rows if row["name"] == new and row["id"]}
    arriving = [
        row | {"name": new, "listed_as": _listed_as(row, new)}
        for row in leaving
        if row["source"] not in taken
    ]
    index = ResultIndex.read(store)
    filed = FiledRows(store, [*RESULT.names, *index.added_columns])
    log.append([*map(tombstone, leaving), *arriving])
    if index.names:
        _move_results(store, filed, olds, new, log.keys[-1])


def _listed_as(row: Row, new: str) -> str | None:
    first = (row["name"] or "") if row["listed_as"] is None else row["listed_as"]
    return None if first == new else first


def _move_results(
    store: Store, filed: FiledRows, olds: Sequence[str | None], new: str, last_row_file: str
) -> None:
    """Carry the verdicts over, so that no dropped picture counts as kept until the next `process`.

    The results then stand for the whole log, so they also take in any rows that were still new.
    """
    tables = {name: filed.table(name) for name in filed.unprocessed.keys() - {new, *olds}}
    pieces = [table for name in (*olds, new) if (table := filed.table(name)) is not None]
    joined = pa.concat_tables(pieces, promote_options="default")
    # Among rows of one source the later wins, and that must not be a label's copy.
    joined = joined.take(pc.sort_indices(joined["moved_from"].is_null()))
    cleared = dict.fromkeys(_CLUSTER_COLUMNS)
    tables[new] = current_rows(updated(joined, None, name=new, **cleared))
    summaries = [summary for summary in filed.index.names if summary.name not in (*tables, *olds)]
    for name, table in tables.items():
        if table is not None and len(table):
            # `process` deletes the parts in its stages' folders once they are out of use.
            write_table(store, key := f"parts/filter/{digest(name, last_row_file)}.parquet", table)
            summaries.append(NameSummary(name, parts={"rows": key}))
            summaries[-1].count(table)
    summaries.sort(key=lambda summary: name_order(summary.name))
    replace(filed.index, names=summaries, last_row_file=last_row_file).write(store)


def _forget(store: Store, olds: Sequence[str | None]) -> None:
    labels = Labels.read(store)
    given = labels.given | labels.moves
    _replace_labels(store, labels, {key: given[key] for key in given if key[0] not in olds})
    for name, corrections in read_corrections(store).items():
        for image in corrections if name in olds else ():
            append_correction(store, name, image, None)
    replace_kinds(
        store, {name: kind for name, kind in read_kinds(store).items() if name not in olds}
    )
    record_meanings(store, {old: Meaning() for old in olds if old})
    if (rounds := read_rounds(store)).keys() & set(olds):
        write_rounds(store, {name: rounds[name] for name in rounds if name not in olds})
    if (crawl := CrawlSummary.read(store)).limits.keys() & set(olds):
        crawl.limits = {name: limit for name, limit in crawl.limits.items() if name not in olds}
        crawl.write(store)


def _replace_labels(store: Store, labels: Labels, given: dict[Picture, bool | str]) -> None:
    """Store what turns `labels` into `given`. A picture's labels affect each other, so all go."""
    images = {key[1] for key, _ in labels.given.items() ^ given.items()}
    cleared: list[Verdict] = [
        (name, image, None) for name, image in labels.given if image in images
    ]
    wanted = [(*key, label) for key, label in given.items() if key[1] in images]
    wanted.sort(key=lambda verdict: not isinstance(verdict[2], str))
    if images:
        append_labels(store, [*cleared, *wanted])
