"""Choose the few indexed images that are worth matching in full, from each matcher's scores."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from processing.arrays import Floats, Integers

_SUBJECTS = 3  # No subject takes more than this part of a list, so that its rivals are seen too.


@dataclass(frozen=True)
class Shortlist:
    images: list[int]
    verified: list[int]  # Those of them whose keypoints are matched, which is the costly part.


def shortlist(scores: Mapping[str, Floats], subjects: Integers, count: int) -> Shortlist:
    """Join the best `count` images by each matcher's score. At most `count` are to be verified.

    `subjects` numbers what each image shows. An image with -1 is passed over.
    """
    lists = {matcher: _best(values, subjects, count) for matcher, values in scores.items()}
    verified = dict.fromkeys([*lists.get("dinov2", [])[: count // 3], *lists.get("words", [])])
    images = dict.fromkeys(image for best in lists.values() for image in best)
    return Shortlist(list(images), list(islice(verified, count)))


def sign_bits(embedding: Floats) -> Integers:
    """An embedding's signs, packed into bytes."""
    return np.packbits(embedding > 0, axis=-1)


def agreeing_signs(query: Floats, signs: Integers) -> Floats:
    """For each row of `sign_bits`, the number of bits that it shares with the query's."""
    return np.bitwise_count(~signs ^ sign_bits(query)).sum(axis=1, dtype=np.int32).astype("f4")


def _best(scores: Floats, subjects: Integers, count: int) -> list[int]:
    chosen, taken = list[int](), Counter[int]()
    most = -(-count // _SUBJECTS)
    order = np.argsort(-scores, kind="stable")
    order = order[subjects[order] >= 0]
    while len(order) and len(chosen) < count:
        image, order = int(order[0]), order[1:]
        chosen.append(image)
        taken[subject := subjects[image]] += 1
        if taken[subject] == most:
            order = order[subjects[order] != subject]
    return chosen
