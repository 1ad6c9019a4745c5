"""Cluster one name's outlines, keep the sound clusters, and take a prototype from each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from processing.arrays import Flags, Floats, Integers
from processing.clustering.kmeans import kmeans
from processing.clustering.nearest import nearest
from processing.shapes.fourier import distances

_MAX_CLUSTERED = 500  # Pairwise alignment is quadratic. Further outlines join the nearest cluster.
_DIMENSIONS = 12
_RESTARTS = 5
_SAME_SHAPE = 0.4
_REACH = 1.25  # Of the largest spread, for a single member.
_OUTLINES_FOR_EACH_CLUSTER = 10


@dataclass(frozen=True)
class ShapeCluster:
    members: Integers  # Nearest to the prototype first, so the first is the prototype.
    spread: float  # The members' mean distance from the prototype, over its intricacy.
    keyword: str | None  # The query that found most of the members.


def find_prototypes(
    terms: Floats,
    is_trusted: Flags,
    keywords: Sequence[str | None],
    *,
    min_size: int,
    max_spread: float,
    seed: int,
) -> list[ShapeCluster]:
    """Largest first. `terms` has a row for each outline, from the best ranked image down.

    `is_trusted` marks the images that the ranking takes to show the name.
    """
    trusted = np.flatnonzero(is_trusted)
    sample = trusted[:_MAX_CLUSTERED]
    if len(sample) < min_size:
        return []
    apart = distances(terms[sample], terms[sample])
    places = _embedded(apart)
    # One cluster for each keyword, as in the paper, within what the number of outlines can fill.
    k = max(len(set(keywords)), round(len(sample) / _OUTLINES_FOR_EACH_CLUSTER))
    k = max(1, min(k, 10, len(sample) // (2 * min_size - 1)))
    runs = (kmeans(places, k, seed=seed * _RESTARTS + run) for run in range(_RESTARTS))
    best = min(runs, key=lambda run: run.cost)
    nearest_to_centres = nearest(best.centres[np.argsort(-best.counts, kind="stable")], places)[0]
    # k-means splits even one tight family into k parts, so look-alike prototypes are merged.
    chosen: list[int] = []
    for candidate in nearest_to_centres:
        if all(apart[candidate, chosen] > _SAME_SHAPE * _intricacy(terms[sample[chosen]])):
            chosen.append(candidate)
    prototypes = sample[chosen]

    to_prototypes = distances(terms[prototypes], terms[trusted])
    labels = to_prototypes.argmin(axis=0)
    gaps = to_prototypes.min(axis=0) / _intricacy(terms[prototypes])[labels]
    clusters = []
    for label, prototype in enumerate(prototypes):
        gaps[trusted == prototype] = -1
        inside = np.flatnonzero((labels == label) & (gaps <= _REACH * max_spread))
        inside = inside[np.argsort(gaps[inside], kind="stable")]
        if len(inside) >= min_size and (spread := float(gaps[inside[1:]].mean())) <= max_spread:
            keyword = Counter(keywords[member] for member in trusted[inside]).most_common(1)[0][0]
            clusters.append(ShapeCluster(trusted[inside], spread, keyword))
    return sorted(clusters, key=lambda cluster: -len(cluster.members))


def _intricacy(terms: Floats) -> Floats:
    """How far shapes are from ellipses. Two chairs differ more than any two blobs do."""
    return np.linalg.norm(terms[:, 2:], axis=1) + 0.1


def _embedded(apart: Floats) -> Floats:
    """Coordinates that keep the distances, by classical scaling, since k-means needs means."""
    squares = apart**2
    products = (squares.mean(axis=0) + squares.mean(axis=1)[:, None] - squares.mean() - squares) / 2
    values, vectors = np.linalg.eigh(products)
    return np.asarray(
        vectors[:, -_DIMENSIONS:] * np.sqrt(np.maximum(values[-_DIMENSIONS:], 0)), "f4"
    )
