"""Choose the images of an export, and count those that are left out."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from cluster.engine import Engine
from cluster.progress import Progress
from cluster.run.rows import Row
from cluster.store import Store
from crawler.licences import parse_licence, permits
from imglean.dataset.columns import equals, flags, iter_rows
from imglean.dataset.outlines import has_all_instances
from imglean.dataset.results import name_tables
from imglean.exports.destination import THREADS
from imglean.exports.diversity import embedded_order
from imglean.exports.job import CREDITS, Format
from imglean.exports.options import ID_LENGTH, Options
from imglean.exports.pictures import batches, refusal_of
from imglean.exports.publishing import for_publication
from imglean.exports.splits import CopyGroups
from imglean.models.base import Models
from imglean.paths import folder_names
from imglean.stages.filters.excluded import ExcludedIds
from processing.reasons import Refusal

_COLUMNS = [
    *(*CREDITS, "score", "width", "height", "lat", "lon", "position", "copies", "extra", "label"),
    *("curated", "shard", "offset", "length", "format"),
]
_SHAPE_COLUMNS = ["outline", "outline_flaw", "terms", "cluster", "cluster_place", "file_name"]
_JUDGED = [
    *("id", "licence", "licence_url", "copy_group", "split"),
    *("has_outline", "objects", "all_instances"),
]
_AT_ONCE = 10_000  # Rows.

# Why a kept image is not exported. Each completes "Left out 3 images ...".
UNKNOWN_LICENCE = "whose licence is unknown"
OTHER_LICENCE = "whose licence is outside the filter"
NO_OUTLINE = "without an outline"
MISSING_INSTANCES = "whose objects cannot all be told apart"
OTHER_SPLIT = "with a copy in a held-out split"
EXCLUDED = "that are excluded"
BROKEN = "that cannot be decoded"


@dataclass
class Selection:
    """Rows go name by name and best first, with `class`, the name's number, and its `folder`."""

    table: pa.Table = field(default_factory=lambda: pa.table({}))
    left_out: Counter[str] = field(default_factory=Counter)


def select(
    run: Store,
    options: Options,
    format: Format,
    groups: CopyGroups,
    progress: Progress,
    load_models: Callable[[], Models],
    seed: int,
    open_engine: Callable[[], Engine],
) -> Selection:
    """The kept images that meet the options and that the format can hold."""
    columns = [*_COLUMNS, "split", *_SHAPE_COLUMNS * format.needs_outlines]
    columns += ["instances"] * format.needs_instances
    selection, tables = Selection(), []
    ids = None if options.ids is None else pa.array(options.ids, pa.string())
    read = [*columns, "has_outline", "objects", "all_instances"]
    excluded = ExcludedIds(run, load_models)
    for table in name_tables(run, read, options.names, options.min_score):
        table = table.filter(pc.field("status") == "kept").combine_chunks()
        if ids is not None:
            table = table.filter(pc.is_in(pc.utf8_slice_codeunits(table["id"], 0, ID_LENGTH), ids))
        if options.min_side:
            shorter = pc.min_element_wise(table["width"], table["height"])
            table = table.filter(pc.greater_equal(shorter, options.min_side))
        table = _without_excluded(table, excluded, selection.left_out)
        places = _eligible(table, options, format, groups, selection.left_out)
        if options.diverse or format.needs_embeddings:
            pictures = table.select(["id", "shard"]).take(pa.array(places, pa.int64()))
            order = embedded_order(run, load_models(), pictures, options.diverse, seed, open_engine)
            places = [places[place] for place in order]
        limit = options.best or options.diverse
        if places := _decodable(run, table, iter(places), limit, selection.left_out, progress):
            table = table.take(places).select(columns)
            tables.append(for_publication(table, keep_positions=options.keep_metadata))
    folders = folder_names([table["name"][0].as_py() for table in tables])
    for number, (table, folder) in enumerate(zip(tables, folders.values(), strict=True)):
        table = table.append_column("class", pa.repeat(number, len(table)))
        tables[number] = table.append_column("folder", pa.repeat(folder, len(table)))
    if tables:
        selection.table = pa.concat_tables(tables)
    return selection


def _without_excluded(table: pa.Table, excluded: ExcludedIds, left_out: Counter[str]) -> pa.Table:
    """An excluded picture is still marked as kept if `process` was stopped before its verdict."""
    if not (ids := excluded.within(table["shard"].unique().to_pylist())):
        return table
    rest = table.filter(pc.invert(pc.is_in(table["id"], pa.array(list(ids)))))
    left_out.update([EXCLUDED] * (len(table) - len(rest)))
    return rest


def _eligible(
    table: pa.Table, options: Options, format: Format, groups: CopyGroups, left_out: Counter[str]
) -> list[int]:
    """The places of one name's rows that nothing rules out."""
    eligible: dict[str, int] = {}  # Before `process`, exact copies are still marked as kept.
    obstacles: dict[str, str] = {}
    for place, row in enumerate(iter_rows(table.select(_JUDGED))):
        if obstacle := _obstacle(row, options, format, groups):
            obstacles[row["id"]] = obstacle
        else:
            eligible.setdefault(row["id"], place)
    left_out.update(obstacles[image_id] for image_id in obstacles if image_id not in eligible)
    return list(eligible.values())


def _obstacle(row: Row, options: Options, format: Format, groups: CopyGroups) -> str | None:
    if not permits(row["licence"], options.licence, row["licence_url"]):
        is_known = parse_licence(row["licence"], row["licence_url"])
        return OTHER_LICENCE if is_known else UNKNOWN_LICENCE
    # An object without an annotation would teach a model that it is background.
    if format.needs_instances and not has_all_instances(row):
        return MISSING_INSTANCES if row["objects"] else NO_OUTLINE
    if format.needs_outlines and not format.needs_instances and not row["has_outline"]:
        return NO_OUTLINE
    return OTHER_SPLIT if groups.would_leak(row) else None


def _decodable(
    run: Store,
    table: pa.Table,
    places: Iterator[int],
    limit: int | None,
    left_out: Counter[str],
    progress: Progress,
) -> list[int]:
    """The first `limit` places whose pictures can be decoded. The others are named and counted."""
    # `process` has decoded the others, but in format 1 a TIFF may be a RAW file.
    is_unchecked = flags(table["copy_group"].is_null()) | equals(table, "format", "tif")
    usable: list[int] = []
    while wanted := list(islice(places, min(limit - len(usable), _AT_ONCE) if limit else _AT_ONCE)):
        unchecked = [place for place in wanted if is_unchecked[place]]
        rows = table.take(unchecked).to_pylist() if unchecked else []
        refusals: list[Refusal | None] = []
        for batch in batches(rows):
            with ThreadPoolExecutor(THREADS) as threads:
                refusals += threads.map(partial(refusal_of, run), batch)
        for place, row, refusal in zip(unchecked, rows, refusals, strict=True):
            if refusal:
                progress.note(f"Passed over {row['source']}: {str(refusal).rstrip('.')}.")
                left_out[BROKEN] += 1
                wanted.remove(place)
        usable += wanted
    return usable
