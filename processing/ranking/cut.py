"""Where to cut a name's ranking: estimate how many of its images are wrong.

Wrong images score as the negatives do. So the scores are fitted as a mixture of that known spread
and one unknown spread above it. A clean set needs none of the first, and a pool of junk mostly it.
"""

import numpy as np

from processing.arrays import Floats
from processing.numeric import logistic

# In standard deviations of the negatives' scores.
_WRONG_MEAN = 0.25  # A pool's wrong images resemble each other a little.
_RIGHT_SPREAD = 0.37  # Of the right images' mean.
_LEAST_RIGHT_MEAN, _LEAST_RIGHT_SPREAD = 1.3, 0.9
_WRONG_VARIANCE = 0.8
_LEAST_MEAN, _LEAST_VARIANCE = 0.35, 1.25  # Under both, the images share no look at all.
_BENEFIT_OF_DOUBT = 6  # As if this many more images were right, which protects small sets.
_DOUBT = 0.3  # An image stays unless its chance of being right is less.


def wrong_count(scores: Floats, negatives: Floats, prior_log_odds: Floats) -> int:
    """How many of the images are probably wrong."""
    values = (scores - negatives.mean()) / (negatives.std() + 1e-9)
    if values.mean() < _LEAST_MEAN and values.var() < _LEAST_VARIANCE:
        return 0  # Any cut would be at random.
    # Where the two kinds overlap, the fit can slide to either. The moments hold it in place.
    share = _wrong_share_by_moments(values)
    least = 0.87 * share if share > 0.5 else 0.0
    if not least and values.mean() < _LEAST_RIGHT_MEAN:
        share = 0.0  # The look is too weak to pick out a few wrong images.
    by_look, with_text = (_wrong_share_by_fit(values, it * prior_log_odds) for it in (0, 1))
    most = share + max(with_text - by_look, 0)
    return round(min(max(with_text, least), most) * len(values))


def _wrong_share_by_moments(values: Floats) -> float:
    """Right images raise the mean, but only a mix of right and wrong widens the spread.

    So a clean but varied name, whose scores are all a little high, has none wrong.
    """
    chance_excess = _WRONG_VARIANCE / np.sqrt(2 * len(values))
    excess = max(values.var() - _WRONG_VARIANCE - chance_excess, 0)
    return float(excess / (excess + max(values.mean() - _WRONG_MEAN, 0.1) ** 2))


def _wrong_share_by_fit(values: Floats, prior_log_odds: Floats) -> float:
    right = np.where(values > np.median(values), 0.9, 0.4)
    for _ in range(200):
        share = (right.sum() + _BENEFIT_OF_DOUBT) / (len(values) + _BENEFIT_OF_DOUBT + 1e-6)
        mean = max(np.average(values, weights=right + 1e-9), _LEAST_RIGHT_MEAN)
        # Tied to the mean, or one wide spread could explain a mixed pool by itself.
        spread = max(_RIGHT_SPREAD * mean, _LEAST_RIGHT_SPREAD)
        # Below the negatives' mean, a wide spread must not win the far tail back.
        above = np.maximum(values, 0)
        evidence = ((above - _WRONG_MEAN) ** 2 - ((above - mean) / spread) ** 2) / 2 - np.log(
            spread
        )
        right = logistic(evidence + np.log(share / (1 - share)) + prior_log_odds)
    return float((right < _DOUBT).mean())


def calibrated(log_odds: Floats, among: Floats, wrong: int) -> Floats:
    """Scores from 0 to 1 in the order of `log_odds`, with `wrong` of those `among` under a half."""
    ordered = np.sort(among)
    padded = np.concatenate([ordered[:1] - 1, ordered, ordered[-1:] + 1])
    return logistic(log_odds - padded[wrong : wrong + 2].mean())
