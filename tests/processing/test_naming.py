import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from processing.retrieval.naming.titles import WordCounts, title_of
from processing.retrieval.places.distances import group_positions, mean_position, metres_between

NOTHING_KNOWN = WordCounts(0, {})
PAPER = [
    "Oval with Points, 1968-70 by Henry Moore",
    "Henry Moore\u2019s \u201cOval with Points\u201d sculpture",
    "This graceful sculpture was at the Denver Botanical Gardens",
    "Henry Moore sculpture at Princeton",
    "Princeton University campus",
    "Oval with Points \u2013 Henry Moore \u2013 Atlanta Botanical Gardens (1)",
]


@pytest.mark.parametrize(
    ("captions", "creator", "title"),
    [
        (PAPER, "Henry Moore", "Oval with Points"),
        (
            ["Rodin's The Thinker", "<i>The Thinker</i> IMG_0042.JPG", "thinker"],
            "Auguste Rodin",
            "The Thinker",
        ),
        (
            ["File:Bird_in_Space.jpg", "Brancusi, Bird in Space"],
            "Constantin Brâncuși",
            "Bird in Space",
        ),
        (["David by David Smith", "David at Storm King"], "David Smith", "David"),
        (["cupid and psyche"], None, "Cupid and Psyche"),
        (["DSC01234.jpg", "Henry Moore", "<br>"], "Henry Moore", None),
    ],
)
def test_titles(captions, creator, title):
    assert title_of(captions, creator, NOTHING_KNOWN) == title


def test_a_word_that_the_whole_collection_uses_is_no_title():
    captions = ["Wakefield, Pelagos", "Wakefield", "Wakefield, Pelagos"]
    counts = WordCounts.of(captions + ["Wakefield"] * 200)
    assert title_of(captions, None, counts) == "Pelagos"


@given(st.lists(st.text(max_size=80), max_size=4), st.none() | st.text(max_size=12))
def test_any_text_gives_a_title_or_none(captions, creator):
    title = title_of(captions, creator, NOTHING_KNOWN)
    assert title is None or (title.strip() and "<" not in title)


positions = st.tuples(st.floats(-90, 90), st.floats(-180, 180))


def test_distances_hold_at_the_date_line_and_the_poles():
    assert metres_between(np.array([0, 179.999]), np.array([0, -179.999])) == pytest.approx(
        222.4, abs=0.1
    )
    assert metres_between(np.array([89.999, 0]), np.array([89.999, 180])) == pytest.approx(
        222.4, abs=0.1
    )
    assert metres_between(np.array([90, 0]), np.array([-90, 0])) == pytest.approx(20_015_087, abs=1)
    assert abs(mean_position(np.array([[0, 179], [0, -179]]))[1]) == pytest.approx(180)


@given(positions, st.integers(0, 999))
def test_photos_lie_within_500_m_of_their_centre_and_new_ones_move_none(centre, seed):
    degrees = centre + np.random.default_rng(seed).normal(0, 0.006, (40, 2))
    degrees[:, 0] = degrees[:, 0].clip(-90, 90)
    groups, centres = group_positions(degrees[20:], np.empty((0, 2)))
    later, more = group_positions(degrees, centres)
    assert (later[20:] == groups).all() and (metres_between(degrees, more[later]) <= 500.01).all()
    assert (metres_between(more[:, None][:, 0], more[0])[1:] > 500).all()
