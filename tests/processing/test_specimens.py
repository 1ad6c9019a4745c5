import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from processing.specimens.arbitration import is_better, is_clear, is_cluttered, is_speck
from processing.specimens.props import is_prop
from processing.specimens.regions import Region
from processing.specimens.scenes import read_scene
from tests.support.sheets import (
    BLACK,
    BROWN,
    PAPER,
    Sheet,
    area,
    ellipse,
    leaf,
    placed,
    rectangle,
    scattered,
)


def outlines(data):
    scene = read_scene(data, part_touching=True)
    return [scene.loops(region)[0] for region in scene.specimens]


def main_outline(data):
    scene = read_scene(data, part_touching=False)
    return scene.loops(scene.main)[0]


def assert_found_at(found, centres, within=4):
    assert len(found) == len(centres)
    gaps = np.linalg.norm(
        np.array([loop.mean(axis=0) for loop in found])[:, None] - centres, axis=2
    )
    assert gaps.min(axis=0).max() < within


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("count", "length", "width"),
    [(15, 50, 34), (60, 20, 17), (36, 40, 13)],
    ids=["beans", "peas", "rice"],
)
def test_touching_seeds_are_counted_in_uneven_light(count, length, width, seed):
    centres = scattered(sheet := Sheet(), count, length, width, seed)
    assert_found_at(outlines(sheet.photo(falloff=0.6)), centres)


@pytest.mark.slow
def test_the_backdrop_is_found_between_crowded_seeds():
    centres = scattered(sheet := Sheet(), 300, 18, 14, 1)
    assert_found_at(outlines(sheet.photo(falloff=0.6)), centres)


@pytest.mark.parametrize("length", [16, 60, 400])
def test_an_area_is_true_at_any_size(length):
    truth = (sheet := Sheet()).draw(ellipse((300, 240), length, length / 2, 0.5))
    # The drawing fills every pixel that its edge meets, and so is a sixth of a pixel wider.
    expected = area(truth) + cv2.arcLength(truth.astype("f4"), True) / 6
    assert area(main_outline(sheet.photo())) == pytest.approx(expected, rel=0.04)


def lay_prop(sheet, prop):
    if prop == "bar":
        sheet.draw(rectangle((520, 440), 150, 8), BLACK)
        sheet.write("10 mm", (480, 425), 16)
    elif prop == "colour card":
        sheet.draw(rectangle((500, 350), 220, 170, 0.1), BLACK)
        for n, colour in enumerate(np.random.default_rng(0).integers(255, size=(12, 3)).tolist()):
            sheet.draw(rectangle((428 + n % 4 * 48, 302 + n // 4 * 48), 40, 40, 0.1), colour)
    elif prop == "label":
        sheet.draw(rectangle((470, 370), 290, 170), (215, 195, 140))
        sheet.write("Ulmus 1866", (345, 380), 24)
    elif prop == "touching ruler":
        sheet.ruler((320, 208), 600)
    else:
        sheet.ruler((320, 420), 700 if prop == "long ruler" else 600, (195, 198, 200))


@pytest.mark.parametrize(
    "prop", ["bar", "colour card", "label", "ruler", "long ruler", "touching ruler"]
)
def test_props_are_left_out(prop):
    lay_prop(sheet := Sheet(), prop)
    truth = sheet.draw(leaf((200, 140), 170))
    [found] = outlines(data := sheet.photo(falloff=0.2))
    assert area(found) == pytest.approx(area(truth), rel=0.04)
    assert area(main_outline(data)) == pytest.approx(area(truth), rel=0.04)


def test_the_lettering_of_a_scale_bar_is_no_seed():
    lay_prop(sheet := Sheet(), "bar")
    centres = scattered(sheet, 12, 20, 15, 0, margin=100)
    assert_found_at(outlines(sheet.photo()), centres)


@given(st.floats(14, 300), st.floats(1, 12), st.floats(0, 3.2))
def test_no_seed_is_a_prop_and_any_card_is(width, aspect, turn):
    def region(polygon):
        corners = (polygon - polygon.min(axis=0) + 3).astype(np.int32)
        return Region(
            cv2.fillPoly(np.zeros(corners.max(0)[::-1] + 3, np.uint8), [corners], 1), 0, 0
        )

    length = min(width * aspect, 600)
    assert not is_prop(region(ellipse((0, 0), length, width, turn)))
    assert is_prop(region(rectangle((0, 0), length + 20, width + 20, turn)))


def test_a_larger_coin_is_not_the_specimen():
    truth = (sheet := Sheet()).draw(leaf((170, 140), 170))
    sheet.draw(ellipse((450, 300), 200, 200), BROWN)
    assert area(main_outline(sheet.photo())) == pytest.approx(area(truth), rel=0.04)


def test_a_transparent_wing_is_whole():
    truth = (sheet := Sheet()).draw(ellipse((320, 240), 480, 220), (222, 221, 216))
    for turn in (-0.2, 0, 0.15):
        sheet.draw(rectangle((320, 200), 380, 4, turn), (110, 110, 110))
    assert area(main_outline(sheet.photo(falloff=0.3))) == pytest.approx(area(truth), rel=0.03)


def test_a_shadow_is_no_part_of_a_leaf_but_its_hole_is_a_hole():
    (sheet := Sheet()).shadow(truth := leaf((320, 240), 300, 0.4))
    sheet.draw(truth)
    hole = sheet.draw(ellipse((300, 235), 40, 30), PAPER)
    scene = read_scene(sheet.photo(), part_touching=False)
    outer, inner = map(area, scene.loops(scene.main))
    assert outer == pytest.approx(area(truth), rel=0.03)
    assert inner == pytest.approx(area(hole), rel=0.1)


@pytest.mark.parametrize(
    "holder", [rectangle((320, 240), 520, 400, 0.04), ellipse((320, 240), 440, 440)]
)
def test_seeds_on_paper_or_in_a_dish_are_found_on_a_table(holder):
    (sheet := Sheet(colour=(90, 60, 40))).draw(holder, PAPER)
    centres = np.array([(240 + n % 3 * 80, 170 + n // 3 * 70) for n in range(9)])
    for centre in centres:
        sheet.draw(ellipse(centre, 36, 22, centre[0]), BROWN)
    assert_found_at(outlines(sheet.photo(falloff=0.3)), centres)


def test_touching_leaves_are_parted_and_a_lobed_one_is_not():
    sheet, t = Sheet(), np.linspace(0, 2 * np.pi, 400, endpoint=False)
    sheet.draw(placed((75 + 38 * np.cos(5 * t)) * np.exp(1j * t), (480, 240)))
    sheet.draw(leaf((150, 180), 200))
    sheet.draw(leaf((150, 270), 170))
    assert_found_at(outlines(sheet.photo()), [(480, 240), (150, 180), (150, 270)], within=15)


def test_specimens_come_in_reading_order_though_the_rows_are_ragged():
    sheet, random = Sheet(), np.random.default_rng(0)
    centres = np.array([(80 + n % 5 * 120, 90 + n // 5 * 140) for n in range(15)], float)
    centres += random.uniform(-17, 17, centres.shape)
    for centre in centres:
        sheet.draw(ellipse(centre, 40, random.uniform(45, 80)))
    found = [loop.mean(axis=0) for loop in outlines(sheet.photo())]
    assert np.allclose(found, centres, atol=2)


def test_a_picture_that_is_half_full_of_other_things_is_cluttered():
    (sheet := Sheet()).draw(leaf((200, 100), 170))
    assert not is_cluttered(read_scene(sheet.photo(), part_touching=False))
    sheet.draw(ellipse((320, 480), 900, 420), BROWN)
    assert is_cluttered(read_scene(sheet.photo(), part_touching=False))


@pytest.mark.parametrize("noise", [0, 2, 60])
def test_a_bare_sheet_or_mere_noise_has_no_specimen(noise):
    assert read_scene(Sheet().photo(falloff=0.5, noise=noise), part_touching=True) is None


def test_another_outline_is_better_only_if_it_adds_a_part_and_nothing_else():
    lay_prop(sheet := Sheet(), "ruler")
    sheet.draw(truth := leaf((200, 140), 170))
    scene = read_scene(sheet.photo(), part_touching=False)
    assert is_clear(scene) and not is_better(scene, truth) and not is_better(scene, truth[:200])
    assert not is_better(scene, np.vstack([truth, rectangle((320, 420), 600, 50)]))

    (sheet := Sheet()).shadow(truth, (0, 22))  # A soft, grey part looks like this.
    sheet.draw(truth)
    scene = read_scene(sheet.photo(), part_touching=False)
    whole = cv2.convexHull(np.vstack([truth, truth + np.array([0, 22])]).astype("f4"))[:, 0]
    assert not is_clear(scene) and is_better(scene, whole)


@pytest.mark.parametrize(
    ("length", "colour", "expected"), [(30, BROWN, False), (20, (200,) * 3, True)]
)
def test_a_stain_beside_a_book_is_a_speck_but_a_seed_beside_a_card_is_not(length, colour, expected):
    (sheet := Sheet()).draw(rectangle((250, 240), 300, 380), (40, 70, 160))
    sheet.draw(ellipse((520, 240), length, 16), colour)
    assert is_speck(read_scene(sheet.photo(), part_touching=False)) == expected
