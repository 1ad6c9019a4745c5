"""Turn a name's SVM scores into probabilities, and cut its ranking within a budget of losses.

An SVM score means little by itself: the worst image of a clean name is still right, and the median
image of a pool of junk is wrong. So each name gets its own Platt scaling, whose slope and offset
are predicted from how its scores lie beside the negatives'. `training/cut.py` fits that predictor.
"""

from collections.abc import Mapping
from dataclasses import astuple, dataclass

import numpy as np

from processing.arrays import Flags, Floats, Integers
from processing.ranking.visual import VisualScores
from processing.weights import load_weights


@dataclass(frozen=True)
class CutParameters:
    """Chosen so that the seen names lose under 2% of their right images in cross-validation."""

    max_probability: float = 0.2  # A likelier image is never dropped.
    loss_budget: float = 0.02  # The expected share of a name's right images that may be dropped.
    doubtful_below: float = 0.6  # Kept images under it get scores from 0.5 up to it.
    wrong_mean: float = 0.25  # Of wrong images' scores, in standard deviations of the negatives'.
    wrong_variance: float = 0.9
    min_spread: float = 1.15  # Broad names stay under it, and half-wrong pools pass it.


CUT = CutParameters()

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_PRIOR_COUNT = 3  # The variance is shrunk as if by this many images that vary as negatives do.
_FEW_NEGATIVES, _AMPLE_NEGATIVES = 10, 400


def visual_log_odds(visual: VisualScores, candidates: Integers, positives: Integers) -> Floats:
    """The log odds that each image is right. The SVM was trained on the rows `positives`."""
    centred = visual.refined - visual.refined[candidates].mean()
    model = {key: array[has_other_names(visual)] for key, array in load_weights("cut").items()}
    return platt_scaled(centred, pool_statistics(visual, candidates, positives), model)


def has_other_names(visual: VisualScores) -> int:
    """1 or 0. Scores lie otherwise beside real negatives, so each case has its own predictor."""
    return int(len(visual.others) >= _FEW_NEGATIVES)


def platt_scaled(scores: Floats, statistics: Floats, model: Mapping[str, Floats]) -> Floats:
    """Log odds from centred scores. Statistics are held to the range that the model has met."""
    inputs = np.append(statistics.clip(model["lowest"], model["highest"]), 1)
    return np.exp(inputs @ model["log_slope"]) * scores + inputs @ model["offset"]


def pool_statistics(visual: VisualScores, candidates: Integers, positives: Integers) -> Floats:
    """Describe the candidates' scores, mostly in standard deviations of the negatives' scores."""
    standard = _standardised(visual)
    scores = standard.plain[candidates]
    count, mean, spread = len(scores), scores.mean(), _spread(scores)
    skew = (((scores - mean) / spread) ** 3).mean()
    quantiles = np.quantile(scores, _QUANTILES)
    # Wrong images score no better than many of the other names' images do.
    outscored = (standard.others[:, None] > quantiles[:3]).sum(axis=0)
    others = len(visual.others)
    return np.array(
        [
            *np.arcsinh([mean, *quantiles]),
            *np.sqrt(outscored / (others + _PRIOR_COUNT)),
            np.log(spread),
            skew,
            count**-0.5,
            _wrong_share_by_moments(mean, spread),
            min(others / _AMPLE_NEGATIVES, 1),
            others / (others + _PRIOR_COUNT),
            np.arcsinh(standard.plain[positives].mean() - mean),
        ]
    )


def is_mixed(visual: VisualScores, candidates: Integers) -> bool:
    """Whether the scores spread more widely than the negatives' do. If not, a cut is at random."""
    return _spread(_standardised(visual).plain[candidates]) >= CUT.min_spread


def _standardised(visual: VisualScores) -> VisualScores:
    negatives = np.concatenate([visual.others, visual.generic])
    centre, scale = negatives.mean(), negatives.std() + 1e-9
    return VisualScores(*((scores - centre) / scale for scores in astuple(visual)))


def _spread(scores: Floats) -> float:
    return float(
        np.sqrt((len(scores) * scores.var() + _PRIOR_COUNT) / (len(scores) + _PRIOR_COUNT))
    )


def _wrong_share_by_moments(mean: float, spread: float) -> float:
    """Right images raise the mean, but only a mix of right and wrong images widens the spread."""
    excess = max(spread**2 - CUT.wrong_variance, 0)
    return excess / (excess + max(mean - CUT.wrong_mean, 0.1) ** 2)


def cut_point(probabilities: Floats, budget: float, max_probability: float) -> float:
    """The probability under which images can go, at an expected loss of `budget` right images."""
    ordered = np.sort(probabilities)
    kept = ordered[np.cumsum(ordered) > budget]
    return float(np.min(kept, initial=max_probability))


def default_cut(probabilities: Floats, candidates: Integers) -> Flags:
    """Whether each image is kept. Only the `candidates` count towards the budget."""
    among = probabilities[candidates]
    return probabilities >= cut_point(among, CUT.loss_budget * among.sum(), CUT.max_probability)


def as_scores(probabilities: Floats, is_kept: Flags) -> Floats:
    """The probabilities, with those of doubtful kept images raised past a half in their order."""
    raised = np.interp(probabilities, [0, CUT.doubtful_below], [0.5, CUT.doubtful_below])
    return np.where(is_kept & (probabilities < CUT.doubtful_below), raised, probabilities)


def as_probabilities(scores: Floats) -> Floats:
    """The inverse of `as_scores`."""
    lowered = np.interp(scores, [0.5, CUT.doubtful_below], [0, CUT.doubtful_below])
    return np.where((scores >= 0.5) & (scores < CUT.doubtful_below), lowered, scores)
