import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from processing.retrieval.confidence import Calibration, subject_terms
from processing.retrieval.features import LocalFeatures
from processing.retrieval.inverted import Probes
from processing.retrieval.shortlist import shortlist
from processing.retrieval.verification import verify_keypoints

FULL, LOCAL = Calibration.shipped(has_embeddings=True), Calibration.shipped(has_embeddings=False)


def probabilities(calibration, *subjects, pool_size=1):
    """Each subject is a list of its pictures' strengths."""
    strengths = np.array([picture for subject in subjects for picture in subject], float)
    numbers = np.repeat(np.arange(len(subjects)), list(map(len, subjects)))
    pool_sizes = np.full(len(numbers), pool_size)
    return calibration.probabilities(subject_terms(strengths, numbers, pool_sizes))


@pytest.mark.parametrize("calibration", [FULL, LOCAL])
def test_a_tie_or_a_shared_pattern_gets_no_name(calibration):
    strong, nothing = [3, 0, 0], [0, 0, 0]
    assert probabilities(calibration, [strong], [nothing])[0] > 0.8
    assert probabilities(calibration, [strong], [strong]).max() <= 0.5
    assert probabilities(calibration, [[1.5, 0, 0]], *[[[1.2, 0, 0]]] * 2).max() < 0.5
    assert probabilities(calibration, [nothing]).max() < 0.05


def test_keypoints_alone_name_a_thing_seen_small_but_not_one_among_look_alikes():
    assert probabilities(FULL, [[1.3, 0, 0]], [[0, 0, 0]])[0] > 0.8
    assert probabilities(FULL, [[1.3, 0, 1.6]], [[0, 0, 1.5]], [[0, 0, 1.5]])[0] < 0.5


def test_many_fair_likenesses_name_a_place_where_one_does_not():
    fair, other = [0, 0, 0.8], [[0, 0, 0.1]]
    assert probabilities(FULL, [fair] * 3, other, pool_size=30)[0] > 0.8
    assert probabilities(FULL, [fair, *other * 2], other, pool_size=30)[0] < 0.5


@pytest.mark.parametrize("calibration", [FULL, LOCAL])
def test_good_matches_outvote_a_misfiled_one_but_weak_ones_do_not(calibration):
    def winner(best, many):
        return probabilities(calibration, [best], [many] * 3, pool_size=30).argmax()

    assert winner([3, 0, 1.5], [2.5, 0, 1.3]) == 1
    assert winner([3, 0, 1.5], [0.5, 0, 0.2]) == 0


strength = st.floats(0, 5)


@given(st.lists(st.tuples(strength, strength, strength), min_size=2, max_size=6), st.integers(0, 2))
def test_a_stronger_match_never_lowers_its_subject_s_probability(pictures, matcher):
    own, *rivals = ([picture] for picture in pictures)
    before = probabilities(FULL, own, *rivals)
    after = probabilities(FULL, own + np.eye(3)[matcher], *rivals)
    assert after[0] >= before[0] - 1e-9 and after.sum() <= 1 + 1e-9


def test_a_large_subject_leaves_room_for_its_rivals_on_the_short_list():
    subjects, scores = np.array([-1, *[0] * 500, 1, 2]), -np.arange(503.0)
    found = shortlist({"words": scores, "dinov2": -scores}, subjects, 6)
    assert found.images == [1, 2, 501, 502, 500, 499] and found.verified == [502, 501, 1, 2]


@pytest.mark.parametrize("seed", range(5))
def test_ransac_finds_a_few_inliers_among_many_wrong_matches(seed):
    random = np.random.default_rng(seed)
    descriptors = random.random((200, 128), np.float32)
    here, there = random.uniform([0, 0, 0.005, 0], [1, 1, 0.02, 2 * np.pi], (2, 200, 4))
    moved = 0.6 * np.exp(0.5j) * (here[:15, :2] @ [1, 1j]) + 0.3
    there[:15] = np.c_[moved.real, moved.imag, 0.6 * here[:15, 2], here[:15, 3] + 0.5]
    points = verify_keypoints(
        *(LocalFeatures(frames, descriptors) for frames in (here, there))
    ).points
    assert 14 <= np.isin(points[:, 0], here[:15, 0]).sum() >= len(points) - 1


def test_a_query_skips_the_longest_lists_but_always_reads_the_rarest_words():
    probes = Probes(*[np.arange(4)] * 3)
    for lengths, kept in [([5, 9, 0, 7], [0, 1, 2, 3]), ([5, 10**6, 0, 7], [0, 2, 3])]:
        assert probes.without_stop_words(np.array(lengths))[0].words.tolist() == kept
    assert probes.without_stop_words(np.array([4, 3, 2, 5]) * 10**6)[0].words.tolist() == [2]
