import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imglean.demo.drawing import draw
from imglean.models import load_models
from imglean.pipeline.by_shard import StageImage
from imglean.stages.outline import OUTLINE
from processing.images.decoding import decode
from processing.retrieval.extraction import features_of
from processing.retrieval.features import Features
from processing.retrieval.matchers import BoundaryMatcher, match_keypoints
from processing.segmentation import unet
from processing.segmentation.cues import cues
from processing.shapes.detection.detection import find_shapes
from processing.shapes.fourier import describe
from processing.shapes.outlines import find_outlines
from processing.shapes.prototypes import find_prototypes
from processing.shapes.significance import general_terms
from processing.shapes.tracing import trace
from tests.support.pictures import encoded


def ring(background=255, ink=40, centre=(100, 80)):
    image = np.full((160, 200, 3), background, np.uint8)
    return cv2.circle(image, centre, 45, (ink,) * 3, 20)


@pytest.mark.parametrize(("background", "ink"), [(255, 40), (0, 200), (255, 235)])
def test_an_object_and_its_hole_are_traced(background, ink):
    [outline] = find_outlines(ring(background, ink))
    assert outline.flaw is None
    assert np.allclose(np.hypot(*(outline.points - [100, 80]).T), 55, atol=3)
    assert np.allclose(np.hypot(*(outline.holes[0] - [100, 80]).T), 35, atol=3)


def test_alpha_is_the_mask():
    [outline] = find_outlines(np.full((160, 200, 3), 255, np.uint8), ring(0, 255)[..., 0].copy())
    assert outline.flaw is None and len(outline.holes) == 1


def test_a_thin_frame_is_looked_through():
    outline = find_outlines(cv2.rectangle(ring(), (0, 0), (199, 159), (0, 0, 0), 2))[0]
    assert outline.flaw is None and np.ptp(outline.points[:, 0]) < 120


def test_a_margin_a_cut_off_object_and_a_blank_give_nothing_to_cluster():
    margin = np.pad(
        draw(None, 1, is_plain=False), [(30, 30), (30, 30), (0, 0)], constant_values=255
    )
    cut_off = cv2.circle(ring(ink=255), (5, 80), 50, (0, 0, 0), -1)
    for image in (margin, cut_off, ring(ink=255), ring()[:5]):
        assert all(outline.flaw for outline in find_outlines(image))


def test_the_numpy_u_net_agrees_with_the_torch_one_that_is_trained(monkeypatch):
    torch = pytest.importorskip("torch")
    from training.objects import Network

    rgb = draw("key", 1, is_plain=False)
    planes = torch.from_numpy(cues(rgb)).permute(2, 0, 1)[None]
    torch.manual_seed(0)
    network = Network(planes.shape[1])
    with torch.no_grad():
        for _ in range(30):  # Gives the batch norms statistics to fold in.
            network(planes)
        expected = network.eval()(planes)[0].numpy()
    arrays = {name: array.astype(np.float32) for name, array in network.arrays().items()}
    monkeypatch.setattr(unet, "load_weights", lambda name: arrays)
    assert np.abs(unet.object_log_odds(rgb) - expected).max() < 0.05 * expected.std()


def overlap(mask, truth):
    return (mask & truth).sum() / (mask | truth).sum()


def chair_mask(side=240):
    mask = np.zeros((side, side), np.uint8)
    for corners in [(70, 30, 160, 120), (70, 120, 74, 205), (156, 120, 160, 205)]:
        cv2.rectangle(mask, corners[:2], corners[2:], 1, -1)
    return mask > 0


def test_thin_legs_survive_a_gradient_and_a_shadow_is_left_out():
    truth, (y, x) = chair_mask(), np.indices((240, 240))
    light = 250 - 0.25 * y - 0.1 * x - 45 * np.exp(-(((x - 190) / 30) ** 2) - ((y - 110) / 30) ** 2)
    image = np.where(truth[..., None], [120, 60, 30], light[..., None]).astype(np.uint8)
    mask = trace(encoded(image, quality=92)).mask() > 0
    assert overlap(mask, truth) > 0.93 and mask[200, 72] and mask[200, 158] and not mask[110, 190]


@pytest.mark.parametrize("pale", [246, 238, 228])
def test_the_off_white_half_of_an_object_on_white_is_kept(pale):
    truth = (
        cv2.ellipse(np.zeros((600, 800), np.uint8), (400, 300), (300, 130), 17, 0, 360, 1, -1) > 0
    )
    body = np.where(np.arange(800)[:, None] < 400, [170, 40, 40], pale)
    body = body + np.random.default_rng(0).normal(0, 2, (600, 800, 1))
    image = np.where(truth[..., None], body, 255).clip(0, 255).astype(np.uint8)
    assert overlap(trace(encoded(cv2.GaussianBlur(image, (0, 0), 0.8))).mask() > 0, truth) > 0.95


def test_an_object_in_a_corner_of_clutter_is_found():
    noise = np.random.default_rng(0).integers((20, 90, 20), (130, 200, 130), (60, 80, 3))
    truth = cv2.ellipse(np.zeros((240, 320), np.uint8), (235, 75), (60, 40), 20, 0, 360, 1, -1) > 0
    image = np.where(
        truth[..., None], [200, 40, 60], cv2.resize(noise.astype(np.uint8), (320, 240))
    )
    assert overlap(trace(encoded(image.astype(np.uint8))).mask() > 0, truth) > 0.85


def test_each_object_is_found_and_pieces_of_one_are_not_clustered():
    apart = np.hstack([ring(), ring(ink=120)])
    assert [outline.flaw for outline in find_outlines(apart)] == [None, None]
    disc = cv2.circle(ring(), (100, 80), 50, (150, 40, 40), -1)
    broken = cv2.line(disc, (100, 0), (100, 159), (255,) * 3, 4)
    assert {outline.flaw for outline in find_outlines(broken)} == {"fragment"}


def test_a_small_object_in_a_large_picture_keeps_its_detail():
    truth = np.pad(chair_mask(), [(100, 1260), (1200, 560)])
    image = np.where(truth[..., None], [40, 90, 160], 245).astype(np.uint8)
    assert overlap(trace(encoded(image, quality=95)).mask() > 0, truth) > 0.93


@pytest.mark.parametrize("ink", [0, 255])
def test_a_silhouette_of_either_polarity_comes_back_exactly(ink):
    truth = chair_mask(700)
    image = np.where(truth, ink, 255 - ink).astype(np.uint8)
    assert np.array_equal(trace(encoded(image, "PNG")).mask() > 0, truth)


def terms_of(subjects):
    images = [draw(subject, seed, is_plain=True) for seed, subject in enumerate(subjects)]
    return np.array([describe(find_outlines(image)[0].points).terms for image in images])


def prototypes(terms, scores, keywords=None):
    keywords, leads = keywords or [None] * len(terms), np.ones(len(terms), bool)
    limits = {"min_size": 4, "max_spread": 0.75, "seed": 0}
    return find_prototypes(terms, np.array(scores, float), keywords, leads, **limits)


def test_each_family_gets_one_prototype_and_untrusted_images_none():
    subjects = ["key"] * 12 + ["star"] * 8 + ["rock"] * 6
    clusters = prototypes(terms_of(subjects), [subject != "rock" for subject in subjects], subjects)
    assert [(cluster.keyword, sorted(cluster.members)) for cluster in clusters] == [
        ("key", list(range(12))),
        ("star", list(range(12, 20))),
    ]


def test_k_comes_from_the_data_when_there_are_no_keywords():
    clusters = prototypes(terms_of(["key", "star", "chair"] * 8), [1] * 24)
    assert sorted(set(cluster.members % 3).pop() for cluster in clusters) == [0, 1, 2]


def test_a_doubtful_image_joins_by_its_shape_and_a_wrong_one_does_not():
    [cluster] = prototypes(terms_of(["key"] * 10), [1] * 8 + [0.48, 0.1])
    assert sorted(cluster.members) == list(range(9))


def test_a_shape_that_wrong_images_have_as_often_is_no_prototype():
    assert prototypes(terms_of(["rock"] * 20), [1] * 6 + [0] * 14) == []


def test_outlines_of_all_sorts_give_no_prototype_but_round_things_do():
    random = np.random.default_rng(0)
    for count in (30, 60, 200):
        assert prototypes(random.permutation(general_terms())[:count], [1] * count) == []
    balls = [cv2.ellipse2Poly((0, 0), (90, 90 + extra), 0, 0, 355, 5) for extra in range(5)]
    assert len(prototypes(np.array([describe(ball).terms for ball in balls]), [1] * 5)) == 1


def test_few_or_unlike_outlines_give_no_prototype():
    assert prototypes(terms_of(["key"] * 3), [1] * 3) == []
    assert prototypes(terms_of(["key", "star", "chair", "hammer", "cup"]), [1] * 5) == []


@given(
    st.sampled_from([1, 2, 9, 30, 700]),
    st.sampled_from([1, 3, 25, 330]),
    st.integers(0, 999),
    st.sampled_from([1, 3, 4]),
)
def test_a_picture_of_any_size_and_content_is_outlined_and_matched(width, height, seed, channels):
    random = np.random.default_rng(seed)
    cells = random.choice(
        [0, 255, 255, random.integers(256)], (*random.integers(1, 9, 2), channels)
    )
    pixels = cv2.resize(cells.astype(np.uint8), (width, height), interpolation=seed % 2)
    data = encoded(pixels, "PNG")
    assert trace(data).mask().shape == (height, width)
    row = OUTLINE.measure(StageImage("", data), load_models("classic"))
    assert all(np.isfinite(np.frombuffer(one["terms"], "<c8")).all() for one in row["candidates"])
    features = Features.unpacked(features_of(decode(data), 100).packed())
    assert np.isfinite(
        [
            BoundaryMatcher(features).match(features).strength,
            match_keypoints(features.words, features.words).strength,
        ]
    ).all()
    assert all(
        0 <= found.score <= 1
        for found in find_shapes(decode(data, 320).rgb, [np.array([[0, 0], [9, 0], [3, 7]])], 0)
    )
