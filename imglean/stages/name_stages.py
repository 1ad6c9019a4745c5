"""What is decided for each name. A stage adds its columns to the name's rows, in place.

Raise a stage's version when its output changes.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from cluster.run.rows import Row
from cluster.store import Store
from imglean.settings import Settings
from imglean.stages.background import Background
from processing.arrays import Floats, Integers
from processing.reasons import Reason

_TRUSTED_SCORE = 0.5


@dataclass(frozen=True)
class Context:
    store: Store
    settings: Settings
    view: Callable[[str], Mapping[str, Row]]  # A per-image view's rows by id, read when asked for.
    background: Callable[[], Background]


@dataclass(frozen=True)
class NameStage:
    name: str
    version: int
    apply: Callable[[list[Row], Context], None]
    settings: Callable[[Settings], object]  # All that it reads of them.


def _filter(rows: list[Row], context: Context) -> None:
    from imglean.stages.filtering import filter_rows

    screened = context.view("screened")
    for row in rows:
        row["status"] = "failed"
    styles = context.view("styles") if context.settings.models == "neural" else screened
    decoded = [
        row
        for row in rows
        if row["id"] and not (_is_faulty(row, screened) or _is_faulty(row, styles))
    ]
    for row in decoded:
        row["drawing"] = round(styles[row["id"]]["drawing"], 4)
    filter_rows(decoded, screened, context.settings.filter)


def _rank(rows: list[Row], context: Context) -> None:
    from processing.ranking.agreement import with_agreement
    from processing.ranking.scoring import score_images
    from processing.ranking.text import Mentions, text_log_odds

    described = context.view("features")
    scored = [row for row in rows if row["status"] != "failed" and not _is_faulty(row, described)]
    if not scored or (name := scored[0]["name"]) is None:
        return
    mentions = Mentions(name, {row["query"] for row in scored if row["query"]})
    # Copies are one image, with the best of their texts.
    rows_by_id = {row["id"]: row for row in scored}
    images = [rows_by_id.get(row["duplicate_of"], row)["id"] for row in scored]
    ids, place = np.unique(images, return_inverse=True)
    text = np.full(len(ids), -np.inf)
    np.maximum.at(text, place, [text_log_odds(row, mentions) for row in scored])
    features = np.array([np.frombuffer(described[it]["features"], "<f2") for it in ids], np.float32)
    kept = np.unique(place[[row["status"] == "kept" for row in scored]])
    negatives = context.background().negatives(name, rows_by_id)
    candidates = kept if len(kept) else np.arange(len(ids))
    scores = score_images(features, text, candidates, negatives)
    if context.settings.models == "neural":
        ask = partial(_agreement, context.store, name, [rows_by_id[it] for it in ids])
        scores = with_agreement(scores, features, candidates, ask)
    for row, at in zip(scored, place, strict=True):
        row.update(
            text_score=round(float(text[at]), 4),
            visual_score=round(float(scores.visual[at]), 4),
            score=round(float(scores.final[at]), 6),
        )


def _agreement(store: Store, name: str, rows: list[Row], places: Integers) -> Floats:
    from processing.images.decoding import decode
    from processing.neural.encoders import agreement

    bodies = (
        store.read_range(rows[at]["shard"], rows[at]["offset"], rows[at]["length"]) for at in places
    )
    return agreement([decode(body, 320).rgb for body in bodies], name)


def _cut(rows: list[Row], context: Context) -> None:
    for row in rows:
        is_judged = row["status"] == "kept" and row["score"] is not None and not row["curated"]
        if is_judged and row["score"] < context.settings.rank.min_score:
            row.update(status="dropped", reason=Reason.LOW_SCORE.value)


def _shapes(rows: list[Row], context: Context) -> None:
    from processing.shapes.prototypes import find_prototypes

    outlines = context.view("outlines")
    for row in rows:
        if row["status"] != "failed" and not _is_faulty(row, outlines):
            found = outlines[row["id"]]
            row.update(outline=found["outline"], outline_flaw=found["outline_flaw"])
            row["has_outline"] = found["outline"] is not None
    shaped = [row for row in rows if row["status"] == "kept" and row["has_outline"] and row["name"]]
    if not shaped:
        return
    settings = context.settings
    clusters = find_prototypes(
        np.array([np.frombuffer(outlines[row["id"]]["terms"], "<c8") for row in shaped]),
        np.array([bool(row["curated"]) or row["score"] >= _TRUSTED_SCORE for row in shaped]),
        [row["query"] for row in shaped],
        min_size=settings.shapes.min_cluster_size,
        max_spread=settings.shapes.max_spread,
        seed=settings.seed,
    )
    for number, cluster in enumerate(clusters):
        for place, member in enumerate(cluster.members):
            shaped[member].update(
                cluster=number,
                cluster_place=place,
                cluster_spread=round(cluster.spread, 4),
                cluster_keyword=cluster.keyword,
            )


def _is_faulty(row: Row, view: Mapping[str, Row]) -> bool:
    """Marks the row as failed if its image could not be measured."""
    found = view[row["id"]]
    if found["fault"]:
        row.update(status="failed", reason=found["fault"], detail=found["fault_detail"])
    return bool(found["fault"])


NAME_STAGES = (
    NameStage("filter", 2, _filter, lambda settings: settings.filter),
    NameStage("rank", 2, _rank, lambda settings: None),
    NameStage("shapes", 1, _shapes, lambda settings: (settings.shapes, settings.seed)),
    # Last, so that moving the cut recomputes nothing.
    NameStage("cut", 1, _cut, lambda settings: settings.rank),
)
