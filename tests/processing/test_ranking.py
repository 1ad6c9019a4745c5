import numpy as np
import pytest

from imglean.demo.drawing import draw
from processing.ranking.features import appearance
from processing.ranking.text import Mentions, text_log_odds
from processing.ranking.visual import best_by_text, visual_scores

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


@pytest.mark.parametrize("negatives", [60, 0])
def test_wrong_positives_sink(negatives):
    pool = features(["chair"] * 30 + [None, None, "cup", "key", "star"] * 4, 0)
    others = features([None, "cup", "key", "hammer", "star"] * 12, 100)[:negatives]
    scores = visual_scores(pool, np.arange(50), others)
    assert (np.argsort(-scores)[:20] < 30).mean() >= 0.9
