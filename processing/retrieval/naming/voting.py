"""Matches vote for what they are filed under."""

import math
from collections import defaultdict
from collections.abc import Sequence

_UNRELATED = -3.0  # Log odds that unrelated pictures seldom pass.
_KINSHIP = -7.0  # Log odds from which two pictures are likely to show things of one kind.
_MOST_DOUBT_OF_ONE = 6.0  # A single rival may be the same thing under another name.


def vote(names: Sequence[str], log_odds: Sequence[float]) -> tuple[str, float]:
    """The winner, and the probability that it is right. There must be a match."""
    by_name: dict[str, list[float]] = defaultdict(list)
    for name, odds in zip(names, log_odds, strict=True):
        by_name[name].append(odds)
    # Squared, so that several good matches outvote one misfiled, but many weak ones do not.
    weights = {name: sum(_softplus(odds) ** 2 for odds in found) for name, found in by_name.items()}
    winner, *rivals = sorted(weights, key=lambda name: -weights[name])
    share = weights[winner] ** 2 / (sum(weight**2 for weight in weights.values()) + 1e-300)
    best, second, *_ = [*sorted(by_name[winner], reverse=True), -math.inf]
    others = [*(max(by_name[name]) for name in rivals[:2]), -math.inf, -math.inf]
    # What the picture has in common with other names is a pattern, and tells none of them.
    doubt = max(min(others[0] - _KINSHIP, _MOST_DOUBT_OF_ONE), others[1] - _UNRELATED, 0)
    if rivals and second > others[0]:  # A second photo bears the first out.
        best += min(_softplus(second - _UNRELATED), 3)
    return winner, share / (1 + math.exp(doubt - best))


def _softplus(log_odds: float) -> float:
    return math.log1p(math.exp(log_odds))
