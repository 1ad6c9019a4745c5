"""Work out what a takedown covers, and record it. `purging` then erases it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from cluster.errors import DamageError, InputError
from cluster.run.removals import Purge, Removals, host_of, mark, marks_of
from cluster.run.rows import Row, check_row_log, current_rows, row_log
from cluster.run.shards import read_image
from cluster.store import Store
from imglean.dataset.meanings import EXAMPLES, example_key
from imglean.dataset.results import name_tables
from imglean.dataset.schema import RESULT
from imglean.inputs.meanings import example_jpeg
from imglean.maintenance.findings import Removal
from imglean.maintenance.moving import full_ids
from imglean.maintenance.purging import finish_removal
from processing.reasons import Refusal

Request = Mapping[str, Sequence[str]]  # The texts given for name, id, host, author and creator.

_LOGGED = [
    *("name", "source", "order", "id", "reason", "shard", "offset", "length"),
    *("page_url", "final_url", "author", "creator"),
]
_SHOWN = ["id", "name", "source", "copy_group"]


@dataclass
class _Chosen:
    ids: set[str] = field(default_factory=set)
    sources: set[str] = field(default_factory=set)  # Of the rows without a picture.
    marks: set[str] = field(default_factory=set)  # Of the request itself.

    def add(self, row: Row) -> None:
        if row["id"]:
            self.ids.add(row["id"])
        else:
            self.sources.add(row["source"])


def remove_pictures(store: Store, request: Request, *, dry_run: bool) -> Removal:
    """Remove every picture that any part of the request names, and finish any earlier removal.

    Unless it is a dry run, the caller must hold the lease.
    """
    check_row_log(store)  # A missing row file might come back, and with it a removed row.
    removals = Removals.read(store)
    if not any(request.values()) and not removals.unfinished:
        raise InputError("Say what to remove, with --name, --id, --host, --author or --creator.")
    history = row_log(store).read(_LOGGED)
    tables = (table.select(_SHOWN) for table in name_tables(store, _SHOWN))
    shown = pa.concat_tables([RESULT.empty_table().select(_SHOWN), *tables])

    chosen = _choose(store, request, history, removals)
    near_copies = _near_copies(shown, chosen.ids)
    chosen.ids |= near_copies
    _choose_names(request.get("name", ()), chosen, history, shown, removals)
    doomed = list(_rows(_covered(history, chosen)))
    rows = _covered(shown, chosen).drop_columns("copy_group").to_pylist()
    by_name = dict(Counter(row["name"] for row in rows))
    found = Removal(len(chosen.ids), len(near_copies), by_name, rows, dry_run)
    if dry_run:
        return found

    purge = removals.unfinished = removals.unfinished or Purge()
    purge.sources |= {mark("source", row["source"]) for row in doomed}
    purge.shards |= {row["shard"] for row in doomed if row["shard"]}
    purge.names |= set(request.get("name", ()))
    purge.examples |= _example_keys(store, doomed)
    # A file's path may hold another picture later, so only URLs stay closed.
    urls = {row["source"] for row in doomed if host_of(row["source"])}
    removals.marks |= chosen.marks | {mark("source", url) for url in urls}
    removals.marks |= {mark("id", image) for image in chosen.ids}
    removals.marks |= {mark("example", key) for key in purge.examples}
    removals.write(store)
    finish_removal(store)
    return found


def _choose(store: Store, request: Request, history: pa.Table, removals: Removals) -> _Chosen:
    """Find the rows of the ids, hosts and people. Each must match, now or in an earlier removal."""
    chosen, known = _Chosen(), set(history["id"].drop_null().to_pylist())
    texts = [text.strip().lower() for text in request.get("id", ())]
    chosen.marks = {mark("id", text) for text in texts}
    new = [text for text in texts if not removals.has_id(text)]
    chosen.ids = set(full_ids(new, known, store.location))

    asked = {
        mark(kind, _host(text) if kind == "host" else text): f"the {kind} {text!r}"
        for kind in ("host", "author", "creator")
        for text in request.get(kind, ())
    }
    matched = set(removals.marks)
    for row in _rows(history) if asked else ():
        if found := asked.keys() & marks_of(row):
            matched |= found
            chosen.add(row)
    if unmatched := [text for key, text in asked.items() if key not in matched]:
        raise InputError(f"No picture of {store.location} has {unmatched[0]}.")
    chosen.marks |= asked.keys()
    return chosen


def _choose_names(
    names: Sequence[str], chosen: _Chosen, history: pa.Table, shown: pa.Table, removals: Removals
) -> None:
    """Add the names' pictures, and those that they once had and that no name has now."""
    present = set(shown["name"].unique().to_pylist())
    for name in names:
        if name not in present and mark("name", name) not in removals.marks:
            raise InputError(f"The run has no name {name!r}.")
        chosen.marks.add(mark("name", name))
    wanted = pc.field("name").isin(pa.array(names, pa.string()))
    current = current_rows(history)["id"].unique()
    former = history.filter(wanted & ~pc.field("id").isin(current))
    for row in (*_rows(shown.filter(wanted)), *_rows(former)):
        chosen.add(row)


def _near_copies(shown: pa.Table, ids: set[str]) -> set[str]:
    groups = shown.filter(pc.field("id").isin(pa.array(ids, pa.string())))["copy_group"]
    members = shown.filter(pc.field("copy_group").isin(groups.drop_null().unique()))
    return set(members["id"].drop_null().to_pylist()) - ids


def _covered(table: pa.Table, chosen: _Chosen) -> pa.Table:
    is_failed = pc.field("id").is_null() & pc.field("source").isin(
        pa.array(chosen.sources, pa.string())
    )
    return table.filter(pc.field("id").isin(pa.array(chosen.ids, pa.string())) | is_failed)


def _host(text: str) -> str:
    host = host_of(text if "://" in text else f"http://{text.strip().lstrip('*.')}")
    if not host or not ({".", ":"} & set(host) or host == "localhost"):
        raise InputError(f"{text!r} is not a host. Write one such as example.org.")
    return host


def _example_keys(store: Store, rows: list[Row]) -> set[str]:
    """Find the small copies that the run keeps of any of the pictures, as examples of a name."""
    keys, stored = set(), store.list(EXAMPLES)
    for row in {row["id"]: row for row in rows if row["shard"] and stored}.values():
        with suppress(Refusal, DamageError):
            keys.add(example_key(example_jpeg(read_image(store, row))))
    return keys & stored.keys()


def _rows(table: pa.Table) -> Iterator[Row]:
    return (row for batch in table.to_batches(5000) for row in batch.to_pylist())
