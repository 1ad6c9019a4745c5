"""Split one place's photos into views by content, and train a linear SVM for each view."""

from collections.abc import Callable

import numpy as np

from processing.arrays import Floats, Integers
from processing.clustering.nearest import nearest
from processing.numeric import unit
from processing.retrieval.features import Local
from processing.retrieval.voices import by_words
from processing.svm import LeastSquaresSvm

_LINKS_TRIED = 3
_MAX_EXAMPLES = 100  # Of each of: the view, the place's other views, and pictures at large.
_RIDGE = 0.5


def content_vector(local: Local, centres: Floats) -> Floats:
    """VLAD: for each centre, the way in which the descriptors nearest to it deviate from it."""
    labels, _ = nearest(local.descriptors, centres)
    sums = (labels == np.arange(len(centres))[:, None]) @ (local.descriptors - centres[labels])
    return unit(unit(sums).ravel()).astype(np.float32)


def with_new_photos(views: Integers, vectors: Floats, features: Callable[[int], Local]) -> Integers:
    """Each photo whose view is -1 joins that of a look-alike that it matches, or starts one."""
    views = views.copy()
    for photo in np.flatnonzero(views < 0).tolist():
        placed = np.flatnonzero(views >= 0)
        alike = placed[
            np.argsort(-(vectors @ vectors[photo])[placed], kind="stable")[:_LINKS_TRIED]
        ]
        linked = (views[it] for it in alike if by_words(features(photo), features(it)).log_odds > 0)
        views[photo] = next(linked, views.max() + 1)
    return views


def view_svm(members: Floats, neighbours: Floats, at_large: Floats) -> Floats:
    """A least-squares SVM: its weights, and then its bias. Members score about 1."""
    members = members[:_MAX_EXAMPLES]
    hardest = np.argsort(-neighbours @ members.mean(axis=0), kind="stable")[:_MAX_EXAMPLES]
    train = np.vstack([members, neighbours[hardest], at_large[:_MAX_EXAMPLES]])
    is_member = np.arange(len(train)) < len(members)
    shares = np.where(is_member, is_member.mean(), 1 - is_member.mean())
    duals, bias = LeastSquaresSvm(train @ train.T, _RIDGE * shares).solve(2.0 * is_member - 1)
    return np.append(duals @ train, bias)
