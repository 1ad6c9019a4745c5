"""Choose which candidate pairs to verify, and join the confirmed ones into groups.

Verifying every pair of n copies would take quadratic time. So, as in Borůvka's algorithm, each
round verifies only a few pairs that lead out of each group, and then merges the groups.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from processing.arrays import Flags, Integers
from processing.dedup.lsh import sum_votes
from processing.numeric import ranks_among_equals

Pair = tuple[int, int]  # Two images' numbers, the smaller first.
Member = TypeVar("Member", bound=str | tuple[Any, ...])


@dataclass(frozen=True)
class GroupingParameters:
    """Chosen on the tuning half of `benchmarks.copies`, for recall with few pairs to verify."""

    min_votes: int = 8  # Between two groups,
    # and more for each doubling of the images, since chance matches grow with their number.
    votes_for_doubling: int = 4
    few_images: int = 8000
    partners: int = 3  # The other groups that a group is compared with, for each of its members.
    attempts: int = 3  # The pairs that must fail before two groups are taken to differ.
    # The pairs that an image offers: those with most votes, and some others at random. In a crowd
    # of copies, the random ones are what leads from the crops to the whole pictures.
    best_offers: int = 8
    random_offers: int = 4


GROUPING = GroupingParameters()


def votes_needed(images: int) -> int:
    """The votes from which a pair is worth verifying, among so many images."""
    doublings = (images // GROUPING.few_images).bit_length()
    return GROUPING.min_votes + GROUPING.votes_for_doubling * doublings


def offered_pairs(pairs: Integers, votes: Integers, min_votes: int) -> tuple[Integers, Integers]:
    """Bound the candidates, which among alike pictures grow with the square of their number.

    Each of the (n, 2) pairs is an image and a partner. Give all of an image's together.
    An image with no likely partner offers none. Gives the pairs, the smaller number first, with
    their total votes.
    """
    pairs, votes = sum_votes(pairs, votes)
    is_due = np.isin(pairs[:, 0], pairs[votes >= min_votes, 0])
    pairs, votes = pairs[is_due], votes[is_due]
    ranks = ranks_among_equals(pairs[:, 0])
    is_offered = np.zeros(len(pairs), bool)
    is_offered[np.lexsort((-votes, pairs[:, 0]))[ranks < GROUPING.best_offers]] = True
    shuffled = np.lexsort((pairs[:, 0] ^ pairs[:, 1], is_offered, pairs[:, 0]))  # Of digests.
    is_offered[shuffled[ranks < GROUPING.random_offers]] = True
    return np.sort(pairs[is_offered], axis=1), votes[is_offered]


def verify_candidates(
    pairs: Integers,
    votes: Integers,
    verify: Callable[[list[Pair]], Sequence[bool]],
    known: Mapping[Pair, bool],
    min_votes: int = GROUPING.min_votes,
) -> dict[Pair, bool]:
    """Verify enough of the (n, 2) candidate pairs to connect each group, and give all verdicts.

    `verify` is called once in each round. `known` verdicts stand, but a failure is forgotten
    once one of its images is no longer among the candidates.
    """
    earlier = np.array(list(known), pairs.dtype).reshape(-1, 2)
    images = np.union1d(pairs, earlier[np.array(list(known.values()), bool)])
    earlier = earlier[np.isin(earlier, images).all(axis=1)]
    pairs, votes = sum_votes(
        np.vstack([pairs, earlier]), np.append(votes, np.zeros(len(earlier), int))
    )
    ends = np.searchsorted(images, pairs)
    places = np.searchsorted(
        ends @ [len(images), 1], images.searchsorted(earlier) @ [len(images), 1]
    )
    is_verified, is_copy = np.zeros((2, len(pairs)), bool)
    is_verified[places], is_copy[places] = True, [known[a, b] for a, b in earlier.tolist()]
    while len(
        due := _next_round(
            ends, votes, is_verified, _components(ends[is_copy], len(images)), min_votes
        )
    ):
        is_verified[due], is_copy[due] = True, verify([(a, b) for a, b in pairs[due].tolist()])
    verified = ((a, b) for a, b in pairs[is_verified].tolist())
    return dict(zip(verified, is_copy[is_verified].tolist(), strict=True))


def _next_round(
    ends: Integers, votes: Integers, is_verified: Flags, groups: Integers, min_votes: int
) -> Integers:
    """The indices of the pairs to verify next: the best untried one between likely groups."""
    outward = np.flatnonzero(groups[ends[:, 0]] != groups[ends[:, 1]])
    links = np.sort(groups[ends[outward]], axis=1)
    likely = _best_links(links, votes[outward], np.bincount(groups), min_votes)
    keys = links @ [len(groups), 1]
    is_likely = np.isin(keys, likely @ [len(groups), 1])
    outward, keys = outward[is_likely], keys[is_likely]
    # Within a link, failed pairs come first, so an untried pair's rank counts the failures.
    order = np.lexsort((-votes[outward], ~is_verified[outward], keys))
    outward, keys = outward[order], keys[order]
    is_open = ~is_verified[outward] & (ranks_among_equals(keys) < GROUPING.attempts)
    return outward[is_open][ranks_among_equals(keys[is_open]) == 0]


def _best_links(pairs: Integers, votes: Integers, sizes: Integers, min_votes: int) -> Integers:
    """Of (n, 2) pairs of groups, each group's few with most votes."""
    pairs, votes = sum_votes(pairs, votes)
    pairs, votes = pairs[votes >= min_votes], votes[votes >= min_votes]
    order = np.lexsort((-np.repeat(votes, 2), pairs.ravel()))
    groups = pairs.ravel()[order]
    quotas = GROUPING.partners * sizes[groups]
    return pairs[np.unique(order[ranks_among_equals(groups) < quotas] // 2)]


def groups_of(pairs: Sequence[tuple[Member, Member]]) -> dict[Member, Member]:
    """For each member of a pair, the least of all the members that it is connected to."""
    members = sorted({member for pair in pairs for member in pair})
    numbers = {member: number for number, member in enumerate(members)}
    edges = np.array([(numbers[first], numbers[second]) for first, second in pairs], int)
    labels = _components(edges.reshape(-1, 2), len(members))
    _, least = np.unique(labels, return_index=True)
    return {member: members[least[label]] for member, label in zip(members, labels, strict=True)}


def _components(edges: Integers, count: int) -> Integers:
    """The label of the connected component of each of `count` nodes, given (n, 2) edges."""
    # Imported here, since it is slow to load and no worker needs it.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(edges), bool), tuple(edges.T)), shape=(count, count))
    labels: Integers = connected_components(graph, directed=False)[1].astype(np.int64)
    return labels
