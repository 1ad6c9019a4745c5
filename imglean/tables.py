"""The public tables of a run."""

from collections.abc import Iterator

import orjson

from cluster.run.rows import TEXT_FEATURES, Row
from cluster.store import Store
from cluster.store.tables import read_table
from crawler.frontier.journal import answer_log
from imglean.results import ResultIndex, name_tables
from imglean.stages.image_stages import outline_loops

IMAGE_COLUMNS = [
    *(
        "id",
        "name",
        "source",
        "page_url",
        "status",
        "reason",
        "detail",
        "width",
        "height",
        "format",
    ),
    *("duplicate_of", "copy_group", "copies", "drawing", "score", "text_score", "visual_score"),
    *("has_outline", "outline_flaw", "cluster"),
    *("title", "caption", "tags", "creator", "author", "licence", "licence_url", "lat", "lon"),
    *("provider", "mode", "query", "rank", *TEXT_FEATURES),
]


def image_rows(store: Store) -> Iterator[Row]:
    """Name by name, best first."""
    for table in name_tables(store, [*IMAGE_COLUMNS, "extra"]):
        for batch in table.select([*IMAGE_COLUMNS, "extra"]).to_batches(5000):
            yield from map(with_own_columns, batch.to_pylist())


def with_own_columns(row: Row) -> Row:
    """Spread out the user's own columns. One that is named like ours gets `input_` in front."""
    for column, value in orjson.loads(row.pop("extra") or "{}").items():
        row[f"input_{column}" if column in IMAGE_COLUMNS else column] = value
    return row


def prototype_rows(store: Store) -> Iterator[Row]:
    for summary in ResultIndex.read(store).names:
        if not summary.prototypes:
            continue
        table = read_table(store, summary.latest_part)
        members = table.filter(table["cluster"].is_valid()).sort_by("cluster").to_pylist()
        for row in members:
            if row["cluster_place"] == 0:
                points, *holes = (loop.round(1).tolist() for loop in outline_loops(row))
                yield {
                    "name": row["name"],
                    "cluster": row["cluster"],
                    "size": sum(other["cluster"] == row["cluster"] for other in members),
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
