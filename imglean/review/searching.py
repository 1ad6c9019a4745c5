"""Search a run from the review page: by text, by one of its pictures, or by an uploaded photo."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.progress import Progress
from cluster.run.rows import Row
from cluster.store import Store
from imglean.dataset.columns import flags
from imglean.dataset.labels import Picture
from imglean.dataset.results import name_tables
from imglean.identification.state import IndexState
from imglean.models.base import Models
from imglean.report.thumbnails import data_url
from imglean.review.listing import Group
from imglean.search.index import SearchIndex, open_index, open_processed_index
from imglean.settings import Settings
from processing.arrays import Floats
from processing.images.thumbnails import thumbnail_of

_RESULTS, _LIKE_A_PHOTO = 200, 24
_TEXTS = ["title", "caption", "alt", "tags", "creator", "file_name"]


@dataclass(frozen=True)
class Findings:
    """Pictures from across the run, with what the page shows above them."""

    title: str
    groups: list[Group]
    header: Row = field(default_factory=dict)


def by_text(store: Store, models: Models, text: str) -> Findings:
    """Find the pictures whose own text holds these words, and those that show what they say."""
    groups, header = [Group("Their title or caption has these words", _mentioning(store, text))], {}
    index = open_index(store, models) if models.text else None
    if index and len(index.rows):
        query = index.embed_text(text, Progress())
        groups.insert(0, _nearest("They look most like it", index, query))
    else:
        why = "Once the run is processed" if index else "With --models neural"
        header["text"] = f"Only titles and captions were searched. {why}, pictures are too."
    return Findings(f"“{text}”", groups, header)


def like_picture(store: Store, models: Models, data: bytes) -> Findings:
    """Find the pictures that look most like one, whether they are kept or dropped."""
    index = open_processed_index(store, models)
    group = _nearest("Similar pictures", index, index.embed_picture(data, Progress()))
    return Findings("More like this", [group], {"picture": data_url(thumbnail_of(data))})


def like_photo(store: Store, models: Models, settings: Settings, data: bytes) -> Findings:
    """Find kept pictures and shapes like an uploaded photo, and identify it with any index."""
    from imglean.identification.drawing import drawn
    from imglean.identification.identifying import identify_bytes
    from imglean.identification.searching import Index
    from imglean.search.similarity import similar_rows

    images, shapes = similar_rows(store, data, models, _LIKE_A_PHOTO)
    groups = [_group("Similar pictures", images), _group("Similar shapes", shapes)]
    if not IndexState.read(store):
        header = {
            "picture": data_url(thumbnail_of(data)),
            "text": "To identify photos too, run imglean index.",
        }
    else:
        found = identify_bytes(index := Index(store, settings.identify), data, "")
        parts = dict.fromkeys(filter(None, (found.title, found.creator, found.name)))
        text = f"Identified as {', '.join(parts)}." if found.name else "It was not identified."
        header = {"picture": data_url(drawn(index, data, found)), "text": text}
    return Findings("Like your photo", groups, header)


def _nearest(title: str, index: SearchIndex, query: Floats) -> Group:
    return _group(title, index.nearest(query, _RESULTS, np.ones(len(index.rows), bool)))


def _mentioning(store: Store, text: str) -> list[Picture]:
    tables = [table.select(["name", "id", *_TEXTS]) for table in name_tables(store, _TEXTS)]
    if not tables:
        return []
    table = pa.concat_tables(tables).filter(pc.field("id").is_valid())
    texts = pc.binary_join_element_wise(*(table[key].fill_null("") for key in _TEXTS), " ")
    has_all = np.ones(len(table), bool)
    for word in text.split():
        has_all &= flags(pc.match_substring(texts, word, ignore_case=True))
    found = table.filter(has_all)
    return [*dict.fromkeys(zip(found["name"].to_pylist(), found["id"].to_pylist(), strict=True))]


def _group(title: str, rows: list[Row]) -> Group:
    return Group(title, [(row["name"], row["id"]) for row in rows])
