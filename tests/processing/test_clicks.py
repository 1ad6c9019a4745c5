import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from processing.segmentation.clicks import Click, corrected_mask, pixel_of


def disc(x, y, radius):
    return cv2.circle(np.zeros((240, 320), np.uint8), (x, y), radius, 1, -1) > 0


BODY, HEAD, OTHER = disc(110, 130, 60), disc(180, 90, 35), disc(275, 195, 28)


@pytest.fixture(scope="module")
def rgb():
    picture = np.random.default_rng(0).normal((120, 160, 110), 5, (240, 320, 3))
    picture[HEAD], picture[BODY], picture[OTHER] = (230, 220, 200), (170, 40, 30), (170, 40, 30)
    return picture.astype(np.uint8)


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def test_a_click_adds_or_removes_the_part_under_it_and_nothing_else(rgb):
    on_head = 190 / 320, 85 / 240
    assert overlap(corrected_mask(rgb, BODY, [Click(*on_head, True)]), BODY | HEAD) > 0.97
    assert overlap(corrected_mask(rgb, BODY | HEAD, [Click(*on_head, False)]), BODY) > 0.97


def test_removing_a_part_leaves_no_rim_of_it(rgb):
    blurred, loose = cv2.GaussianBlur(rgb, (0, 0), 1.5), BODY | disc(180, 90, 37)
    mask = corrected_mask(blurred, loose, [Click(190 / 320, 85 / 240, False)])
    assert not (mask & ~disc(110, 130, 68)).any()


def test_a_click_finds_a_new_object_but_not_its_like_elsewhere(rgb):
    found = corrected_mask(rgb, np.zeros_like(BODY), [Click(275 / 320, 195 / 240, True)])
    assert overlap(found, OTHER) > 0.9


@settings(max_examples=8)
@given(st.builds(Click, st.floats(0, 1), st.floats(0, 1), st.booleans()))
def test_any_click_is_obeyed_and_leaves_one_object(rgb, click):
    mask = corrected_mask(rgb, BODY, [click])
    assert mask[pixel_of(click, mask.shape)] == click.is_inside
    assert cv2.connectedComponents(mask.view(np.uint8))[0] <= 2
