"""Split one place's photos into views by content, and train a linear SVM on VLAD for each view."""

from collections.abc import Callable

import numpy as np

from processing.arrays import Floats, Integers
from processing.clustering.nearest import nearest
from processing.numeric import unit
from processing.retrieval.features import LocalFeatures
from processing.retrieval.matchers import match_keypoints
from processing.svm import LeastSquaresSvm

_LINKS_TRIED = 3
_LINK_STRENGTH = 0.9  # One in 200 pairs of different things passes it.
_MAX_EXAMPLES = 100  # Of each of: the view, the place's other views, and unrelated pictures.
_RIDGE = 0.5


def vlad(local: LocalFeatures, centres: Floats) -> Floats:
    """The intra-normalised VLAD vector: the summed residuals of the descriptors at each centre."""
    labels, _ = nearest(local.descriptors, centres)
    sums = (labels == np.arange(len(centres))[:, None]) @ (local.descriptors - centres[labels])
    return unit(unit(sums).ravel()).astype(np.float32)


def assign_views(
    views: Integers, vectors: Floats, keypoints: Callable[[int], LocalFeatures]
) -> Integers:
    """Give a view to each photo whose view is -1.

    It joins the view of a near neighbour by VLAD that passes verification, or starts a new one.
    """
    views = views.copy()
    for photo in np.flatnonzero(views < 0).tolist():
        placed = np.flatnonzero(views >= 0)
        order = np.argsort(-(vectors @ vectors[photo])[placed], kind="stable")
        linked = (
            views[neighbour]
            for neighbour in placed[order[:_LINKS_TRIED]]
            if match_keypoints(keypoints(photo), keypoints(neighbour)).strength > _LINK_STRENGTH
        )
        views[photo] = next(linked, views.max() + 1)
    return views


def view_svm(members: Floats, neighbours: Floats, unrelated: Floats) -> Floats:
    """The weights, and then the bias, of a least-squares SVM under which members score about 1."""
    members = members[:_MAX_EXAMPLES]
    hardest = np.argsort(-neighbours @ members.mean(axis=0), kind="stable")[:_MAX_EXAMPLES]
    train = np.vstack([members, neighbours[hardest], unrelated[:_MAX_EXAMPLES]])
    is_member = np.arange(len(train)) < len(members)
    shares = np.where(is_member, is_member.mean(), 1 - is_member.mean())
    duals, bias = LeastSquaresSvm(train @ train.T, _RIDGE * shares).solve(2.0 * is_member - 1)
    return np.append(duals @ train, bias)
