import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyefd import elliptic_fourier_descriptors

from processing.shapes.fourier import outline_of, raw_terms
from processing.shapes.polygons import resample
from processing.specimens.elliptic import elliptic_coefficients, normalised
from processing.specimens.groups import compare_groups
from processing.specimens.measures import measures_of
from processing.specimens.superimposition import Consensus
from tests.support.sheets import ellipse, leaf, rectangle
from tests.support.silhouettes import outline


@given(st.integers(0, 999), st.floats(0, 6.3))
def test_elliptic_coefficients_are_those_of_pyefd(family, angle):
    points = outline(family, angle=angle) * [90, 50] + 200
    ours = elliptic_coefficients(raw_terms(points)[0])
    assert np.allclose(ours, elliptic_fourier_descriptors(points, 24), atol=1e-9)
    theirs = elliptic_fourier_descriptors(points, 24, normalize=True)
    # pyefd negates them all when the major axis points below the x axis.
    assert np.allclose(normalised(ours), theirs * np.sign(theirs[0, 0]), atol=1e-9)


@given(st.floats(0, 6.3))
def test_measures_are_those_of_geometry(turn):
    oval = measures_of(ellipse((5, 5), 80, 20, turn))
    assert oval[2:4] == pytest.approx((80, 20)) and oval.solidity == pytest.approx(1)
    assert measures_of(rectangle((0, 0), 9, 9, turn)).circularity == pytest.approx(np.pi / 4)
    assert measures_of(np.array([[0, 0], [2, 1], [4, 0], [2, 2.0]])).solidity == pytest.approx(0.5)


@given(st.floats(0, 6.3), st.integers(0, 299), st.booleans(), st.booleans())
def test_a_posed_outline_matches_the_mean_and_inverts(turn, start, reverse, mirror):
    upright = leaf((0, 0), 100, skew=0.3)
    consensus = Consensus.of([upright])
    moved = leaf((70, 40), 100, turn, skew=-0.3 if mirror else 0.3)
    moved = np.roll(moved, start, axis=0)[:: -1 if reverse else 1]
    posed = consensus.posed(moved)
    assert posed.shape.mirrored == mirror
    assert np.linalg.norm(posed.shape.terms - consensus.terms) < 1e-3
    dense = resample(moved, 1000)
    assert np.linalg.norm(outline_of(posed.shape)[:, None] - dense, axis=2).min(axis=1).max() < 1
    radii = [
        np.linalg.norm(points - points.mean(axis=0), axis=1)
        for points in (posed.points(moved, 60), consensus.posed(upright).points(upright, 60))
    ]
    assert np.allclose(*radii, atol=0.05)


def test_the_mean_has_the_commoner_hand_and_noise_mirrors_nothing():
    hands = [leaf((0, 0), 100, n, skew=0.3 if n > 1 else -0.3) for n in range(7)]
    consensus = Consensus.of(hands)
    assert [consensus.posed(hand).shape.mirrored for hand in hands] == [True] * 2 + [False] * 5
    random = np.random.default_rng(0)
    ovals = [ellipse((0, 0), 90, 50, n) + random.normal(0, 0.1, (120, 2)) for n in range(30)]
    assert not any(Consensus.of(ovals).posed(oval).shape.mirrored for oval in ovals[::3])


def test_groups_that_differ_are_told_apart_and_others_are_not():
    random, groups = np.random.default_rng(0), np.repeat([0, 1, 2], [20, 12, 8])
    noise = random.normal(size=(40, 96))
    different = compare_groups(noise + 2 * random.normal(size=(3, 96))[groups], groups, 0)
    assert different.p_value == 0.001 and different.baseline == 0.5
    assert different.confusion.tolist() == np.diag([20, 12, 8]).tolist()
    same = compare_groups(noise, groups, 0)
    assert same.p_value > 0.05 and same.accuracy < 0.55


def test_the_f_ratio_of_one_measure_is_that_of_an_analysis_of_variance():
    from scipy.stats import f_oneway

    values, groups = np.random.default_rng(1).normal(size=30), np.arange(30) % 3
    found, expected = compare_groups(values[:, None], groups, 0), f_oneway(*values.reshape(10, 3).T)
    assert found.f_ratio == pytest.approx(expected.statistic)
    assert found.p_value == pytest.approx(expected.pvalue, abs=0.05)
