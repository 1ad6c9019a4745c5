"""The front page's shape map, which compares the kept outlines of all names."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.run.rows import Row
from cluster.run.shards import read_image
from cluster.store import Store
from imglean.dataset.outlines import outline_loops, terms_of
from imglean.dataset.results import name_tables
from imglean.report import figures, thumbnails
from imglean.report.shape_map import MIN_SPECIMENS, ShapeMap, shape_map
from processing.images.thumbnails import thumbnail_of

MAX_COMPARED = 100_000  # Kept pictures. One worker holds the Fourier terms of them all.
_MAPPED = ["id", "name", "source", "title", "file_name", "format", "shard", "offset", "length"]
_POSE = ["has_outline", "outline", "width", "height", "cluster", "cluster_place"]
_PICTURES = "parts/map-pictures.json"
_FEW = 4  # For so few pictures of a shard, decoding them is quicker than reading its thumbnails.


@dataclass(frozen=True)
class Comparison:
    map: ShapeMap
    names: list[str | None]  # By group number.
    specimens: dict[int, Row]  # Those with a mark, each with the address of its `picture`.
    unoutlined: dict[str | None, int]  # The kept pictures without a fit outline, by name.


def compare_names(store: Store) -> Comparison | None:
    """Map the outlines of all names together, or give None if there are too few to compare."""
    tables: list[pa.Table] = []
    terms, upright, unoutlined = [], None, {}
    for table in name_tables(store, [*_MAPPED, *_POSE, "terms"]):
        kept = table.filter(pc.field("status") == "kept")
        if missing := len(kept.filter(~pc.field("has_outline"))):
            unoutlined[table["name"][0].as_py()] = missing
        if len(outlined := kept.filter(pc.field("has_outline"))):
            tables.append(outlined.select(_MAPPED))
            terms.append(terms_of(outlined.select(["terms"]).to_pylist()))
            if upright is None:
                typical = figures.typical_first(outlined.select(_POSE).to_pylist())[0]
                upright = outline_loops(typical)[0]
    if upright is None or len(tables) < 2 or sum(map(len, tables)) < MIN_SPECIMENS:
        return None
    groups = np.repeat(np.arange(len(tables)), [len(table) for table in tables]).tolist()
    mapped = pa.concat_tables(tables)
    drawn = shape_map(np.concatenate(terms), mapped["id"].to_pylist(), groups, upright)
    places = [mark.specimen for mark in drawn.marks]
    rows = mapped.take(places).to_pylist()
    pictures = _small_pictures(store, rows)
    specimens = [row | {"picture": pictures[row["id"]]} for row in rows]
    names = [table["name"][0].as_py() for table in tables]
    return Comparison(drawn, names, dict(zip(places, specimens, strict=True)), unoutlined)


def _small_pictures(store: Store, rows: Sequence[Row]) -> dict[str, str]:
    """Give a data URL for each id. They are stored, since the next map needs most of them too."""
    earlier, pictures = store.read_json(_PICTURES, {}), {}
    by_shard: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        if row["id"] in earlier:
            pictures[row["id"]] = earlier[row["id"]]
        else:
            by_shard[row["shard"]][row["id"]] = row
    for shard, wanted in by_shard.items():
        if len(wanted) <= _FEW:
            stored = {image: thumbnail_of(read_image(store, row)) for image, row in wanted.items()}
        else:
            stored = thumbnails.stored_thumbnails(store, shard)
        for image, row in wanted.items():
            visible = thumbnails.visible_thumbnail(store, row, stored[image])
            pictures[image] = thumbnails.small_data_url(visible)
    if pictures != earlier:
        store.write_json(_PICTURES, pictures)
    return pictures
