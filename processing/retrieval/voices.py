"""The earlier names of two matchers, which tests/processing/test_shapes.py imports."""

from processing.retrieval.matchers import match_boundaries as by_boundaries
from processing.retrieval.matchers import match_keypoints as by_words

__all__ = ["by_boundaries", "by_words"]
