"""Cluster one name's outlines, keep the sound clusters, and take a prototype from each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from processing.arrays import Flags, Floats, Integers
from processing.clustering.kmeans import kmeans
from processing.shapes.chance import beats_chance, general_terms
from processing.shapes.fourier import distances

_MAX_CLUSTERED = 500  # Pairwise alignment is quadratic. Further outlines join the nearest cluster.
_MAX_CLUSTERS = 10
_DIMENSIONS = 12
_RESTARTS = 2
_PATIENCE = 3  # Values of k that are tried beyond the best so far.
_TRUSTED, _DOUBTFUL = 0.5, 0.3  # Scores.
_CLUSTER_COST, _COST_FOR_EACH_OUTLINE = 0.6, 0.02  # The closeness that a further cluster must add.
_REACH = 1.5  # Of the largest spread, for a member that the ranking trusts.
_DOMINANT = 0.6


@dataclass(frozen=True)
class ShapeCluster:
    members: Integers  # Nearest to the prototype first, so the first is the prototype.
    spread: float  # The members' mean gap from the prototype.
    keyword: str | None  # The query that found most of the members.


def find_prototypes(
    terms: Floats,
    scores: Floats,
    keywords: Sequence[str | None],
    may_lead: Flags,
    *,
    min_size: int,
    max_spread: float,
    seed: int,
) -> list[ShapeCluster]:
    """Largest first. `terms` has a row for each outline, from the best ranked image down.

    Clusters form around the trusted outlines of `may_lead`. The others can join them.
    """
    is_trusted = scores >= _TRUSTED
    sample = np.flatnonzero(is_trusted & may_lead)[:_MAX_CLUSTERED]
    if len(sample) < min_size:
        return []
    paper_k = len({keywords[it] for it in sample})
    apart = gaps(terms[sample], terms[sample])
    prototypes = sample[_best_prototypes(apart, paper_k, min_size, max_spread, seed)]
    to_prototypes = gaps(terms[prototypes], terms)
    if not len(prototypes) or not beats_chance(
        to_prototypes[:, np.setdiff1d(sample, prototypes)].min(axis=0),
        gaps(terms[prototypes], general_terms()).min(axis=0),
    ):
        return []
    to_prototypes[np.arange(len(prototypes)), prototypes] = -1

    def is_sound(near: Integers) -> bool:
        """A shape that wrong images have as often is no shape of this name."""
        top = Counter(keywords[it] for it in near).most_common(1)[0][1]
        return is_trusted[near].mean() >= 0.5 or (paper_k > 1 and top >= _DOMINANT * len(near))

    to_prototypes = to_prototypes[
        [is_sound(np.flatnonzero(row <= 0.85 * max_spread)) for row in to_prototypes]
    ]
    # The less the ranking trusts an image, the closer its shape must be.
    reach = max_spread * np.interp(scores, [_DOUBTFUL, 0.49, 0.6], [0, 0.85, _REACH])
    clusters = []
    for label, row in enumerate(to_prototypes):
        inside = np.flatnonzero((to_prototypes.argmin(axis=0) == label) & (row <= reach))
        inside = inside[np.argsort(row[inside], kind="stable")]
        spreads = np.cumsum(row[inside].clip(0)) / np.maximum(np.arange(len(inside)), 1)
        inside = inside[spreads <= max_spread]
        if len(inside) >= min_size:
            keyword = Counter(keywords[member] for member in inside).most_common(1)[0][0]
            clusters.append(ShapeCluster(inside, float(spreads[len(inside) - 1]), keyword))
    return sorted(clusters, key=lambda cluster: -len(cluster.members))


def gaps(first: Floats, second: Floats) -> Floats:
    """Distances over how far the shapes are from ellipses: chairs differ more than blobs do."""
    intricacies = (np.linalg.norm(it[:, 2:], axis=1) + 0.1 for it in (first, second))
    return distances(first, second) / np.sqrt(np.outer(*intricacies))


def _best_prototypes(
    apart: Floats, paper_k: int, min_size: int, max_spread: float, seed: int
) -> list[int]:
    """Of k-means for each k, the sound clusters that bring the outlines closest for their cost."""
    places, reach = _embedded(apart), _REACH * max_spread
    closeness = np.maximum(reach - apart, 0)
    np.fill_diagonal(closeness, 0)
    cost = _CLUSTER_COST + _COST_FOR_EACH_OUTLINE * len(apart)
    most = max(1, min(_MAX_CLUSTERS, len(apart) // min_size))
    best: tuple[float, list[int], int] = -np.inf, [], most
    for k in range(1, most + 1):
        if k > max(best[2] + _PATIENCE, paper_k):
            break
        for restart in range(_RESTARTS if k > 1 else 1):
            centres = kmeans(places, k, seed=seed * _RESTARTS + restart).centres
            labels = ((places[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
            chosen = []
            for members in (np.flatnonzero(labels == it) for it in np.unique(labels)):
                middle = members[closeness[np.ix_(members, members)].sum(axis=1).argmax()]
                others = np.sort(apart[middle, members])[1:]
                # The closer half must be tight, so that a few odd views do not spoil a cluster.
                core = others[: max(min_size - 1, len(others) // 2)]
                if len(members) >= min_size and core.mean() <= max_spread:
                    chosen.append(int(middle))
            if chosen:
                gain = closeness[chosen].max(axis=0).sum() + (cost / 2) * (k == paper_k)
                best = max(best, (gain - cost * len(chosen), chosen, k), key=lambda it: it[0])
    return best[1]


def _embedded(apart: Floats) -> Floats:
    """Coordinates that keep the distances, by classical scaling, since k-means needs means."""
    squares = apart**2
    products = (squares.mean(axis=0) + squares.mean(axis=1)[:, None] - squares.mean() - squares) / 2
    values, vectors = np.linalg.eigh(products)
    return np.asarray(
        vectors[:, -_DIMENSIONS:] * np.sqrt(np.maximum(values[-_DIMENSIONS:], 0)), "f4"
    )


def typical_members(terms: Floats, count: int = 8) -> list[int]:
    """The first of a cluster's members, and the few that best stand for those unlike it."""
    apart, chosen = gaps(terms[:_MAX_CLUSTERED], terms[:_MAX_CLUSTERED]), [0]
    while len(chosen) < count and (left := apart[chosen].min(axis=0)).max() > 0.2:
        chosen.append(int(np.minimum(apart, left).sum(axis=1).argmin()))
    return chosen
