"""Hash a picture, so that its copies can be looked up."""

import cv2

from processing.arrays import Integers, Pixels
from processing.dedup.keypoints import canonical_descriptors, detect_dog_keypoints
from processing.dedup.lsh import codes_of


def keypoint_codes(rgb: Pixels) -> Integers:
    """The (n, 2) 64-bit words that a picture's copies are looked up by. Unframe it first."""
    keypoints = detect_dog_keypoints(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    return codes_of(canonical_descriptors(keypoints.descriptors))
