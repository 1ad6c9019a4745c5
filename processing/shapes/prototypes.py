"""Cluster one name's outlines, keep the sound clusters, and take the medoid of each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from processing.arrays import Flags, Floats, Integers
from processing.clustering.kmeans import kmeans
from processing.shapes.fourier import distances
from processing.shapes.prototype_parameters import MAX_CLUSTERED, PARAMETERS
from processing.shapes.significance import general_terms, is_significant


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
    """Cluster outlines around medoids, and give the clusters from the largest down.

    `terms` has a row of Fourier terms for each outline, from the best ranked image down. Clusters
    form around the trusted outlines of `may_lead`. The others can join them.
    """
    is_trusted = scores >= PARAMETERS.trusted_score
    sample = np.flatnonzero(is_trusted & may_lead)[:MAX_CLUSTERED]
    if len(sample) < min_size:
        return []
    paper_k = len({keywords[index] for index in sample})
    apart = gaps(terms[sample], terms[sample])
    prototypes = sample[_best_medoids(apart, paper_k, min_size, max_spread, seed)]
    to_prototypes = gaps(terms[prototypes], terms)
    if not len(prototypes) or not is_significant(
        to_prototypes[:, np.setdiff1d(sample, prototypes)].min(axis=0),
        gaps(terms[prototypes], general_terms()).min(axis=0),
    ):
        return []
    to_prototypes[np.arange(len(prototypes)), prototypes] = -1

    def is_sound(near: Integers) -> bool:
        """False for a shape that wrong images have as often as right ones."""
        top = Counter(keywords[index] for index in near).most_common(1)[0][1]
        has_own_keyword = paper_k > 1 and top >= PARAMETERS.dominant_keyword * len(near)
        return is_trusted[near].mean() >= 0.5 or has_own_keyword

    is_near = to_prototypes <= PARAMETERS.neighbourhood * max_spread
    to_prototypes = to_prototypes[[is_sound(np.flatnonzero(row)) for row in is_near]]
    clusters = []
    for inside, spread in _members(to_prototypes, scores, max_spread):
        if len(inside) >= min_size:
            keyword = Counter(keywords[member] for member in inside).most_common(1)[0][0]
            clusters.append(ShapeCluster(inside, spread, keyword))
    return sorted(clusters, key=lambda cluster: -len(cluster.members))


def members_of(
    prototypes: Floats, terms: Floats, scores: Floats, max_spread: float
) -> list[Integers]:
    """The outlines that join each of some given prototypes, the nearest first."""
    count = len(prototypes)
    to_prototypes = np.hstack([np.where(np.eye(count), -1, np.inf), gaps(prototypes, terms)])
    found = _members(to_prototypes, np.r_[np.ones(count), scores], max_spread)
    return [inside[1:] - count for inside, _ in found]


def _members(
    to_prototypes: Floats, scores: Floats, max_spread: float
) -> Iterator[tuple[Integers, float]]:
    """Each prototype's members and their mean gap. A prototype's gap from itself must be -1."""
    # The less the ranking trusts an image, the closer its shape must be.
    reach = max_spread * np.interp(scores, PARAMETERS.reach_scores, PARAMETERS.reaches)
    for label, row in enumerate(to_prototypes):
        inside = np.flatnonzero((to_prototypes.argmin(axis=0) == label) & (row <= reach))
        inside = inside[np.argsort(row[inside], kind="stable")]
        spreads = np.cumsum(row[inside].clip(0)) / np.maximum(np.arange(len(inside)), 1)
        spreads = spreads[is_tight := spreads <= max_spread]
        yield inside[is_tight], float(spreads.max(initial=0))


def gaps(first: Floats, second: Floats) -> Floats:
    """The Procrustes distance of each pair of shapes, divided by how far they are from ellipses.

    Intricate things such as chairs differ more among themselves than round ones do.
    """
    intricacies = (
        np.linalg.norm(terms[:, 2:], axis=1) + PARAMETERS.least_intricacy
        for terms in (first, second)
    )
    return distances(first, second) / np.sqrt(np.outer(*intricacies))


def _best_medoids(
    apart: Floats, paper_k: int, min_size: int, max_spread: float, seed: int
) -> list[int]:
    """Run k-means for each k, and give the medoids that bring outlines closest for their cost."""
    places, reach = _classical_mds(apart), PARAMETERS.reaches[-1] * max_spread
    closeness = np.maximum(reach - apart, 0)
    np.fill_diagonal(closeness, 0)
    cost = PARAMETERS.cluster_cost + PARAMETERS.cost_for_each_outline * len(apart)
    most = max(1, min(PARAMETERS.max_clusters, len(apart) // min_size))
    best: tuple[float, list[int], int] = -np.inf, [], most
    for k in range(1, most + 1):
        if k > max(best[2] + PARAMETERS.patience, paper_k):
            break
        for restart in range(PARAMETERS.restarts if k > 1 else 1):
            centres = kmeans(places, k, seed=seed * PARAMETERS.restarts + restart).centres
            labels = ((places[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
            chosen = []
            for members in (np.flatnonzero(labels == label) for label in np.unique(labels)):
                medoid = members[closeness[np.ix_(members, members)].sum(axis=1).argmax()]
                others = np.sort(apart[medoid, members])[1:]
                # The closer half must be tight, so that a few odd views do not spoil a cluster.
                core = others[: max(min_size - 1, len(others) // 2)]
                if len(members) >= min_size and core.mean() <= max_spread:
                    chosen.append(int(medoid))
            if chosen:
                gain = closeness[chosen].max(axis=0).sum() + (cost / 2) * (k == paper_k)
                best = max(best, (gain - cost * len(chosen), chosen, k), key=lambda trial: trial[0])
    return best[1]


def _classical_mds(apart: Floats) -> Floats:
    """Coordinates that keep the distances, by multidimensional scaling. k-means needs means."""
    squares = apart**2
    products = (squares.mean(axis=0) + squares.mean(axis=1)[:, None] - squares.mean() - squares) / 2
    values, vectors = np.linalg.eigh(products)
    return np.asarray(
        vectors[:, -PARAMETERS.dimensions :]
        * np.sqrt(np.maximum(values[-PARAMETERS.dimensions :], 0)),
        "f4",
    )


def typical_members(terms: Floats, count: int = PARAMETERS.typical_members) -> list[int]:
    """Greedy k-medoids: a cluster's first member, then those that best stand for the rest."""
    apart, chosen = gaps(terms[:MAX_CLUSTERED], terms[:MAX_CLUSTERED]), [0]
    while (
        len(chosen) < count and (left := apart[chosen].min(axis=0)).max() > PARAMETERS.covered_gap
    ):
        chosen.append(int(np.minimum(apart, left).sum(axis=1).argmin()))
    return chosen
