"""From a picture's ranked matches to its name, creator and title."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import orjson

from cluster.run.rows import Row
from imglean.identification.answers import Identification, Match
from imglean.identification.entries import tags_of, text_of
from imglean.identification.ranking import Ranking, Scored
from imglean.identification.searching import Index
from imglean.identification.subjects import name_of
from processing.retrieval.naming.cleaning import is_noisy
from processing.retrieval.naming.titles import WordCounts, keywords, title_of

# From a creator and a few keywords to the titles of a web search for them.
Expand = Callable[[str], Sequence[str]]

_SHOWN = 10
_KEYWORDS = 2


def answer(
    index: Index, image: str, side: int, ranking: Ranking, expand: Expand | None
) -> Identification:
    """Describe the best guess, if it is confident. `side` is the query's longer side, in pixels."""
    matches = [_match(picture, side) for picture in ranking.pictures[:_SHOWN]]
    found = Identification(image, confidence=round(ranking.confidence, 4), matches=matches)
    if ranking.confidence <= index.settings.min_confidence:
        return found
    best, *others = (picture for picture in ranking.pictures if picture.supports_guess)
    # Under a creator's name, the pictures that do not match are of other works.
    rows = [best.row, *(picture.row for picture in others if picture.log_odds > 0)]
    creators = Counter(row["creator"] for row in rows if row["creator"])
    creator = best.row["creator"] or max(creators, key=creators.__getitem__, default=None)
    found = replace(
        found,
        name=name_of(best.row),
        creator=creator,
        title=_title(index, rows, creator, expand),
        tags=tags_of(best.row),
        columns=_own_columns(best.row),
    )
    view = next(filter(None, map(index.places.view_of, rows)), None) if index.state.views else None
    return replace(found, lat=view.lat, lon=view.lon, tags=view.tags) if view else found


def _title(index: Index, rows: list[Row], creator: str | None, expand: Expand | None) -> str | None:
    best, titles = rows[0], {row["title"] for row in rows if row["title"]}
    is_listed = best["title"] and best["provider"] in ("file", "list")
    # A list of web captions is no catalogue, though it comes in by the same door.
    is_scraped = len(titles) > 1 and any(is_noisy(title, creator) for title in titles)
    if is_listed and (best["curated"] or not is_scraped):
        return str(best["title"])
    if not (captions := [text for row in rows if (text := text_of(row))]):
        return None
    counts = WordCounts(**index.store.read_json(index.state.word_counts))
    if expand and (found := keywords(captions, creator, counts)[:_KEYWORDS]):
        more = expand(" ".join(filter(None, [creator, *found])))
        captions += [title for title in more if found[0] in keywords([title], creator, counts)]
    return title_of(captions, creator, counts)


def _own_columns(row: Row) -> dict[str, object]:
    return dict(orjson.loads(row.get("extra") or "{}"))  # Format 1 did not store them.


def _match(picture: Scored, side: int) -> Match:
    row = picture.row
    points = picture.points * np.repeat([side, max(row["width"], row["height"])], 2)
    return Match(
        row["source"],
        round(picture.log_odds, 3),
        picture.matcher,
        row["id"],
        name_of(row),
        row["title"],
        row["author"],
        row["licence"],
        points.astype(float).round(1).tolist(),
        _own_columns(row),
    )
