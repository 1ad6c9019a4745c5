"""The public tables of a run."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from cluster.run.rows import TEXT_FEATURES, Row
from cluster.store import Store
from cluster.store.tables import read_table
from crawler.frontier.journal import answer_log
from imglean.dataset.outlines import outline_loops
from imglean.dataset.results import name_tables
from imglean.dataset.schema import RESULT
from imglean.dataset.summaries import ResultIndex

IMAGE_COLUMNS = [
    *("id", "name", "source", "page_url", "status", "reason", "detail", "label", "split"),
    *("width", "height", "format"),
    *("duplicate_of", "copy_group", "copies", "drawing", "score", "text_score", "visual_score"),
    *("suggested_name", "suggestion_margin"),
    *("has_outline", "outline_flaw", "outline_confidence", "objects", "all_instances", "cluster"),
    *("title", "caption", "tags", "creator", "author", "licence", "licence_url", "lat", "lon"),
    *("provider", "mode", "query", "rank", *TEXT_FEATURES),
]
_MAX_MEMBERS = 500  # Of a cluster, that are read.
_TEXT, _LOOP = pa.string(), pa.list_(pa.list_(pa.float64()))
_SCHEMAS = {
    "prototypes": pa.schema(
        {"name": _TEXT, "cluster": pa.int32(), "size": pa.int64(), "spread": pa.float64()}
        | {"keyword": _TEXT, "image_id": _TEXT, "points": _LOOP, "holes": pa.list_(_LOOP)}
    ),
    "pages": pa.schema({"url": _TEXT, "reason": _TEXT, "detail": _TEXT, "pictures": pa.int64()}),
}


def image_rows(store: Store) -> Iterator[Row]:
    """The rows of the table `images`, name by name and best first."""
    for table in _image_tables(store):
        for batch in table.to_batches(5000):
            yield from map(with_own_columns, batch.to_pylist())


def _image_tables(store: Store) -> Iterator[pa.Table]:
    columns = [*IMAGE_COLUMNS, *ResultIndex.read(store).added_columns, "extra"]
    for table in name_tables(store, columns):
        yield table.select([column for column in columns if column in table.column_names])


def arrow_table(store: Store, name: str) -> pa.Table:
    if name != "images":
        return pa.Table.from_pylist(list(TABLES[name](store)), _SCHEMAS[name])
    empty = RESULT.append(pa.field("label", pa.string())).empty_table()
    tables = [empty.select([*IMAGE_COLUMNS, "extra"]), *_image_tables(store)]
    table = pa.concat_tables(tables, promote_options="default")
    extras = [with_own_columns({"extra": extra}) for extra in table["extra"].to_pylist()]
    for column in dict.fromkeys(column for row in extras for column in row):
        values = [row.get(column) for row in extras]
        # Lists may disagree on a type.
        if len({type(value) for value in values if value is not None}) > 1:
            values = [None if value is None else str(value) for value in values]
        table = table.append_column(column, pa.array(values))
    return table.remove_column(len(IMAGE_COLUMNS))


def with_own_columns(row: Row) -> Row:
    """Spread out the user's own columns. One that is named like ours gets `input_` in front."""
    for column, value in orjson.loads(row.pop("extra") or "{}").items():
        row[f"input_{column}" if column in IMAGE_COLUMNS else column] = value
    return row


def clusters(store: Store) -> Iterator[tuple[int, list[Row]]]:
    """The size of each validated cluster, and its first rows from the prototype outwards."""
    for summary in ResultIndex.read(store).names:
        sizes, members = Counter[int](), []
        places = math.ceil(_MAX_MEMBERS / len(summary.all_parts))
        for key in summary.latest_parts if summary.prototypes else ():
            table = read_table(store, key)
            sizes.update(table["cluster"].drop_null().to_pylist())
            members.append(table.filter(pc.field("cluster_place") <= places))
        if members:
            order = [("cluster", "ascending"), ("cluster_place", "ascending")]
            rows = pa.concat_tables(members).sort_by(order).to_pylist()
            for cluster, own in groupby(rows, lambda row: row["cluster"]):
                yield sizes[cluster], list(own)


def prototype_rows(store: Store) -> Iterator[Row]:
    for size, members in clusters(store):
        row = members[0]
        points, *holes = (loop.round(1).tolist() for loop in outline_loops(row))
        yield {
            "name": row["name"],
            "cluster": row["cluster"],
            "size": size,
            "spread": row["cluster_spread"],
            "keyword": row["cluster_keyword"] or row["name"],
            "image_id": row["id"],
            "points": points,
            "holes": holes,
        }


def page_rows(store: Store) -> Iterator[Row]:
    """Each web page that was asked for, with its latest outcome."""
    pages: dict[str, Row] = {}
    for table in answer_log(store).tables():
        for key, _, data in zip(*table.to_pydict().values(), strict=True):
            if key.startswith("page "):
                page = orjson.loads(data)
                refusal = page.get("opt_out") or page
                pages[key] = {
                    "url": key.removeprefix("page "),
                    "reason": refusal.get("reason"),
                    "detail": refusal.get("detail"),
                    "pictures": len(page["pictures"]) if "pictures" in page else None,
                }
    return (pages[key] for key in sorted(pages))


TABLES = {"images": image_rows, "prototypes": prototype_rows, "pages": page_rows}
