"""Cluster one name's outlines."""

import numpy as np

from cluster.run.rows import Row
from imglean.dataset.labels import NameLabels
from imglean.dataset.outlines import terms_of
from imglean.settings import Settings
from processing.reasons import Reason
from processing.shapes.prototypes import find_prototypes

# Dropped for these reasons, an image still has the right shape, but it cannot be a prototype.
_MAY_JOIN = (Reason.DRAWING,)


def cluster_rows(rows: list[Row], labels: NameLabels, settings: Settings) -> None:
    def score(row: Row) -> float:
        return float(labels.get(row["id"], bool(row["curated"]) or row["score"] or 0))

    def is_kept(row: Row) -> bool:
        is_copy = row["reason"] == Reason.DUPLICATE
        return not is_copy and labels.get(row["id"], row["status"] == "kept")

    shaped = [
        row for row in rows if row["has_outline"] and (is_kept(row) or row["reason"] in _MAY_JOIN)
    ]
    shaped.sort(key=lambda row: -score(row))
    if not shaped:
        return
    clusters = find_prototypes(
        terms_of(shaped),
        np.array([score(row) for row in shaped]),
        [row["query"] for row in shaped],
        np.array([is_kept(row) for row in shaped]),
        min_size=settings.shapes.min_cluster_size,
        max_spread=settings.shapes.max_spread,
        seed=settings.seed,
    )
    for number, cluster in enumerate(clusters):
        for place, row in enumerate(shaped[member] for member in cluster.members):
            row.update(
                cluster=number,
                cluster_place=place,
                cluster_spread=round(cluster.spread, 4),
                cluster_keyword=cluster.keyword,
            )
            if row["score"] is not None:
                row["score"] = max(row["score"], 0.5)  # Its shape vouches for a doubtful image.
