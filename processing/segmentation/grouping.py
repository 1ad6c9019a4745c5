"""Group foreground cells into instances by spatial embeddings, after Neven et al. (2019).

For each cell, the network predicts its object's centre, a bandwidth and an appearance vector.
"""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Flags, Floats
from processing.numeric import logistic


@dataclass(frozen=True)
class GroupingParameters:
    """Chosen on the tuning part of DUTS and the training halves of `scenes` and `searches`."""

    max_seeds: int = 160
    max_groups: int = 16
    min_cells: int = 4
    min_new_share: float = 0.5  # Of a seed's mask, that no earlier group may have taken.
    merge_affinity: float = 0.3  # Two groups whose cells have this mean affinity are one.


PARAMETERS = GroupingParameters()


def cell_places(side: int) -> Floats:
    """The (x, y) of each cell's centre, from -0.5 to 0.5, as side x side x 2."""
    steps = (np.arange(side, dtype=np.float32) + 0.5) / side - 0.5
    return np.stack(np.meshgrid(steps, steps), axis=2)


def affinities(embedding: Floats, seeds: Floats) -> Floats:
    """The log odds that each seed and each cell show one object, as seeds x cells.

    `embedding` is side x side x channels, and `seeds` are flat indices of cells.
    """
    places = cell_places(len(embedding)).reshape(-1, 2)
    cells = embedding.reshape(len(places), -1)

    def squared_distances(points: Floats) -> Floats:
        squares = (points**2).sum(axis=1)
        return squares[seeds, None] + squares - 2 * points[seeds] @ points.T

    scale = 60 * np.exp(cells[seeds, 2:3].clip(-3, 3))
    centres = places + 0.3 * cells[:, :2]
    return 4 - scale * squared_distances(centres) - squared_distances(cells[:, 3:])


def group_cells(embedding: Floats, is_object: Flags) -> Floats:
    """The probability that each cell belongs to each instance, as instances x side x side.

    Each seed proposes a mask. The one that most other seeds agree with is taken first. A cell's
    probabilities need not sum to 1: they are all low where the network cannot place it.
    """
    cells = np.flatnonzero(is_object)
    if not len(cells):
        return np.zeros((0, *is_object.shape), np.float32)
    seeds = np.random.default_rng(0).permutation(cells)[: PARAMETERS.max_seeds]
    proposals = logistic(affinities(embedding, seeds))
    inside, among_seeds = proposals[:, cells], proposals[:, seeds]
    areas, shared = inside.sum(axis=1), inside @ inside.T
    overlaps = shared / (areas[:, None] + areas - shared + 1e-6)
    consensus = (among_seeds * overlaps).sum(axis=1) / (among_seeds.sum(axis=1) + 1e-6)
    centres: list[int] = []
    taken = np.zeros(len(cells), np.float32)
    for seed in np.argsort(-consensus * areas**0.15, kind="stable"):
        new = inside[seed] @ (1 - taken)
        if not centres or new > max(PARAMETERS.min_new_share * areas[seed], PARAMETERS.min_cells):
            centres.append(seed)
            taken = np.maximum(taken, inside[seed])
    centres = centres[: PARAMETERS.max_groups]
    owners = among_seeds[centres].argmax(axis=0)
    is_placed = among_seeds[centres].max(axis=0) > 0.3
    is_placed[centres], owners[centres] = True, np.arange(len(centres))
    groups = _merged([is_placed & (owners == group) for group in range(len(centres))], among_seeds)
    return np.array([proposals[group].mean(axis=0) for group in groups]).reshape(
        -1, *is_object.shape
    )


def _merged(groups: list[Flags], among_seeds: Floats) -> list[Flags]:
    """Average-linkage merging of groups of seeds."""
    while len(groups) > 1:
        weights = np.array([group / group.sum() for group in groups])
        linkage = weights @ among_seeds @ weights.T
        linkage = np.triu(linkage + linkage.T, 1) / 2
        first, second = np.unravel_index(linkage.argmax(), linkage.shape)
        if linkage[first, second] < PARAMETERS.merge_affinity:
            break
        groups[first] = groups[first] | groups.pop(second)
    return groups
