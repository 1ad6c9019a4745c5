"""Two matchers in the form in which tests/processing/test_shapes.py calls them."""

from types import SimpleNamespace

from processing.retrieval.features import Features, LocalFeatures
from processing.retrieval.matchers import BoundaryMatcher, match_keypoints


def by_words(query: LocalFeatures, other: LocalFeatures) -> SimpleNamespace:
    return SimpleNamespace(log_odds=match_keypoints(query, other).strength)


def by_boundaries(query: Features, other: Features) -> SimpleNamespace:
    return SimpleNamespace(log_odds=BoundaryMatcher(query).match(other).strength)
