"""Label errors and outliers, among generated embeddings."""

import numpy as np
import pytest

from processing.auditing.label_errors import judge_labels


def clusters(sizes, noise=0.9, seed=0):
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    centres = random.normal(size=(len(sizes), 64)) + random.normal(size=64)
    return (centres[labels] + random.normal(0, noise, (len(labels), 64))).astype("f4"), labels


@pytest.mark.parametrize("sizes", [[30, 30], [200, 12, 40], [20] * 15])
def test_swapped_labels_are_found_with_their_true_names(sizes):
    embeddings, truth = clusters(sizes)
    labels = truth.copy()
    labels[::25] = (labels[::25] + 1) % len(sizes)
    verdicts = judge_labels(embeddings, labels, None)
    assert verdicts.is_wrong.tolist() == (labels != truth).tolist()
    assert verdicts.best.tolist() == truth.tolist()
    assert (verdicts.margins[verdicts.is_wrong] > 0).all()


@pytest.mark.parametrize("noise", [0.9, 3, 100])
def test_right_labels_stand_even_where_names_overlap(noise):
    verdicts = judge_labels(*clusters([60] * 5, noise), None)
    assert verdicts.is_wrong.sum() <= 1
    assert verdicts.is_outlier.sum() <= 1


@pytest.mark.parametrize("sizes", [[40], [40, 40, 40]])
def test_a_picture_of_no_name_is_an_outlier(sizes):
    embeddings, labels = clusters(sizes, 0.6)
    embeddings[7] = clusters([1], seed=1)[0]
    verdicts = judge_labels(embeddings, labels, None)
    assert np.flatnonzero(verdicts.is_outlier).tolist() == [7]
    assert not verdicts.is_wrong.any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sizes", [[1], [2], [1, 1], [1] * 9, [2, 3], [30, 1]])
@pytest.mark.parametrize("noise", [0, 1])
def test_tiny_names_are_not_accused(sizes, noise):
    verdicts = judge_labels(*clusters(sizes, noise), None)
    assert not (verdicts.is_wrong | verdicts.is_outlier).any()
