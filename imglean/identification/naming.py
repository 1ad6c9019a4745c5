"""From a picture's matches to its name, creator and title."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cluster.run.rows import Row
from imglean.identification.answers import Identification, Match
from imglean.identification.entries import is_anonymous, name_of, text_of
from imglean.identification.searching import Candidate, Index
from processing.retrieval.naming.cleaning import is_noisy
from processing.retrieval.naming.titles import WordCounts, keywords, title_of
from processing.retrieval.naming.voting import vote

# From a creator and a few keywords to the titles of a web search for them.
Expand = Callable[[str], Sequence[str]]

_SHOWN = 10
_KEYWORDS = 2


def answer(
    index: Index, image: str, side: int, candidates: Sequence[Candidate], expand: Expand | None
) -> Identification:
    """Name a picture from its candidates. `side` is its longer side, in pixels."""
    voters = [
        (row, candidate.evidence.log_odds)
        for candidate in candidates
        for row in _one_for_each_name(candidate.rows)
    ]
    if not voters:
        return Identification(image)
    # Bare photos of one place differ in their file names alone, and are no rivals.
    bare = [row for row, _ in voters if is_anonymous(row) and row["lat"] is not None]
    voters = [(row, odds) for row, odds in voters if odds < 0 or row not in bare[1:]]
    name, confidence = vote([name_of(row) for row, _ in voters], [odds for _, odds in voters])
    matches = [_match(candidate, name, side) for candidate in candidates[:_SHOWN]]
    guess = Identification(image, confidence=round(confidence, 4), matches=matches)
    if confidence <= index.settings.min_confidence:
        return guess
    own = [(row, odds) for row, odds in voters if name_of(row) == name]
    # Weaker matches of the name are likely to be the creator's other works.
    own = [(row, odds) for row, odds in own if odds >= min(own[0][1], own[0][1] / 4)]
    credited = [(row["creator"], odds) for row, odds in own if row["creator"]]
    creator = vote(*zip(*credited, strict=True))[0] if credited else None
    rows = [row for row, _ in own]
    guess = replace(guess, name=name, creator=creator, title=_title(index, rows, creator, expand))
    view = next(filter(None, map(index.places.view_of, rows)), None) if index.state.views else None
    return replace(guess, lat=view.lat, lon=view.lon, tags=view.tags) if view else guess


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


def _one_for_each_name(rows: list[Row]) -> list[Row]:
    return list({name_of(row): row for row in reversed(rows)}.values())


def _match(candidate: Candidate, name: str, side: int) -> Match:
    row, evidence = max(candidate.rows, key=lambda row: name_of(row) == name), candidate.evidence
    points = evidence.points * np.repeat([side, max(row["width"], row["height"])], 2)
    return Match(
        row["source"],
        round(evidence.log_odds, 3),
        evidence.matcher,
        row["id"],
        name_of(row),
        row["title"],
        row["author"],
        row["licence"],
        points.astype(float).round(1).tolist(),
    )
