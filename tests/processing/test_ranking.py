import numpy as np
import pytest

from imglean.demo.drawing import draw
from processing.ranking.cut import wrong_count
from processing.ranking.features import appearance
from processing.ranking.scoring import Negatives, score_images
from processing.ranking.text import Mentions, text_log_odds
from processing.ranking.visual import best_by_text
from processing.weights import load_weights

PANDA = Mentions("red panda", ["firefox"])


@pytest.mark.parametrize(
    "text", ["redPanda_01.jpg", "Two RED PANDAS", "redpanda", "a firefox", "réd-panda"]
)
def test_mentions(text):
    assert PANDA(text)


@pytest.mark.parametrize("text", ["giant panda", "red", "", None])
def test_no_mention(text):
    assert not PANDA(text)


@pytest.mark.parametrize(
    "feature",
    [
        "file_dir",
        "file_name",
        "alt",
        "image_title",
        "page_title",
        "context10",
        "contextR",
        "title",
        "tags",
    ],
)
def test_each_feature_is_evidence_and_its_absence_is_none(feature):
    mention, silence, other = (
        text_log_odds({feature: it}, PANDA) for it in ("red panda", None, "zoo")
    )
    assert mention > silence == 0 > other


def test_the_best_by_text_are_the_positives():
    assert best_by_text(np.r_[np.zeros(70), np.full(50, 3.0)])[:50].min() == 70
    assert len(best_by_text(np.r_[np.zeros(50), np.full(70, 3.0)])) == 70
    assert len(best_by_text(np.zeros(120))) == 120


def features(subjects, first_seed):
    return np.array(
        [appearance(draw(it, first_seed + n, is_plain=n % 2)) for n, it in enumerate(subjects)]
    )


def scores_of(pool, others=(), text=None):
    generic = load_weights("negatives")
    negatives = Negatives(
        generic["levels"] * generic["step"], features(others, 900), list(map(str, others))
    )
    text = np.zeros(len(pool)) if text is None else np.array(text, float)
    return score_images(features(pool, 0), text, np.arange(len(pool)), negatives).final


JUNK = [None, None, "cup", "key", "star", "rock", "hammer", None]


def test_wrong_positives_sink_below_the_cut():
    scores = scores_of(["chair"] * 30 + JUNK * 5, JUNK * 90)
    assert (np.argsort(-scores)[:15] < 30).all()
    plain_chairs = scores[1:30:2]  # Classic features lose many of those on clutter.
    assert plain_chairs.min() >= 0.5 and (scores[30:] < 0.5).mean() > 0.85


@pytest.mark.parametrize("count", [1, 5, 60])
@pytest.mark.parametrize(
    "others", [[], JUNK * 10, ["chair"] * 60], ids=["one name", "others", "a close name"]
)
def test_a_clean_set_stays(count, others):
    assert (scores_of(["chair"] * count, others) >= 0.5).mean() >= 0.9


def test_a_pool_of_junk_loses_most():
    assert (scores_of(["chair"] * 16 + JUNK * 10, JUNK * 90) >= 0.5).mean() < 0.4


def test_text_decides_which_look_is_the_name():
    scores = scores_of(["chair"] * 45 + ["star"] * 45, JUNK[:4] * 15, [2] * 45 + [-2] * 45)
    assert np.median(scores[:45]) > 0.5 > np.median(scores[45:])


def test_a_name_with_no_look_of_its_own_is_not_cut_at_random():
    scores = np.random.default_rng(0).normal(size=1000)
    assert wrong_count(scores[:400], scores[400:], np.zeros(400)) == 0


@pytest.mark.parametrize("shift", [0.2, 0.6, 1.0])
def test_a_clean_but_varied_name_stays(shift):
    random = np.random.default_rng(0)
    scores, negatives = random.normal(shift, 0.9, 2000), random.normal(size=800)
    assert wrong_count(scores, negatives, np.zeros(2000)) < 200


def test_a_few_right_images_that_barely_stand_out_do_not_save_the_junk():
    random = np.random.default_rng(0)
    scores = np.r_[random.normal(0.25, 0.9, 170), random.normal(2.2, 0.9, 30)]
    assert wrong_count(scores, random.normal(size=800), np.zeros(200)) > 120
