"""Hash a picture, and find the copies that two sets of hashed pictures share."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from processing.arrays import Integers, Pixels
from processing.dedup.index import Pair, verify_candidates
from processing.dedup.keypoints import canonical_descriptors, detect_dog_keypoints
from processing.dedup.lsh import codes_of, collisions, in_bands
from processing.dedup.verification import are_copies


def keypoint_codes(rgb: Pixels) -> Integers:
    """The (n, 2) 64-bit words that a picture's copies are looked up by. Unframe it first."""
    keypoints = detect_dog_keypoints(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    return codes_of(canonical_descriptors(keypoints.descriptors))


def copies_between(
    codes: Sequence[Integers], thumbnail_of: Callable[[int], Pixels], first_count: int
) -> list[Pair]:
    """Pairs of copies with one picture among the first `first_count`, and one among the rest.

    Pictures are numbered as in `codes`. A picture with copies in the other set is paired with
    some of them, not with all.
    """
    images = np.repeat(np.arange(len(codes)), [len(own) for own in codes])
    pairs, votes = collisions(*in_bands(images, np.vstack([np.empty((0, 2), "<u8"), *codes])))
    is_across = (pairs < first_count).sum(axis=1) == 1

    def verify(due: list[Pair]) -> list[bool]:
        return [are_copies(thumbnail_of(first), thumbnail_of(second)) for first, second in due]

    verdicts = verify_candidates(pairs[is_across], votes[is_across], verify, {})
    return [pair for pair, is_copy in verdicts.items() if is_copy]
