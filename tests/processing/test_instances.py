"""The parts of the neural segmenter that need no download, and then the whole of it."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_sample_image

from cluster.progress import Progress
from imglean.models.fetching import local_folder
from imglean.models.segmenters import SAM, InstanceSegmenter
from processing.segmentation import edges, grouping
from processing.segmentation.discs import part_discs
from processing.shapes.detection.detection import best_posed
from processing.shapes.naming import named_objects
from tests.support.neural import needs_networks
from tests.support.pictures import encoded
from tests.support.scenes import balls, iou


@pytest.fixture(scope="module")
def segmenter():
    (segmenter := InstanceSegmenter()).fetch(Progress())
    return segmenter


def test_cells_that_point_at_one_centre_are_one_instance():
    places = grouping.cell_places(40)
    is_left, embedding = places[..., 0] < 0, np.zeros((40, 40, 11), np.float32)
    embedding[..., :2] = (np.where(is_left[..., None], [-0.2, 0], [0.2, 0]) - places) / 0.3
    is_object = np.abs(places).max(axis=2) < 0.4
    groups = grouping.group_cells(embedding, is_object) > 0.5
    assert {group.tobytes() for group in groups} == {is_left.tobytes(), (~is_left).tobytes()}
    assert len(grouping.group_cells(embedding, is_object & is_left)) == 1


def test_a_coarse_mask_is_moved_onto_the_edge_of_a_large_picture():
    angles = np.linspace(0, 2 * np.pi, 2000)
    radii = 400 + 6 * np.sin(60 * angles)
    gear = np.c_[800 + radii * np.cos(angles), 600 + radii * np.sin(angles)].astype(np.int32)
    truth = cv2.fillPoly(np.zeros((1200, 1600), np.uint8), [gear], 1) > 0
    rgb = np.where(truth[..., None], [200, 60, 40], [70, 130, 90]).astype(np.uint8)
    coarse = cv2.GaussianBlur(cv2.resize(truth.astype("f4"), (400, 300)), (0, 0), 3) * 12 - 6
    before = ((cv2.resize(coarse, (1600, 1200)) > 0) != truth).sum()
    assert ((edges.refine_up_to(rgb, coarse) > 0) != truth).sum() < before / 3


def test_the_onnx_graphs_agree_with_the_torch_networks_at_another_size(tmp_path):
    torch = pytest.importorskip("torch")
    from processing.networks.runtime import open_session
    from training import edge_network, instance_network, instance_segmenter

    torch.manual_seed(0)
    head, edge = instance_network.InstanceNetwork(1298).eval(), edge_network.EdgeNetwork().eval()
    instance_segmenter.export_instances(head, tmp_path / "head")
    instance_segmenter.export_edges(edge, tmp_path / "edge")
    pixels, places = torch.rand(1, 128, 128, 3) * 255, instance_network.cell_places(16)
    inputs = {"features": torch.randn(1, 16, 16, 1298), "pixels": pixels, "places": places}
    with torch.no_grad():
        maps, embedding = head(**inputs)
        refined = edge(pixels, coarse := torch.randn(1, 128, 128))
    found = open_session(tmp_path / "head").run(None, {key: x.numpy() for key, x in inputs.items()})
    found += open_session(tmp_path / "edge").run(
        None, {"pixels": pixels.numpy(), "coarse": coarse.numpy()}
    )
    for own, expected in zip(found, (maps, embedding, refined), strict=True):
        assert np.allclose(own, expected, atol=1e-3)
    trained = instance_network.affinities(embedding, torch.tensor([[3, 500]]))[0]
    assert np.allclose(grouping.affinities(found[1][0], np.array([3, 500])), trained, atol=1e-2)


def test_the_named_object_goes_before_the_prominent_one():
    is_prominent = np.array([True, False, False])
    assert named_objects(np.array([-5, 1, 0.5]), is_prominent)[0].tolist() == [False, True, True]
    chosen, is_plausible = named_objects(np.array([-7, -6, -8]), is_prominent)
    assert chosen.tolist() == [True, False, False] and not is_plausible


@pytest.mark.parametrize("mirrored", [False, True])
def test_an_outline_gets_the_template_and_the_pose_that_fit_it(mirrored):
    boot = np.array([[0, 0], [30, 0], [30, 70], [80, 80], [80, 100], [0, 100]], float)
    path = boot @ [-1 if mirrored else 1, 1j] * 2 * np.exp(0.7j)
    found = best_posed([boot[[0, 1, 4]], boot], np.c_[path.real, path.imag] + 300, 1)
    assert (found.template, found.mirrored) == (1, mirrored)
    assert (found.scale, found.angle) == pytest.approx((2, 0.7), abs=0.04)


def test_a_heap_of_discs_is_parted_but_a_pear_and_a_capsule_are_not():
    heap = np.any(balls([(170, 140), (330, 140), (250, 280)])[1], axis=0)
    pear = cv2.circle(balls([(170, 200)])[1][0].astype(np.uint8), (280, 200), 66, 1, -1)
    capsule = cv2.line(np.zeros_like(pear), (120, 200), (380, 200), 1, 150)
    assert [len(part_discs(mask * 8.0 - 4)) for mask in (heap, pear, capsule)] == [3, 1, 1]


@needs_networks
def test_touching_objects_are_told_apart_and_a_partly_hidden_one_is_flagged(segmenter):
    rgb, (behind, in_front) = balls([(170, 190), (320, 210)])
    tracing = segmenter.trace(encoded(rgb, quality=92))
    assert [outline.flaw for outline in tracing.outlines] == [None, "overlapped"]
    assert iou(tracing.mask() > 0, in_front) > 0.93
    assert iou(tracing.mask(None) > 0, behind | in_front) > 0.95


@needs_networks
def test_a_flower_in_clutter_is_outlined_with_confidence_and_a_texture_is_not(segmenter):
    flower = load_sample_image("flower.jpg")
    tracing = segmenter.trace(encoded(flower))
    assert iou(tracing.mask() > 0, np.diff(flower[..., 1::-1].astype(int))[..., 0] > 25) > 0.8
    assert tracing.outlines[0].confidence > 0.8
    trees = load_sample_image("china.jpg")[300:, 400:]
    assert all(outline.flaw for outline in segmenter.trace(encoded(trees)).outlines)


@needs_networks
@pytest.mark.parametrize("pale", [246, 228])
def test_an_off_white_half_is_kept(segmenter, pale):
    truth = cv2.ellipse(np.zeros((600, 800), np.uint8), (400, 300), (300, 130), 17, 0, 360, 1, -1)
    body = np.where(np.arange(800)[:, None] < 400, [170, 40, 40], pale)
    image = cv2.GaussianBlur(np.where(truth[..., None], body, 255).astype(np.uint8), (0, 0), 0.8)
    assert iou(segmenter.trace(encoded(image)).mask() > 0, truth > 0) > 0.95


@needs_networks
@pytest.mark.skipif(not local_folder(SAM), reason="needs SAM 2.1: run `outline --precise` once")
@pytest.mark.slow
def test_precise_masks_keep_the_instances_and_have_a_key_of_their_own(segmenter):
    pytest.importorskip("torch")
    rgb, masks = balls([(110, 200), (370, 200)])
    tracing = segmenter.precise().trace(encoded(rgb))
    assert len(tracing.outlines) == 2 and iou(tracing.mask(None) > 0, np.any(masks, axis=0)) > 0.97
    assert segmenter.precise().fingerprint != segmenter.fingerprint


@needs_networks
@settings(max_examples=15)
@given(st.sampled_from([1, 2, 9, 30, 700]), st.sampled_from([1, 3, 25, 530]), st.integers(0, 999))
def test_a_picture_of_any_size_and_content_is_outlined(segmenter, width, height, seed):
    random = np.random.default_rng(seed)
    cells = random.integers(0, 256, (*random.integers(1, 9, 2), 3 + seed % 3 // 2), np.uint8)
    pixels = cv2.resize(cells, (width, height), interpolation=seed % 2)
    assert segmenter.trace(encoded(pixels, "PNG")).mask(None).shape == (height, width)
