"""The constants of prototype clustering, which a driver reads without loading its kernels."""

from dataclasses import dataclass

MAX_CLUSTERED = 500  # Pairwise alignment is quadratic. Further outlines join the nearest cluster.


@dataclass(frozen=True)
class PrototypeParameters:
    """Chosen by hand on the training names of `pools` and the training classes of MPEG-7."""

    max_clusters: int = 10
    dimensions: int = 12  # Of the space in which k-means runs.
    restarts: int = 2
    patience: int = 3  # Values of k that are tried beyond the best so far.
    trusted_score: float = 0.5
    # The closeness that a further cluster must add: a fixed part, and a part for each outline.
    cluster_cost: float = 0.6
    cost_for_each_outline: float = 0.02
    # How far from its prototype a member may lie, in units of the largest spread, by its score.
    reach_scores: tuple[float, ...] = (0.3, 0.49, 0.6)
    reaches: tuple[float, ...] = (0, 0.85, 1.5)
    neighbourhood: float = 0.85  # In the same units. Within it, most images must be right,
    dominant_keyword: float = 0.6  # or this share must come from one query.
    least_intricacy: float = 0.1  # That of an ellipse.
    typical_members: int = 8
    covered_gap: float = 0.2  # A typical member stands for those within this gap.


PARAMETERS = PrototypeParameters()
