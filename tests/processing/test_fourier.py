import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from processing.shapes.fourier import aligned, describe, distances, outline_of
from processing.shapes.morphospace import Morphospace
from processing.shapes.polygons import DegenerateOutline, laid_on, resample

SQUARE = np.array([[0, 0], [10, 0], [10, 10], [0, 10]], float)


def blob(seed):
    random = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 14, endpoint=False)
    return np.stack([np.cos(angles), np.sin(angles)], 1) * random.uniform(0.4, 1, (14, 1))


def turned(points, angle):
    return points @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]


def gap(first, second):
    return distances(describe(first).terms[None], describe(second).terms[None])[0, 0]


seeds = st.integers(0, 10_000)


@given(
    seeds,
    st.floats(0, 6.3),
    st.floats(0.01, 1000),
    st.integers(0, 13),
    st.booleans(),
    st.booleans(),
)
def test_terms_ignore_pose_start_winding_and_mirroring(seed, angle, scale, start, reverse, mirror):
    points = blob(seed)
    moved = np.roll(turned(points * [-1 if mirror else 1, 1], angle) * scale + 500, start, axis=0)
    shape, other = describe(points), describe(moved[::-1] if reverse else moved)
    assert shape.terms.shape == (48,) and np.allclose(shape.terms, other.terms, atol=1e-5)
    assert (
        other.size == pytest.approx(shape.size * scale)
        and other.mirrored == shape.mirrored ^ mirror
    )


@given(seeds, st.floats(0, 6.3), st.booleans())
def test_terms_invert_to_the_outline_where_it_was(seed, angle, mirror):
    points = turned(blob(seed) * [-100 if mirror else 100, 100], angle) + 300
    back, dense = outline_of(describe(points)), resample(points, 2000)
    assert np.linalg.norm(back[:, None] - dense, axis=2).min(axis=1).max() < 6


@given(seeds)
def test_distance_is_stable_on_nearly_symmetric_shapes(seed):
    assert gap(SQUARE, SQUARE + np.random.default_rng(seed).normal(0, 0.03, (4, 2))) < 0.03


def test_corners_repeats_and_dense_traces_agree():
    assert gap(SQUARE, np.repeat(resample(SQUARE, 400), 3, axis=0)) < 0.002
    assert gap(SQUARE, SQUARE * [3, 1]) > 0.2


@pytest.mark.parametrize(
    "points", [[], [[1, 1]] * 5, [[0, 0], [1, 1], [2, 2]], [[0, 0], [1, 0], [np.nan, 1]]]
)
def test_degenerate_outlines_are_refused(points):
    with pytest.raises(DegenerateOutline):
        describe(np.array(points))


@given(seeds, st.floats(0, 6.3), st.integers(0, 199), st.booleans(), st.booleans())
def test_an_outline_is_laid_back_on_itself(seed, angle, start, reverse, mirror):
    reference = resample(blob(seed), 200)
    moved = np.roll(turned(reference * [-3 if mirror else 3, 3], angle) + 9, start, axis=0)
    assert abs(laid_on(moved[::-1] if reverse else moved, reference) - reference).max() < 0.06


@given(seeds, st.floats(0, 6.3))
def test_nearly_symmetric_shapes_align_whatever_their_canonical_pose(seed, angle):
    noisy = turned(SQUARE + np.random.default_rng(seed).normal(0, 0.03, (4, 2)), angle)
    reference = describe(SQUARE).terms
    assert np.linalg.norm(aligned(describe(noisy).terms[None], reference) - reference) < 0.03


def test_the_first_component_is_the_way_in_which_the_shapes_differ():
    stretches = np.linspace(1, 1.5, 12)
    shapes = [describe(turned(blob(3) * [stretch, 1], 9 * stretch)) for stretch in stretches]
    terms = np.array([shape.terms for shape in shapes])
    space = Morphospace.of(terms, shapes[6])
    assert space.shares[0] > 0.95
    assert abs(np.corrcoef(space.scores(terms)[:, 0], stretches)[0, 1]) > 0.99
