"""What is decided for each name. A stage adds its columns to the name's rows, in place.

Raise a stage's version when its output changes.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from cluster.run.rows import Row
from imglean.settings import Settings
from imglean.stages.background import Background
from processing.reasons import Reason

_TRUSTED_SCORE = 0.4


@dataclass(frozen=True)
class Context:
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
    seen: set[str] = set()
    # Of exact copies, the one that stays has the best credits, and then the best search rank.
    for row in sorted(rows, key=lambda row: (not row["curated"], not row["licence"])):
        if row["id"] is None:
            row["status"] = "failed"
        elif _is_faulty(row, context.view("faults")):
            continue
        elif row["id"] in seen:
            row.update(status="dropped", reason=Reason.DUPLICATE.value, duplicate_of=row["id"])
        elif (
            min(row["width"], row["height"]) < context.settings.filter.min_side
            and not row["curated"]
        ):
            row.update(status="dropped", reason=Reason.TOO_SMALL.value)
        else:
            row["status"] = "kept"
            seen.add(row["id"])


def _rank(rows: list[Row], context: Context) -> None:
    from processing.ranking.text import Mentions, text_log_odds
    from processing.ranking.visual import best_by_text, combined_scores, visual_scores

    described = context.view("features")
    scored = [row for row in rows if row["status"] != "failed" and not _is_faulty(row, described)]
    if not scored or (name := scored[0]["name"]) is None:
        return
    mentions = Mentions(name, {row["query"] for row in scored if row["query"]})
    text = np.array([text_log_odds(row, mentions) for row in scored])
    # An image found several times has the best of its texts, and is scored once.
    ids, place = np.unique([row["id"] for row in scored], return_inverse=True)
    image_text = np.full(len(ids), -np.inf)
    np.maximum.at(image_text, place, text)
    features = np.array([np.frombuffer(described[it]["features"], "<f2") for it in ids], np.float32)
    kept = np.unique(place[[row["status"] == "kept" for row in scored]])
    positives = kept[best_by_text(image_text[kept])] if len(kept) else kept
    visual = visual_scores(features, positives, context.background().negatives(name, set(ids)))
    scores = combined_scores(image_text, visual)
    for row, at in zip(scored, place, strict=True):
        row.update(
            text_score=round(float(image_text[at]), 4),
            visual_score=round(float(visual[at]), 4),
            score=round(float(scores[at]), 6),
        )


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
    NameStage("filter", 1, _filter, lambda settings: settings.filter),
    NameStage("rank", 1, _rank, lambda settings: None),
    NameStage("shapes", 1, _shapes, lambda settings: (settings.shapes, settings.seed)),
)
