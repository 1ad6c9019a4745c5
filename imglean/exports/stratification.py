"""Stratified group splits: each name gets its share of every split, and no group is parted."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from imglean.exports.options import Shares

SPLITS = ("train", "validation", "test")
GroupsByName = Mapping[str | None, Collection[str]]


def hashed_split(group: str, shares: Shares) -> str:
    """The split that follows from a group's digest alone, which is how format 1 assigned it."""
    return SPLITS[int(np.searchsorted(np.cumsum(shares[:2]), _position(group), "right"))]


def stratify(groups: GroupsByName, shares: Shares, fixed: Mapping[str, str]) -> dict[str, str]:
    """The split of each group. Those in `fixed` keep theirs, and the others fill the gaps.

    A group may belong to several names. The result does not depend on the order of the groups.
    """
    splits = {group: fixed[group] for own in groups.values() for group in own if group in fixed}
    # Small names choose first, since they have the fewest ways to reach every split.
    for name in sorted(groups, key=lambda name: (len(groups[name]), name or "")):
        new = sorted((group for group in groups[name] if group not in splits), key=_position)
        counts = Counter(splits[group] for group in groups[name] if group in splits)
        quotas = _quotas(name, shares, counts, len(new))
        splits |= zip(new, (split for split in SPLITS for _ in range(quotas[split])), strict=True)
    _fill_gaps(groups, shares, fixed, splits)
    return splits


def wanted_splits(shares: Shares) -> list[str]:
    return [split for split, share in zip(SPLITS, shares, strict=True) if share]


def _quotas(name: str | None, shares: Shares, counts: Counter[str], new: int) -> Counter[str]:
    """How many of a name's `new` groups go to each split, given the `counts` that it has."""
    # Each name rounds at its own offset, so that the shares also hold across many small names.
    offset = _position(hashlib.sha256((name or "").encode()).hexdigest())
    bounds = np.floor(np.cumsum([0, *shares]) * (counts.total() + new) + offset)
    targets = dict(zip(SPLITS, np.diff(bounds).tolist(), strict=True))
    quotas: Counter[str] = Counter()
    wanted = wanted_splits(shares)
    for _ in range(new):
        sizes = {split: counts[split] + quotas[split] for split in wanted}
        empty = [split for split in wanted if not sizes[split]]
        quotas[empty[0] if empty else max(wanted, key=lambda key: targets[key] - sizes[key])] += 1
    return quotas


def _fill_gaps(
    groups: GroupsByName, shares: Shares, fixed: Mapping[str, str], splits: dict[str, str]
) -> None:
    """Where other names chose for a name's shared groups, move one that they can all spare."""
    counts = {name: Counter(splits[group] for group in own) for name, own in groups.items()}
    owners = defaultdict(list)
    for name, own in groups.items():
        for group in own:
            owners[group].append(name)
    for name, own in groups.items():
        for gap in (split for split in wanted_splits(shares) if not counts[name][split]):
            spare = [
                group
                for group in own
                if group not in fixed
                and all(counts[owner][splits[group]] > 1 for owner in owners[group])
            ]
            if group := min(spare, default=""):
                for owner in owners[group]:
                    counts[owner].update({splits[group]: -1, gap: 1})
                splits[group] = gap


def _position(digest: str) -> float:
    """A hex digest as a number from 0 to 1."""
    return int(digest[-8:], 16) / 2**32
