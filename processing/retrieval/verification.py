"""Geometric verification: Lowe's ratio test, RANSAC with local optimisation, and guided matching.

As in Philbin et al. (2007), one pair of frames is a whole hypothesis, so all are tried and nothing
is random. `benchmarks/identification.py` compares this with OpenCV's RANSAC and USAC.
"""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Flags, Floats, Integers
from processing.retrieval.features import LocalFeatures


@dataclass(frozen=True)
class VerificationParameters:
    """Chosen on the seen halves of `covers`, `turntable`, `places` and `sculptures`."""

    max_ratio: float = 0.88  # Of the distances to the nearest and the second nearest descriptor.
    max_matches: int = 300
    # A match may miss a hypothesis by a share of its distance from it, plus some frame sizes.
    keypoint_tolerance: tuple[float, float] = (0.3, 1.5)
    boundary_tolerance: tuple[float, float] = (0.15, 0.6)
    # How far a match's own scale and rotation may be from the hypothesis, and from the refit.
    hypothesis_frame_error: float = 0.5
    refit_frame_error: float = 0.55
    refit_tolerances: tuple[float, ...] = (0.3, 0.18, 0.12)  # Shares of the inliers' spread,
    refit_floor: float = 0.008  # plus this share of the picture's side.
    shear_penalty: float = 0.04
    guided_tolerance: float = 0.06  # Of the picture's side.
    guided_frame_error: float = 0.45
    cells: int = 70  # Along the picture's side. Inliers in one cell count once.
    boundary_bandwidth: float = 0.25  # Of the Gaussian kernel between boundary descriptors.
    boundary_reach: float = 0.8  # In cell sizes: aligned points that are further apart differ.
    least_agreement: float = 0.4  # Of boundaries. Less than this is no evidence.


_VERIFY = VerificationParameters()


@dataclass(frozen=True)
class Verified:
    strength: float
    points: Floats  # Inliers x 4: x and y in the query, then x and y in the other picture.


UNVERIFIED = Verified(0, np.empty((0, 4)))


def nearest_neighbours(
    query: LocalFeatures, other: LocalFeatures
) -> tuple[Floats, Floats, Integers]:
    """Match each keypoint of `other` to its nearest in the query, and apply Lowe's ratio test.

    Returns the matches' frames in the query and in the other picture, and the indices of the mutual
    matches that pass the test, the most distinctive first.
    """
    distances = _squared_distances(other.descriptors, query.descriptors)
    theirs, ours = np.arange(len(distances)), distances.argmin(axis=1)
    nearest = distances[theirs, ours]
    is_mutual = nearest <= distances.min(axis=0)[ours]
    distances[theirs, ours] = np.inf
    ratios = np.sqrt(nearest.clip(0) / (distances.min(axis=1) + 1e-6))
    passing = np.flatnonzero(is_mutual & (ratios < _VERIFY.max_ratio))
    passing = passing[np.argsort(ratios[passing], kind="stable")[: _VERIFY.max_matches]]
    return query.frames[ours], other.frames, passing


def affine_inliers(here: Floats, there: Floats) -> Flags:
    """Which of the matched frames one affine map explains."""
    return _refit_affine(here, there, _ransac(here, there, _VERIFY.keypoint_tolerance))


def guided_matches(here: Floats, there: Floats, inliers: Integers) -> Verified:
    """Guided matching: count all matches that fit the inliers' map, whatever their ratio."""
    if len(inliers) < 3:
        return UNVERIFIED
    mapped = _map_affine(here[inliers], there[inliers], here)
    factors = _scaled_rotations(here, there)
    fits = np.linalg.norm(mapped - there[:, :2], axis=1) < _VERIFY.guided_tolerance
    fits &= np.abs(factors / factors[inliers].mean() - 1) < _VERIFY.guided_frame_error
    fits[inliers] = True
    return distinct_matches(here[fits], there[fits])


def distinct_matches(here: Floats, there: Floats) -> Verified:
    """Count matches. A keypoint with two orientations, or a crowd on one letter, counts once."""
    points = np.c_[here[:, :2], there[:, :2]]
    for columns in (slice(2), slice(2, 4)):
        cells = np.rint(points[:, columns] * _VERIFY.cells) @ [1, 2 * _VERIFY.cells]
        points = points[np.unique(cells, return_index=True)[1]]
    return Verified(len(points), points)


def verify_keypoints(query: LocalFeatures, other: LocalFeatures) -> Verified:
    """Match two sets of keypoints. The strength is the number that agree on one affine map."""
    if min(len(query), len(other)) < 3:
        return UNVERIFIED
    here, there, passing = nearest_neighbours(query, other)
    if len(passing) < 3:
        return UNVERIFIED
    return guided_matches(here, there, passing[affine_inliers(here[passing], there[passing])])


def verify_boundaries(query: LocalFeatures, other: LocalFeatures) -> Verified:
    """Align two objects' boundaries. The strength, from 0 to 1, is how well they then agree."""
    if not len(query) or not len(other):
        return UNVERIFIED
    distances = _squared_distances(query.descriptors, other.descriptors)
    similarity = np.exp(-distances / _VERIFY.boundary_bandwidth)
    if similarity.max(axis=1).mean() + similarity.max(axis=0).mean() < 2 * _VERIFY.least_agreement:
        return UNVERIFIED  # Aligning them can only lower it.
    here, there = query.frames, other.frames[similarity.argmax(axis=1)]
    is_inlier = _ransac(here, there, _VERIFY.boundary_tolerance, similarity.max(axis=1))
    mapped = _map_affine(here[is_inlier], there[is_inlier], here)
    apart = np.abs((mapped @ [1, 1j])[:, None] - other.frames[:, :2] @ [1, 1j])
    sizes = other.frames[:, 2]
    similarity *= apart < _VERIFY.boundary_reach * sizes.clip(np.median(sizes))
    strength = (similarity.max(axis=1).mean() + similarity.max(axis=0).mean()) / 2
    shown = np.flatnonzero(similarity.max(axis=1) > 0.4)
    partners = similarity.argmax(axis=1)[shown]
    return Verified(float(strength), np.c_[here[shown, :2], other.frames[partners, :2]])


def _squared_distances(first: Floats, second: Floats) -> Floats:
    """All pairs. The norms ride along as extra columns, so that one product does everything."""
    left, right = (np.ones((len(part), part.shape[1] + 2), np.float32) for part in (first, second))
    left[:, :-2], left[:, -2] = first, np.einsum("ij,ij->i", first, first)
    right[:, :-2], right[:, -1] = -2 * second, np.einsum("ij,ij->i", second, second)
    return left @ right.T


def _ransac(
    here: Floats, there: Floats, tolerance: tuple[float, float], weights: Floats | None = None
) -> Flags:
    """The inliers of the best similarity transform that a single pair of frames implies."""
    ours, theirs = ((frames[:, 0] + 1j * frames[:, 1]).astype("c8") for frames in (here, there))
    factors = _scaled_rotations(here, there).astype("c8")
    steps = factors[:, None] * (ours - ours[:, None])
    errors = np.abs(theirs - theirs[:, None] - steps)
    agree = errors < tolerance[0] * np.abs(steps) + tolerance[1] * there[:, 2]
    agree &= np.abs(factors / factors[:, None] - 1) < _VERIFY.hypothesis_frame_error
    best = (agree.sum(axis=1) if weights is None else agree @ weights).argmax()
    return agree[best]


def _refit_affine(here: Floats, there: Floats, is_inlier: Flags) -> Flags:
    """Local optimisation: refit an affine map to the inliers, with a falling tolerance."""
    factors = _scaled_rotations(here, there)
    is_alike = np.abs(factors / factors[is_inlier].mean() - 1) < _VERIFY.refit_frame_error
    for share in _VERIFY.refit_tolerances:
        if is_inlier.sum() < 4:
            break
        spread = np.linalg.norm(there[is_inlier, :2].std(axis=0))
        mapped = _map_affine(here[is_inlier], there[is_inlier], here)
        errors = np.linalg.norm(mapped - there[:, :2], axis=1)
        is_inlier = is_alike & (errors < share * spread + _VERIFY.refit_floor)
    return is_inlier


def _scaled_rotations(here: Floats, there: Floats) -> Floats:
    """Each match's change of scale and angle, as a complex factor."""
    return there[:, 2] / here[:, 2] * np.exp(1j * (there[:, 3] - here[:, 3]))


def _map_affine(here: Floats, there: Floats, frames: Floats) -> Floats:
    """Map the positions of `frames` by the least-squares affine map from `here` to `there`.

    Shear is penalised, so that points on one line cannot collapse the plane.
    """
    ours, theirs, wanted = (part[:, :2].astype(float) @ [1, 1j] for part in (here, there, frames))
    centred, target = ours - ours.mean(), theirs - theirs.mean()
    basis = np.stack([centred, centred.conj()], axis=1)
    system = basis.conj().T @ basis
    system += np.diag([1e-12, 1e-12 + _VERIFY.shear_penalty * system[0, 0].real])
    rotation, shear = np.linalg.solve(system, basis.conj().T @ target)
    offsets = wanted - ours.mean()
    mapped = theirs.mean() + rotation * offsets + shear * offsets.conj()
    return np.c_[mapped.real, mapped.imag]
