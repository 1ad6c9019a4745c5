import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from processing.shapes.fourier import DegenerateOutline, describe, distances, outline_of, resample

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
