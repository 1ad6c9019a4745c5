"""Read a run's results, whichever stages have run."""

from collections.abc import Callable, Collection, Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from cluster.run.rows import SCHEMA, current_rows, is_cancelling
from cluster.run.snapshots import find_segments, read_segment
from cluster.store import Store
from cluster.store.tables import read_table
from imglean.dataset.keys import digest
from imglean.dataset.kinds import read_kinds
from imglean.dataset.labels import Labels
from imglean.dataset.moves import MOVE_COLUMNS, Arrivals
from imglean.dataset.schema import JUDGEMENT, RESULT
from imglean.dataset.summaries import NameSummary, ResultIndex, name_order
from imglean.dataset.verdict import best_first, with_cut, with_discards, with_labels

OVERVIEW = "report/index.html"
_IDENTITY = ["name", "source", "order", "id", "reason", "status", "discarded"]


def split_by_name(table: pa.Table) -> Iterator[tuple[str | None, pa.Table]]:
    """Rows keep their order within a name."""
    table = table.sort_by("name")
    start = 0
    for entry in pc.value_counts(table["name"]).to_pylist():
        yield entry["values"], table.slice(start, entry["counts"])
        start += entry["counts"]


def name_tables(
    store: Store,
    columns: list[str],
    only: Collection[str | None] | None = None,
    min_score: float | None = None,
) -> Iterator[pa.Table]:
    """Each name's current rows, best first, with the user's labels applied.

    `min_score` replaces the cut that the run was processed with.
    """
    labels, kinds = Labels.read(store), {} if min_score is None else read_kinds(store)
    by_name = labels.by_name()
    for table in _joined_tables(FiledRows(store, [*columns, "curated"]), labels, only):
        name = table["name"][0].as_py()
        if min_score is not None:
            table = with_cut(table, min_score, kinds.get(name, "object"))
        if len(table := with_labels(table, by_name.get(name, {}))):
            yield table


def unlabelled_tables(
    store: Store, columns: list[str], only: Collection[str | None] | None = None
) -> Iterator[pa.Table]:
    """Each name's rows with the models' verdicts. A moved picture is under both of its names."""
    return _joined_tables(FiledRows(store, columns), Labels.read(store), only)


def _joined_tables(
    filed: "FiledRows", labels: Labels, only: Collection[str | None] | None
) -> Iterator[pa.Table]:
    arrivals = Arrivals(labels.moves, filed.table)
    names = {*filed.names, *arrivals.targets}
    for name in sorted(names if only is None else names.intersection(only), key=name_order):
        if (table := arrivals.joined(name, filed.table(name))) is not None and len(table):
            yield with_discards(table)


class FiledRows:
    """Each name's latest results, with the rows that have been logged since. No label applies."""

    def __init__(self, store: Store, columns: list[str]) -> None:
        self._store, self.index = store, ResultIndex.read(store)
        self._columns = sorted({*columns, *_IDENTITY, *MOVE_COLUMNS, "score"} - {"label"})
        self._parts = {summary.name: summary.latest_parts for summary in self.index.names}
        self.unprocessed = _new_rows(store, self.index, self._columns, lambda table: table)
        self.names = self._parts.keys() | self.unprocessed.keys()

    def table(self, name: str | None) -> pa.Table | None:
        parts, rows = self._parts.get(name), self.unprocessed.get(name)
        tables = [_read_results(self._store, parts, self._columns)] if parts else []
        if rows is None:
            return next(iter(tables), None)
        # A tombstone acts in the order of the log, so sorting comes second.
        tombstones = rows.filter(is_cancelling(rows))
        rows = current_rows(rows).sort_by([("order", "ascending"), ("source", "ascending")])
        return current_rows(
            pa.concat_tables([*tables, tombstones, rows], promote_options="default")
        )


def moved_rows(store: Store) -> pa.Table | None:
    """The rows that labels move to other names, as they would be in the row log."""
    if not (moves := Labels.read(store).moves):
        return None
    filed = FiledRows(store, SCHEMA.names)
    arrivals = Arrivals(moves, filed.table)
    tables = [arrivals.rows(name, filed.table(name)) for name in sorted(arrivals.targets, key=str)]
    found = [table.select(SCHEMA.names) for table in tables if table is not None and len(table)]
    return pa.concat_tables(found) if found else None


def name_summaries(store: Store) -> dict[str | None, NameSummary]:
    """Names with rows that are not processed yet are counted anew, and have no finished stages."""
    index, labels = ResultIndex.read(store), Labels.read(store)
    summaries, by_name = {summary.name: summary for summary in index.names}, labels.by_name()
    relabelled = {name for name in by_name if name not in summaries} | {
        summary.name
        for summary in index.names
        if summary.labels != digest(by_name.get(summary.name, {}))
    }
    new = _new_rows(store, index, _IDENTITY, _countable)
    for name, table in new.items():
        earlier = summaries.get(name)
        judged = (
            [_countable(_read_results(store, earlier.latest_parts, _IDENTITY))] if earlier else []
        )
        summaries[name] = NameSummary(name, prototypes=earlier.prototypes if earlier else None)
        summaries[name].count(with_discards(current_rows(pa.concat_tables([*judged, table]))))
    relabelled |= new.keys() & by_name.keys()
    relabelled |= {target for (origin, _), target in labels.moves.items() if origin in new}
    if relabelled:
        for name in relabelled:
            summaries.setdefault(name, NameSummary(name)).found = 0
        for table in _joined_tables(FiledRows(store, ["suggested_name"]), labels, relabelled):
            name = table["name"][0].as_py()
            summaries[name].count(with_labels(table, by_name.get(name, {})))
    return {name: summary for name, summary in summaries.items() if summary.found}


def _read_results(store: Store, keys: list[str], columns: list[str]) -> pa.Table:
    table = pa.concat_tables(read_table(store, key, columns) for key in keys)
    for column in RESULT:  # Earlier versions stored fewer.
        if column.name in columns and column.name not in table.column_names:
            table = table.append_column(column, pa.nulls(len(table), column.type))
    return best_first(table) if keys[1:] and "score" in columns else table


def _new_rows(
    store: Store, index: ResultIndex, columns: list[str], reduce: Callable[[pa.Table], pa.Table]
) -> dict[str | None, pa.Table]:
    stored, sizes = [column for column in columns if column in SCHEMA.names], store.list("rows")
    keys = {key for key in sizes if key > index.last_row_file}
    tables = [
        reduce(unjudged(read_segment(store, segment, stored, SCHEMA, keys), columns))
        for segment in (find_segments(store, sizes) if keys else ())
        if segment.files[-1] in keys
    ]
    return dict(split_by_name(pa.concat_tables(tables))) if tables else {}


def _countable(table: pa.Table) -> pa.Table:
    """Without the long texts, so that counting a huge crawl takes little memory."""
    columns = {name: table[name] for name in _IDENTITY}
    columns["source"] = pa.array(map(hash, table["source"].to_pylist()), pa.int64())
    columns["id"] = pc.binary_length(table["id"])
    return pa.table(columns)


def unjudged(rows: pa.Table, columns: Iterable[str]) -> pa.Table:
    """Rows from the log, with those of `columns` that processing adds, still empty."""
    status = pc.if_else(rows["reason"].is_null(), "kept", "failed")
    for column in JUDGEMENT:
        if column.name in columns:
            values = status if column.name == "status" else pa.nulls(len(rows), column.type)
            rows = rows.append_column(column, values)
    return rows
