"""Whether a picture shows something at all, for filters that are given in words."""

from collections.abc import Sequence

import numpy as np

from processing.arrays import Floats
from processing.ranking.concepts import Concept
from processing.ranking.relevance import (
    INCIDENTAL,
    PROMINENT,
    case_log_likelihoods,
    margin_features,
)
from processing.ranking.rivals import Terms, chunked_fits, margins_of

_SHARES = (0.15, 0.01, 0.1, 0.74)  # Of the four cases, where nothing is known of the pictures.


def presence(concept: Concept, pictures: Floats, terms: Terms) -> Floats:
    """The probability that each picture shows the concept, each judged by itself."""
    features = margin_features(margins_of(concept, pictures, terms, None))
    joint = np.exp(case_log_likelihoods(features)) * _SHARES
    return joint[:, [PROMINENT, INCIDENTAL]].sum(axis=1) / joint.sum(axis=1)


def lead_over_vocabulary(phrases: Sequence[str], pictures: Floats, terms: Terms) -> Floats:
    """By how many standard deviations the best phrase fits each picture better than any word."""
    chunks = chunked_fits(pictures, terms)
    return np.concatenate([fits.best_phrase(phrases) - fits.terms.max(axis=1) for fits in chunks])
