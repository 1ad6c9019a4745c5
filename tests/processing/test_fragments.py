import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from processing.shapes.contour_fragments import model as models
from processing.shapes.contour_fragments.contexts import MIRRORED, fragments_of
from processing.shapes.contour_fragments.curvature import curvature_descriptor
from processing.shapes.contour_fragments.ensemble import ShapeEnsemble
from processing.shapes.contour_fragments.evolution import salient_vertices
from processing.shapes.contour_fragments.model import Embedding, ShapeModel
from processing.shapes.contour_fragments.retrieval import diffused
from processing.shapes.polygons import resample
from tests.support.silhouettes import outline

LABELS = np.repeat(np.arange(4), 5)


@pytest.fixture(scope="module")
def coded():
    return Embedding.learn([outline(family, n, angle=0) for n, family in enumerate(LABELS)], 200, 0)


def test_evolution_ends_with_the_corners():
    square = resample(np.array([[0, 0], [9, 0], [9, 9], [0, 9]]), 200)
    noisy = square + np.random.default_rng(0).normal(0, 0.01, square.shape)
    assert salient_vertices(noisy, 4).tolist() == [0, 50, 100, 150]


def nearest_gap(first, second):
    return np.median(np.sqrt(np.maximum(2 - 2 * (first @ second.T).max(axis=1), 0)))


@given(st.integers(0, 999), st.floats(0, 6.3), st.integers(0, 13), st.booleans())
def test_fragments_ignore_pose_start_and_winding(family, angle, start, reverse):
    moved = np.roll(outline(family, angle=angle) * 70 + 5, start, axis=0)[:: -1 if reverse else 1]
    assert (
        nearest_gap(fragments_of(outline(family, angle=0)).contexts, fragments_of(moved).contexts)
        < 0.1
    )


@given(st.integers(0, 999))
def test_a_mirrored_fragment_is_a_permutation(family):
    plain, mirrored = (fragments_of(outline(family) * [side, 1]).contexts for side in (1, -1))
    assert nearest_gap(plain[:, MIRRORED], mirrored) < 0.5 * nearest_gap(plain, mirrored)


def test_codes_are_the_constrained_least_squares_mix_of_the_nearest_words(coded):
    book, fragments = coded[0].codebook, fragments_of(outline(9))
    points, codes = book.projected(fragments), book.code(fragments)
    squares = ((points[:, None] - book.words) ** 2).sum(axis=2)
    assert np.allclose(
        np.take_along_axis(squares, codes.words, 1), np.sort(squares)[:, :5], atol=1e-3
    )
    offsets = book.words[codes.words] - points[:, None]
    local = offsets @ offsets.transpose(0, 2, 1)
    local += 0.01 * np.trace(local, axis1=1, axis2=2)[:, None, None] * np.eye(5)
    weights = np.linalg.inv(local).sum(axis=2)
    assert np.allclose(codes.weights, weights / weights.sum(axis=1, keepdims=True), atol=1e-3)


@pytest.mark.parametrize("solved_directly", [4000, 0], ids=["directly", "by iteration"])
def test_upright_training_knows_turned_mirrored_and_cut_shapes(coded, monkeypatch, solved_directly):
    monkeypatch.setattr(models, "MAX_SOLVED_DIRECTLY", solved_directly)
    model = ShapeModel.train(*coded, LABELS)
    for family in range(4):
        shape = outline(family, 50)
        for points in (shape, shape * [-1, 1], resample(shape, 100)[20:]):
            assert model.outline_scores(points).argmax() == family


def toothed(teeth, member):
    """An oval of any proportions and pose, whose class shows only in its fine teeth."""
    random, t = (
        np.random.default_rng([teeth, member]),
        np.linspace(0, 2 * np.pi, 2000, endpoint=False),
    )
    radii = 1 + 0.008 * np.sin(teeth * t) + random.uniform(0, 0.15) * np.cos(3 * t + member)
    path = radii * (np.cos(t) + 1j * random.uniform(0.5, 0.8) * np.sin(t)) * np.exp(1j * member)
    return np.stack([path.real, path.imag], axis=1)


@given(st.integers(0, 99), st.floats(0, 6.3), st.integers(0, 13), st.booleans())
def test_the_curvature_descriptor_ignores_pose_start_and_mirroring(family, angle, start, mirror):
    moved = np.roll(outline(family, angle=angle) * [-70 if mirror else 70, 70] + 5, start, axis=0)
    upright, other = (curvature_descriptor(outline(kin, angle=0)) for kin in (family, family + 1))
    gap = np.linalg.norm(curvature_descriptor(moved) - upright)
    assert gap < 0.1 * np.linalg.norm(other - upright)


@pytest.mark.slow
def test_curvature_joins_in_for_classes_that_differ_in_their_teeth_and_is_stored():
    kinds, labels = (30, 70, 160), np.repeat(np.arange(3), 5)
    shapes = [toothed(teeth, member) for teeth in kinds for member in range(5)]
    model = ShapeEnsemble.from_arrays(ShapeEnsemble.train(shapes, labels, words=100).arrays())
    assert model.curvature_weight > 0
    found = [model.scores(toothed(teeth, n)).argmax() for teeth in kinds for n in range(5, 10)]
    assert found == labels.tolist()
    spiky = [outline(family, n) for n, family in enumerate(LABELS)]
    assert ShapeEnsemble.train(spiky, LABELS, words=100).curvature is None


def test_diffusion_follows_a_chain_past_a_nearer_stranger():
    angles = np.linspace(0, 1.5, 30)
    chains = [
        np.c_[np.cos(angles), np.sin(angles), np.full(30, height)] for height in (-0.25, 0.25)
    ]
    vectors = np.vstack(chains) / np.hypot(1, 0.25)
    plain = vectors @ vectors.T
    assert plain[0, 30] > plain[0, 14] and diffused(plain)[0, 14] > diffused(plain)[0, 30]
