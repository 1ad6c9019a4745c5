import numpy as np
import pytest

from imglean.demo.drawing import draw
from processing.numeric import logistic
from processing.ranking.cut import CUT, as_probabilities, as_scores, default_cut, visual_log_odds
from processing.ranking.features import appearance
from processing.ranking.scoring import Negatives, score_images
from processing.ranking.text import Mentions, text_log_odds
from processing.ranking.visual import VisualScores, best_by_text
from processing.ranking.whitening import generic_negatives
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
        text_log_odds({feature: text}, PANDA) for text in ("red panda", None, "zoo")
    )
    assert mention > silence == 0 > other


def test_the_best_by_text_are_the_positives():
    assert best_by_text(np.r_[np.zeros(70), np.full(50, 3.0)])[:50].min() == 70
    assert len(best_by_text(np.r_[np.zeros(50), np.full(70, 3.0)])) == 70
    assert len(best_by_text(np.zeros(120))) == 120


def features(subjects, first_seed):
    return np.array(
        [appearance(draw(name, first_seed + n, is_plain=n % 2)) for n, name in enumerate(subjects)]
    )


def scores_of(pool, others=(), text=None):
    negatives = Negatives(generic_negatives(), features(others, 900), list(map(str, others)))
    text = np.zeros(len(pool)) if text is None else np.array(text, float)
    return score_images(features(pool, 0), text, np.arange(len(pool)), negatives).final


JUNK = [None, None, "cup", "key", "star", "rock", "hammer", None]


def test_wrong_positives_sink_below_the_cut():
    scores = scores_of(["chair"] * 30 + JUNK * 5, JUNK * 90)
    assert (np.argsort(-scores)[:15] < 30).all()
    assert scores[:30].min() >= 0.5  # Even the chairs on clutter, which HOG barely sees.
    assert (scores[30:] < 0.5).mean() > 0.6 and (as_probabilities(scores[30:]) < 0.5).mean() > 0.9


@pytest.mark.parametrize("count", [1, 5, 60])
@pytest.mark.parametrize(
    "others", [[], JUNK * 10, ["chair"] * 60], ids=["one name", "others", "a close name"]
)
def test_a_clean_set_stays(count, others):
    assert (scores_of(["chair"] * count, others) >= 0.5).mean() >= 0.97


def test_a_pool_of_junk_is_cut_as_far_as_its_right_images_allow():
    scores = scores_of(["chair"] * 16 + JUNK * 10, JUNK * 90)
    assert scores[1:16:2].min() > 0.6 and (scores[:16] < 0.5).sum() <= 2  # Half are on clutter.
    assert (scores[16:] < 0.5).mean() > 0.35
    assert (as_probabilities(scores) >= 0.5).mean() < 0.4


def test_text_decides_which_look_is_the_name():
    scores = scores_of(["chair"] * 45 + ["star"] * 45, JUNK[:4] * 15, [2] * 45 + [-2] * 45)
    assert np.median(scores[:45]) > 0.5 > np.median(scores[45:])


def probabilities_of(deviations):
    """For SVM scores that are given in standard deviations of the negatives' scores."""
    negatives = np.random.default_rng(1).normal(-0.7, 0.3, 860)
    scores, rows = -0.7 + 0.3 * deviations, np.arange(len(deviations))
    visual = VisualScores(scores, scores, negatives[:800], negatives[800:])
    return logistic(visual_log_odds(visual, rows, rows))


@pytest.mark.parametrize("shift", [0, 0.2, 0.6, 1.0, 3.0])
@pytest.mark.parametrize("other_count", [0, 200])
def test_a_large_clean_name_stays_however_little_its_images_share(shift, other_count):
    rng = np.random.default_rng(0)
    own, others, generic = np.split(rng.normal(size=(1100, 30)), [500, 700])
    own[:, 0] += shift
    negatives = Negatives(generic, others[:other_count], ["other"] * other_count)
    scores = score_images(own, np.zeros(500), np.arange(500), negatives).final
    assert (scores >= 0.5).mean() >= 0.97


def test_a_few_right_images_that_barely_stand_out_do_not_vouch_for_the_junk():
    rng = np.random.default_rng(0)
    probabilities = probabilities_of(np.r_[rng.normal(0.25, 0.9, 170), rng.normal(2.2, 0.9, 30)])
    assert (probabilities < 0.5).sum() > 120


@pytest.mark.parametrize("seed", range(20))
def test_the_cut_keeps_its_budget_and_scores_keep_the_order_and_the_probabilities(seed):
    rng = np.random.default_rng(seed)
    probabilities = np.sort(logistic(rng.normal(rng.normal(0, 2), 3, rng.integers(1, 300))))
    is_kept = default_cut(probabilities, np.arange(len(probabilities)))
    assert probabilities[~is_kept].sum() <= CUT.loss_budget * probabilities.sum()
    assert (probabilities[~is_kept] < CUT.max_probability).all()
    scores = as_scores(probabilities, is_kept)
    assert ((scores >= 0.5) == is_kept).all() and (np.diff(scores) >= 0).all()
    assert as_probabilities(scores) == pytest.approx(probabilities)


def test_the_weights_hold_no_single_pictures_features():
    assert load_weights("drawings").keys() == {"weights", "bias"}
    matrices = {key: array for key, array in load_weights("negatives").items() if array.ndim > 1}
    [axes] = matrices.values()
    assert axes @ axes.T == pytest.approx(np.eye(len(axes)), abs=0.01)
