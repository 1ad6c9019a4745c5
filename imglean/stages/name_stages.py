"""What is decided for each name. A stage adds its columns to the name's rows, in place.

Raise a stage's version when its output changes.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from cluster.run.rows import Row
from cluster.run.shards import read_image
from cluster.store import Store
from imglean.dataset.labels import NameLabels
from imglean.settings import Settings
from imglean.stages.background import Background
from imglean.stages.image_stages import OUTLINE
from processing.arrays import Floats, Integers
from processing.numeric import logistic
from processing.reasons import Reason


@dataclass(frozen=True)
class Context:
    store: Store
    settings: Settings
    view: Callable[[str], Mapping[str, Row]]  # A per-image view's rows by id, read when asked for.
    background: Callable[[], Background]
    kind: str
    labels: NameLabels


@dataclass(frozen=True)
class NameStage:
    name: str
    version: int
    apply: Callable[[list[Row], Context], None]
    choices: Callable[[Context], object]  # What it reads of the settings, kind and labels.
    follows: str | None = None  # The stage of `--until` that it belongs to, if not its own.
    applies: Callable[[Context], bool] = lambda context: True
    reads_rows_only: bool = False  # So it can run on earlier results, whatever `--until` says.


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
    # A creator's works may be drawings.
    keep = {"keep_drawings": True} if context.kind == "creator" else {}
    filter_rows(decoded, screened, context.settings.filter.model_copy(update=keep))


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
    if context.kind != "object":  # A creator's works, or a place's views, do not look alike.
        for row, odds in zip(scored, text[place].tolist(), strict=True):
            row.update(text_score=round(odds, 4), score=round(float(1 + logistic(odds)) / 2, 6))
        return
    features = _features(context, ids)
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
    from processing.networks.encoders import agreement

    bodies = (read_image(store, rows[at]) for at in places)
    return agreement([decode(body, 320).rgb for body in bodies], name)


def _learn(rows: list[Row], context: Context) -> None:
    scored = {
        row["id"]: row for row in rows if row["score"] is not None and not row["duplicate_of"]
    }
    if not scored.keys() & context.labels.keys() or context.kind != "object":
        return
    from processing.ranking.feedback import with_feedback

    ids = sorted(scored)
    negatives = context.background().negatives(rows[0]["name"], scored)
    scores = with_feedback(
        np.array([scored[it]["score"] for it in ids]),
        _features(context, ids),
        np.array([2 * context.labels.get(it, 0.5) - 1 for it in ids]),
        np.flatnonzero([scored[it]["status"] == "kept" for it in ids]),
        np.vstack([negatives.generic, *negatives.others]),
        trust=0.7 if context.settings.models == "neural" else 0.2,  # SigLIP knows more than looks.
    )
    by_id = dict(zip(ids, scores.round(6).tolist(), strict=True))
    for row in rows:
        row["score"] = by_id.get(row["duplicate_of"] or row["id"], row["score"])


def _features(context: Context, ids: Iterable[str]) -> Floats:
    described = context.view("features")
    return np.array([np.frombuffer(described[it]["features"], "<f2") for it in ids], np.float32)


def _cut(rows: list[Row], context: Context) -> None:
    for row in rows if context.kind == "object" else ():
        is_judged = row["status"] == "kept" and row["score"] is not None and not row["curated"]
        if is_judged and row["score"] < context.settings.rank.min_score:
            row.update(status="dropped", reason=Reason.LOW_SCORE.value)


def _shapes(rows: list[Row], context: Context) -> None:
    from imglean.stages.shaping import cluster_rows

    outlines = context.view("outlines")
    for row in rows:
        if row["status"] != "failed" and not _is_faulty(row, outlines):
            row.update({column: outlines[row["id"]][column] for column in OUTLINE.columns})
            # A researcher's specimen may well be small, square or ragged.
            is_allowed = row["curated"] and row["outline"] and row["outline_flaw"] != "blob"
            row["has_outline"] = bool(is_allowed or not row["outline_flaw"])
    if context.kind == "object":
        cluster_rows(rows, context.labels, context.settings)


def _is_faulty(row: Row, view: Mapping[str, Row]) -> bool:
    """Marks the row as failed if its image could not be measured."""
    found = view[row["id"]]
    if found["fault"]:
        row.update(status="failed", reason=found["fault"], detail=found["fault_detail"])
    return bool(found["fault"])


NAME_STAGES = (
    NameStage("filter", 3, _filter, lambda it: (it.settings.filter, it.kind)),
    NameStage("rank", 3, _rank, lambda it: None),
    NameStage(
        "learn", 1, _learn, lambda it: it.labels, follows="rank", applies=lambda it: bool(it.labels)
    ),
    NameStage("shapes", 4, _shapes, lambda it: (it.settings.shapes, it.settings.seed)),
    # Last, so that moving the cut recomputes nothing.
    NameStage("cut", 1, _cut, lambda it: it.settings.rank, follows="rank", reads_rows_only=True),
)
