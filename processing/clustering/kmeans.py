"""k-means|| seeding (Bahmani et al. 2012) and Lloyd rounds, over a map across partitions."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from processing.arrays import Floats, Integers
from processing.clustering.partitions import Partition, PartitionMap, Totals, serial_map

_SEEDING_ROUNDS = 4
_MAX_SEEDING_ROUNDS = 30


@dataclass(frozen=True)
class Clustering:
    centres: Floats  # Fewer than k if there are fewer distinct points.
    counts: Integers
    cost: float  # The sum of squared distances to these centres.
    rounds: int


def kmeans(
    points: Floats | PartitionMap,
    k: int,
    *,
    seed: int = 0,
    start: Floats | None = None,
    max_rounds: int = 100,
    tolerance: float = 1e-4,
) -> Clustering:
    """Cluster n x d points, or partitions of them, into at most `k` clusters.

    It stops when a round lowers the cost by less than the share `tolerance`. The result depends on
    the partitions and the seed, and not on where the partitions are.
    """
    if k < 1:
        raise ValueError("k must be at least 1")
    over = points if callable(points) else serial_map([points])
    centres = (_seed(over, k, seed) if start is None else start).astype(np.float32)
    previous_cost = np.inf
    for rounds in range(max_rounds + 1):
        sums, counts, cost = reduce(Totals.plus, over(Partition.totals, centres))
        is_used = counts > 0
        if rounds == max_rounds or previous_cost - cost <= tolerance * cost:
            break
        previous_cost = cost
        moved = sums / np.maximum(counts, 1)[:, None]
        if not is_used.all():
            spares = _farthest_points(over, centres, int((~is_used).sum()))
            moved[~is_used] = np.vstack([spares, centres[~is_used][len(spares) :]])
        centres = moved.astype(np.float32)
    return Clustering(centres[is_used], counts[is_used], float(cost), rounds)


def _seed(over: PartitionMap, k: int, seed: int) -> Floats:
    sizes = np.array(over(Partition.size))
    if not sizes.any():
        raise ValueError("k-means needs at least one point")
    random = np.random.default_rng(seed)
    candidates = over(Partition.first_candidate, seed)[
        random.choice(len(sizes), p=sizes / sizes.sum())
    ]
    for seeding_round in range(1, _MAX_SEEDING_ROUNDS):
        cost = sum(over(Partition.candidate_cost, candidates))
        if cost == 0 or (seeding_round > _SEEDING_ROUNDS and len(candidates) >= k):
            break
        drawn = over(Partition.draw_candidates, candidates, max(k, 16) / cost, seed, seeding_round)
        candidates = np.vstack([candidates, np.unique(np.vstack(drawn), axis=0)])
    weights = np.sum(over(Partition.candidate_weights, candidates), axis=0)
    return _greedy_plus_plus(candidates[weights > 0], weights[weights > 0], k, random)


def _greedy_plus_plus(
    points: Floats, weights: Integers, k: int, random: np.random.Generator
) -> Floats:
    """Weighted k-means++, which keeps the best of a few draws at each step."""
    if len(points) <= k:
        return points
    centred = points - points.mean(axis=0, dtype=float)
    norms = np.einsum("ij,ij->i", centred, centred)
    distances = np.full(len(points), np.inf)
    probabilities = weights.astype(float)
    chosen: list[int] = []
    while len(chosen) < k and probabilities.sum() > 0:
        draws = random.choice(
            len(points), 2 + int(np.log(k)), p=probabilities / probabilities.sum()
        )
        to_draws = np.maximum(norms[draws, None] + norms - 2 * centred[draws] @ centred.T, 0)
        options = np.minimum(distances, to_draws)
        best = int(np.argmin(options @ weights))
        chosen.append(draws[best])
        distances = options[best]
        distances[draws[best]] = 0
        probabilities = weights * distances
    return points[chosen]


def _farthest_points(over: PartitionMap, centres: Floats, count: int) -> Floats:
    found = over(Partition.farthest, centres, count)
    points, distances = (
        np.vstack([part[0] for part in found]),
        np.concatenate([part[1] for part in found]),
    )
    worst = np.argsort(-distances, kind="stable")[:count]
    return points[worst[distances[worst] > 0]]
