"""Hashing, verifying and grouping copies, on scikit-learn's two photos and generated pictures."""

from random import Random

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from sklearn.datasets import load_sample_images

from processing.dedup.choice import best_copy
from processing.dedup.colour import is_grey
from processing.dedup.frames import unframed
from processing.dedup.grouping import groups_of, offered_pairs, verify_candidates, votes_needed
from processing.dedup.hashing import keypoint_codes
from processing.dedup.keypoints import ORIENTATIONS, detect_dog_keypoints, in_each_orientation
from processing.dedup.lsh import _sorted_rows, collisions, in_bands
from processing.dedup.signatures import CodeIndex, Suspect, signature_of
from processing.dedup.verification import are_copies
from processing.images.decoding import decode
from processing.images.thumbnails import thumbnail_of
from tests.support import edits
from tests.support.collection import painting
from tests.support.pictures import encoded

PAGODA, FLOWER = map(Image.fromarray, load_sample_images().images)


def thumbnail(image):
    return decode(thumbnail_of(encoded(image, quality=88))).rgb


def codes(image):
    return keypoint_codes(unframed(decode(encoded(image, quality=88), 224).rgb))


def oriented(pixels, orientation):
    swap, x, y = orientation
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if swap else pixels)[::y, ::x])


@pytest.mark.parametrize("edit", [*edits.EDITS, edits.retouched, edits.reposted])
def test_an_edited_photo_is_matched_with_its_original_and_no_other(edit):
    originals = PAGODA, FLOWER
    index = CodeIndex(list(map(codes, originals)))
    signatures = [signature_of(unframed(thumbnail(image))) for image in originals]
    for number in range(6):
        copy, expected = edit(originals[number % 2], Random(number)), [not number % 2, number % 2]
        assert index.candidates(codes(copy))[0] == number % 2
        assert [are_copies(thumbnail(image), thumbnail(copy)) for image in originals] == expected
        assert list(map(Suspect(unframed(thumbnail(copy))).is_copy_of, signatures)) == expected


@pytest.mark.parametrize("number", range(8))
def test_descriptors_and_verdicts_follow_each_turn_and_mirroring(number):
    grey = painting(1, 112)[..., 0]
    expected = in_each_orientation(detect_dog_keypoints(grey).descriptors)[number]
    found = detect_dog_keypoints(oriented(grey, ORIENTATIONS[number])).descriptors
    assert np.median((expected @ found.T).max(axis=1)) > 0.999
    crop = oriented(np.asarray(PAGODA)[40:, 70:], ORIENTATIONS[number])
    assert are_copies(np.asarray(PAGODA), crop)
    assert are_copies(crop, np.asarray(PAGODA))


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (300, 2), (9, 9), (200, 200), (20, 400)])
def test_blank_and_tiny_pictures_are_hashed_and_match_nothing(size):
    blank = np.full((*size, 3), 90, np.uint8)
    noise = np.random.default_rng(0).integers(256, size=blank.shape, dtype=np.uint8)
    assert keypoint_codes(blank).shape == (0, 2)
    assert keypoint_codes(noise).shape[1] == 2
    assert not are_copies(blank, noise)
    assert not are_copies(noise, np.asarray(FLOWER))
    assert CodeIndex([keypoint_codes(blank)]).candidates(keypoint_codes(blank)) == []
    assert not Suspect(noise).is_copy_of(signature_of(blank))
    assert not Suspect(blank).is_copy_of(signature_of(noise))


@pytest.mark.parametrize("shape", [(100, 100), (45, 130), (130, 60)])
@pytest.mark.parametrize("share", [0.08, 0.15])
def test_frames_of_a_fixed_camera_with_other_subjects_are_no_copies(shape, share):
    mask = Image.new("L", shape)
    ImageDraw.Draw(mask).ellipse((0, 0, *shape), 255)
    subjects = [Image.fromarray(painting(seed)).resize(shape) for seed in (1, 2)]
    first, second = (edits.with_subject(PAGODA, item, mask, share, Random(0)) for item in subjects)
    assert not are_copies(thumbnail(first), thumbnail(second))
    assert not are_copies(thumbnail(first), thumbnail(PAGODA))
    assert are_copies(thumbnail(first), thumbnail(edits.watermarked(first, Random(0))))


def ball(seed):
    """A view of a faintly mottled ball: the outline and the highlights stay as it turns."""
    y, x = np.mgrid[-1:1:320j, -1:1:320j]
    mottle = cv2.resize(np.random.default_rng(seed).normal(0, 8, (16, 16)), (320, 320))
    shade = 170 - 60 * (x**2 + y**2) + mottle
    for across, down, size in ((0.2, 0.3, 0.01), (-0.3, 0.1, 0.004), (0.1, -0.4, 0.006)):
        shade += 70 * np.exp(-((x - across) ** 2 + (y - down) ** 2) / size)
    shade = np.where(np.hypot(x, y * 1.1) < 0.8, shade, 25)[..., None] * [1, 0.7, 0.4]
    return Image.fromarray(shade.astype(np.uint8)).filter(ImageFilter.GaussianBlur(1))


def test_views_of_a_round_object_are_no_copies():
    assert not are_copies(thumbnail(ball(0)), thumbnail(ball(1)))
    assert are_copies(thumbnail(ball(0)), thumbnail(edits.varied(ball(0), 20)))


def test_a_twin_with_one_part_in_another_colour_is_no_copy():
    twin = np.array(FLOWER.convert("YCbCr"))
    twin[:, 290:350, 1:] = twin[:, 290:350, :0:-1]
    assert not are_copies(
        thumbnail(FLOWER), thumbnail(Image.fromarray(twin, "YCbCr").convert("RGB"))
    )


def test_a_copy_in_colour_is_kept_before_a_larger_grey_one():
    greys = [is_grey(thumbnail(image)) for image in (FLOWER.convert("L"), FLOWER)]
    assert greys == [True, False]
    assert best_copy([900, 400], [900, 400], [90, 40], greys) == 1
    assert best_copy([900, 400], [900, 400], [90, 40], [True, True]) == 0


def resolved(pairs, votes, kind_of, known=None):
    """The groups that are found if images of one kind are copies, and the pairs asked about."""
    asked = []

    def verify(due):
        asked.extend(due)
        return [kind_of(first) == kind_of(second) for first, second in due]

    verdicts = verify_candidates(pairs, votes, verify, known or {})
    groups = groups_of([((a,), (b,)) for (a, b), is_copy in verdicts.items() if is_copy])
    return {image: least for (image,), (least,) in groups.items()}, asked, verdicts


def colliding(all_codes):
    images = np.repeat(np.arange(len(all_codes)), [len(own) for own in all_codes])
    pairs, votes = collisions(*in_bands(images, np.vstack(all_codes)))
    pairs, votes = offered_pairs(np.vstack([pairs, pairs[:, ::-1]]), np.tile(votes, 2), 8)
    assert len(pairs) <= 12 * len(all_codes)
    pairs, firsts = np.unique(pairs, axis=0, return_index=True)
    return pairs, votes[firsts]


def random_codes(random, count):
    return random.integers(2**64, size=(count, 2), dtype=np.uint64)


@pytest.mark.parametrize("count", [8, 50, 500])
def test_tight_clusters_of_copies_become_one_group_with_linear_work(count):
    random = np.random.default_rng(0)
    shared, own = random_codes(random, 2), [random_codes(random, 20) for _ in range(2)]
    pairs, votes = colliding([np.vstack([shared, own[n * 2 // count]]) for n in range(count)])
    groups, asked, verdicts = resolved(pairs, votes, lambda _: 0)
    assert groups == dict.fromkeys(range(count), 0)
    assert len(set(asked)) == len(asked) <= 3 * count + 3
    order = random.permutation(len(pairs))
    assert resolved(pairs[order], votes[order], lambda _: 0)[2] == verdicts
    assert resolved(pairs, votes, lambda _: 0, verdicts)[:2] == (groups, [])


def test_a_copy_is_found_among_many_frames_with_one_backdrop():
    random = np.random.default_rng(0)
    backdrop, subjects = random_codes(random, 22), [random_codes(random, 4) for _ in range(300)]
    pairs, votes = colliding([np.vstack([backdrop, own]) for own in [*subjects, subjects[100]]])
    groups, asked, _ = resolved(pairs, votes, lambda image: 100 if image == 300 else image)
    assert groups == {100: 100, 300: 100}
    assert len(asked) <= 4 * 301


def test_a_known_copy_stands_though_it_is_no_longer_a_candidate():
    pairs, known = np.array([[1, 2], [3, 4]]), {(2, 3): True, (0, 1): True, (4, 5): False}
    groups, asked, verdicts = resolved(pairs, np.array([50, 50]), lambda _: 0, known)
    assert (groups, asked) == (dict.fromkeys(range(5), 0), [(1, 2), (3, 4)])
    assert (4, 5) not in verdicts


def test_more_images_need_more_votes():
    assert [votes_needed(count) for count in (10, 7999, 8000, 10**6)] == [8, 8, 12, 36]


def test_rows_are_sorted_as_by_all_three_columns():
    random = np.random.default_rng(0)
    keys = random.integers(2**24, size=9, dtype=np.uint64)[random.integers(9, size=3000)]
    hashes = random.integers(40, size=3000, dtype=np.uint64) << np.uint64(58)
    hashes |= random.integers(3, size=3000, dtype=np.uint64)
    images = random.integers(5, size=3000, dtype=np.uint64)
    assert (_sorted_rows(keys, hashes, images) == np.lexsort((images, hashes, keys))).all()
