"""Geometric verification: how many matched features one change of view explains."""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Flags, Floats
from processing.retrieval.features import Local

_RATIO = 0.88
_MAX_PAIRS = 300


@dataclass(frozen=True)
class Verified:
    strength: float
    points: Floats  # Rows of x and y in the query, then x and y in the match.


NOTHING = Verified(0, np.empty((0, 4)))


def verify_words(query: Local, other: Local) -> Verified:
    """The strength counts the verified points, each by how distinctive its match is."""
    if min(len(query.places), len(other.places)) < 3:
        return NOTHING
    gaps = _squared_gaps(other.descriptors, query.descriptors)
    theirs, ours = np.arange(len(gaps)), gaps.argmin(axis=1)
    best = gaps[theirs, ours]
    is_mutual = best <= gaps.min(axis=0)[ours]
    gaps[theirs, ours] = np.inf
    ratios = np.sqrt(best.clip(0) / (gaps.min(axis=1) + 1e-6))
    theirs = np.flatnonzero(is_mutual & (ratios < _RATIO))
    theirs = theirs[np.argsort(ratios[theirs], kind="stable")[:_MAX_PAIRS]]
    here, there = query.places[ours[theirs]], other.places[theirs]
    if len(theirs) < 3:
        return NOTHING
    inliers = np.flatnonzero(_refitted(here, there, _best_hypothesis(here, there, 0.3, 1.5)))
    # A keypoint with two orientations, or a crowd on one letter, is a single piece of evidence.
    for places in (here, there):
        cells = np.rint(places[inliers, :2] * 70) @ [1, 100]
        inliers = inliers[np.sort(np.unique(cells, return_index=True)[1])]
    weights = np.interp(ratios[theirs[inliers]], [0.6, _RATIO], [1, 0.4])
    return Verified(float(weights.sum()), np.c_[here[inliers, :2], there[inliers, :2]])


def verify_boundaries(query: Local, other: Local) -> Verified:
    """The strength, from 0 to 1, is how well the two boundaries agree where they lie together."""
    if not len(query.places) or not len(other.places):
        return NOTHING
    likeness = np.exp(-_squared_gaps(query.descriptors, other.descriptors) / 0.25)
    nearest = likeness.argmax(axis=1)
    here, there = query.places, other.places[nearest]
    weights = likeness.max(axis=1)
    is_inlier = _best_hypothesis(here, there, 0.15, 0.6, weights)
    mapped = _affine(here[is_inlier], there[is_inlier], here)
    apart = np.abs((mapped @ [1, 1j])[:, None] - other.places[:, :2] @ [1, 1j])
    likeness *= apart < 0.8 * other.places[:, 2].clip(np.median(other.places[:, 2]))
    strength = (likeness.max(axis=1).mean() + likeness.max(axis=0).mean()) / 2
    shown = np.flatnonzero(likeness.max(axis=1) > 0.4)
    return Verified(
        float(strength), np.c_[here[shown, :2], other.places[likeness.argmax(axis=1)[shown], :2]]
    )


def _squared_gaps(first: Floats, second: Floats) -> Floats:
    gaps = first @ (-2 * second).T
    gaps += np.einsum("ij,ij->i", first, first)[:, None]
    gaps += np.einsum("ij,ij->i", second, second)
    return gaps


def _best_hypothesis(
    here: Floats, there: Floats, slack: float, reach: float, weights: Floats | None = None
) -> Flags:
    """Each pair of features implies a shift, scale and turn (Philbin et al. 2007)."""
    ours, theirs = ((it[:, 0] + 1j * it[:, 1]).astype("c8") for it in (here, there))
    factors = (there[:, 2] / here[:, 2] * np.exp(1j * (there[:, 3] - here[:, 3]))).astype("c8")
    steps = factors[:, None] * (ours - ours[:, None])
    errors = np.abs(theirs - theirs[:, None] - steps)
    agree = errors < slack * np.abs(steps) + reach * there[:, 2]
    agree &= np.abs(factors / factors[:, None] - 1) < 0.5
    best = (agree.sum(axis=1) if weights is None else agree @ weights).argmax()
    return agree[best]


def _refitted(here: Floats, there: Floats, is_inlier: Flags) -> Flags:
    """An affine map, with room for depth and perspective, and then a tighter one."""
    turns = np.exp(1j * (there[:, 3] - here[:, 3])) * there[:, 2] / here[:, 2]
    is_alike = np.abs(turns / turns[is_inlier].mean() - 1) < 0.55
    for share in (0.3, 0.18, 0.12):
        if is_inlier.sum() < 4:
            break
        extent = np.linalg.norm(there[is_inlier, :2].std(axis=0))
        errors = np.linalg.norm(
            _affine(here[is_inlier], there[is_inlier], here) - there[:, :2], axis=1
        )
        is_inlier = is_alike & (errors < share * extent + 0.008)
    return is_inlier


def _affine(here: Floats, there: Floats, places: Floats) -> Floats:
    """Maps `places`. It leans to a similarity, so that points on a line cannot squash the plane."""
    ours, theirs, all_ours = (it[:, :2].astype(float) @ [1, 1j] for it in (here, there, places))
    centred, target = ours - ours.mean(), theirs - theirs.mean()
    basis = np.stack([centred, centred.conj()], axis=1)
    system = basis.conj().T @ basis
    system += np.diag([1e-12, 1e-12 + 0.04 * system[0, 0].real])
    turn, shear = np.linalg.solve(system, basis.conj().T @ target)
    mapped = (
        theirs.mean() + turn * (all_ours - ours.mean()) + shear * (all_ours - ours.mean()).conj()
    )
    return np.c_[mapped.real, mapped.imag]
