import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans

from processing.clustering.kmeans import kmeans
from processing.clustering.partitions import serial_map


def cloud(count, dimensions, seed=0):
    random = np.random.default_rng(seed)
    return (random.normal(size=(count, dimensions)) / np.arange(1, dimensions + 1)).astype("f4")


@pytest.mark.parametrize(
    ("count", "dimensions", "k"), [(500, 3, 7), (30_000, 48, 64), (20_000, 128, 300)]
)
def test_lloyd_rounds_match_scikit_learn(count, dimensions, k):
    points = cloud(count, dimensions)
    ours = kmeans(
        serial_map(np.array_split(points, 2)), k, start=points[:k], max_rounds=8, tolerance=0
    )
    theirs = KMeans(k, init=points[:k], n_init=1, max_iter=8, tol=0).fit(points)
    assert ours.cost == pytest.approx(theirs.inertia_, rel=1e-3) and ours.counts.sum() == count


def test_seeding_finds_every_small_far_cluster():
    centres = np.arange(20)[:, None] * [100.0, 0]
    points = np.vstack(
        [centre + cloud(2000 if n == 0 else 5, 2, n) for n, centre in enumerate(centres)]
    )
    found = kmeans(serial_map([points[:900], points[:0], points[900:]]), 20).centres
    assert np.allclose(np.sort(found[:, 0]), centres[:, 0], atol=3)


@given(st.integers(1, 6), st.integers(1, 9), st.integers(1, 5), st.sampled_from([0, 1e4]))
def test_repeated_points_and_fewer_points_than_k(distinct, k, repeats, offset):
    points = np.repeat(cloud(distinct, 3) + np.float32(offset), repeats, axis=0)
    result = kmeans(points, k)
    assert len(result.centres) == min(k, distinct) and result.counts.min() >= repeats


def test_seeding_in_8_bits_is_as_good_as_scikit_learns():
    points = cloud(20_000, 64)
    theirs = KMeans(100, n_init=1, max_iter=10, random_state=0).fit(points)
    assert kmeans(points, 100, max_rounds=10).cost < 1.02 * theirs.inertia_


def test_an_empty_cluster_is_refilled():
    points = cloud(200, 2)
    assert len(kmeans(points, 3, start=np.array([[0, 0], [1, 0], [900, 900]])).centres) == 3


@pytest.mark.parametrize("points", [np.zeros((0, 2)), np.full((3, 2), np.nan)])
def test_no_points_or_bad_ones_are_refused(points):
    with pytest.raises(ValueError, match="k-means needs"):
        kmeans(points, 2)
