import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from processing.clustering import quantised
from processing.clustering.quantised import QuantisedPoints
from processing.clustering.running_sums import RunningSums

CLOUDS = {
    "even": lambda random, shape: random.normal(size=shape),
    "far from the origin": lambda random, shape: random.normal(size=shape) + 1e4,
    "heavy tails": lambda random, shape: random.standard_cauchy(shape),
    "one wide axis": lambda random, shape: random.normal(size=shape) / 9.0 ** np.arange(shape[1]),
    "ties": lambda random, shape: random.integers(0, 3, shape),
    "tiny": lambda random, shape: random.normal(size=shape) * 1e-9,
    "one point": lambda random, shape: np.ones(shape),
}
clouds = st.builds(
    lambda kind, seed, width: CLOUDS[kind](np.random.default_rng(seed), (900, width)).astype("f4"),
    st.sampled_from(list(CLOUDS)),
    st.integers(0, 1000),
    st.sampled_from([1, 2, 7, 48, 130]),
)


def assert_nearest(points, centres):
    on_grid, least = QuantisedPoints(points), cdist(points, centres, "sqeuclidean").min(axis=1)
    found = on_grid.squared_distances(centres, on_grid.nearest(centres))
    assert np.allclose(found, least, rtol=1e-5, atol=np.finfo("f4").tiny)


@given(clouds, st.sampled_from([1, 2, 63, 64, 65, 200]), st.sampled_from([1, 1, 50]))
def test_each_point_gets_its_nearest_centre(points, count, spread):
    middle = points.mean(axis=0)
    assert_nearest(points, (points[:count] - middle) * np.float32(spread) + middle)


def test_unsigned_weights_are_as_exact(monkeypatch):
    monkeypatch.setattr(quantised, "integer_weight_type", lambda: "uint8")
    points = np.random.default_rng(0).normal(size=(3000, 48)).astype("f4")
    assert_nearest(points, points[:100])


def test_of_equal_centres_the_first_is_taken():
    points = np.random.default_rng(0).normal(size=(500, 8)).astype("f4")
    assert QuantisedPoints(points).nearest(np.tile(points[:40], (3, 1))).max() < 40


@given(clouds, st.integers(0, 1000))
def test_running_sums_do_not_depend_on_earlier_rounds(points, seed):
    random, centres = np.random.default_rng(seed), points[:5]
    running = RunningSums(points, 5)
    for _ in range(3):
        labels = random.integers(0, 5, len(points), np.int32)
        sums, counts, cost = running.totals(labels, centres)
    fresh = RunningSums(points, 5).totals(labels, centres)
    assert (sums == fresh[0]).all() and (counts == fresh[1]).all() and cost == fresh[2]
    exact = points.astype(float)
    expected = [exact[labels == label].sum(axis=0) for label in range(5)]
    assert np.allclose(sums, expected, rtol=0, atol=1e-4 * np.abs(exact).max())
    assert cost == pytest.approx(((exact - centres[labels]) ** 2).sum(), rel=1e-4, abs=0)
