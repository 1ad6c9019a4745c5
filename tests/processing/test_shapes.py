import cv2
import numpy as np
import pytest

from imglean.demo.drawing import draw
from processing.shapes.fourier import describe
from processing.shapes.outlines import find_outlines
from processing.shapes.prototypes import find_prototypes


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


def prototypes(subjects, trusted=None):
    images = [draw(subject, seed, is_plain=True) for seed, subject in enumerate(subjects)]
    terms = np.array([describe(find_outlines(image)[0].points).terms for image in images])
    trusted = np.ones(len(subjects), bool) if trusted is None else np.array(trusted)
    return find_prototypes(terms, trusted, subjects, min_size=4, max_spread=0.75, seed=0)


def test_each_family_gets_one_prototype_and_untrusted_images_none():
    subjects = ["key"] * 12 + ["star"] * 8 + ["rock"] * 6
    clusters = prototypes(subjects, [subject != "rock" for subject in subjects])
    assert [(it.keyword, sorted(it.members)) for it in clusters] == [
        ("key", list(range(12))),
        ("star", list(range(12, 20))),
    ]


def test_too_few_outlines_give_no_prototype():
    assert prototypes(["key"] * 3) == []
