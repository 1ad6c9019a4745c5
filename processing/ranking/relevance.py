"""The probability that each picture shows its name, from an image-text model.

A picture shows the thing prominently, shows it among others, shows a thing that is easily confused
with it, or shows something unrelated. A multinomial logistic regression gives the likelihood of
each case. Their shares among the name's pictures are then estimated by expectation maximisation
(Saerens et al., 2002), so a doubtful picture stays in a clean folder, and goes in a noisy one.
"""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats, Integers
from processing.numeric import logistic, logit
from processing.ranking.concepts import Concept
from processing.ranking.rivals import Margins, Terms, margins_of
from processing.weights import load_weights

PROMINENT, INCIDENTAL, CONFUSABLE, UNRELATED = range(4)
_MAX_REFERENCES, _CHUNK = 1000, 4000


@dataclass(frozen=True)
class RelevanceParameters:
    """Chosen on the seen names of `benchmarks.meaning`. The regressions are in `relevance.npz`."""

    pseudo_counts: tuple[float, ...] = (3.0, 0.25, 0.5, 1.0)  # Of the four cases.
    sure_margin: float = -0.5  # From which a picture is a reference for the name's appearance.
    scene_fit: float = 2.5  # From which a word for a place makes a picture a scene.
    sister_margin: float = -1.8  # Under it, the pictures show a thing of the same sort instead.
    few_close_ups: float = 0.15
    text_weight: float = 0.7
    exclusion_slope: float = 8.0
    # A name that the model does not know is cut only if some of its pictures are this alike.
    common_look: float = 0.58
    least_for_a_cut: int = 10
    benefit_of_doubt: float = 1.5  # In log odds.


RELEVANCE = RelevanceParameters()


@dataclass(frozen=True)
class Relevance:
    probability: Floats
    agreement: Floats  # The mean cosine with the most alike of the name's other pictures.
    margins: Margins


def judge_pictures(
    concept: Concept,
    pictures: Floats,
    text_log_odds: Floats,
    candidates: Integers,
    terms: Terms,
    examples: Floats | None = None,
) -> Relevance:
    """Score unit embeddings. Only `candidates`, which passed the filters, shape the model."""
    margins = margins_of(
        concept, pictures, terms, pictures[candidates] if examples is None else examples
    )
    profiles = terms.profiles(pictures)
    text = RELEVANCE.text_weight * (text_log_odds - np.median(text_log_odds[candidates]))
    if margins.is_known:
        features, agreement = case_features(margins, profiles, candidates)
        log_likelihoods = case_log_likelihoods(features)
        log_likelihoods[:, [PROMINENT, INCIDENTAL]] += text[:, None]
        log_odds = _posterior_log_odds(
            log_likelihoods, candidates, _pseudo_counts(margins, candidates)
        )
    else:
        agreement = neighbour_likeness(profiles, candidates)
        log_odds = _by_likeness_alone(agreement, text, candidates)
    if examples is not None:
        agreement = example_likeness(profiles, terms.profiles(examples))
        evidence = np.polyval(load_weights("relevance")["examples"], agreement)
        log_odds = (np.minimum(log_odds, 4) if margins.is_known else text + 1) + evidence
    probability = logistic(log_odds) * logistic(
        RELEVANCE.exclusion_slope * (margins.over_excluded + 0.1)
    )
    return Relevance(probability, agreement, margins)


def case_features(
    margins: Margins, profiles: Floats, candidates: Integers
) -> tuple[Floats, Floats]:
    """The regression's inputs, and each picture's likeness to the name's surest pictures."""
    sure = candidates[margins.over_all[candidates] > RELEVANCE.sure_margin]
    agreement = neighbour_likeness(profiles, sure if len(sure) > 2 else candidates)
    visual = np.zeros(len(profiles))
    if len(sure) > 2:
        relative = np.clip(agreement - np.median(agreement[sure]), -0.5, 0.1)
        visual = 5 * (relative + 0.2) * len(sure) / (len(sure) + 3)
    return np.c_[margin_features(margins), visual], agreement


def margin_features(margins: Margins) -> Floats:
    over_all, over_close = np.clip(margins.over_all, -8, 3), np.clip(margins.over_close, -6, -0.5)
    # A sister term that is also the picture's best caption excludes the name. In a scene, the best
    # caption is something else, and the sister's lead says little.
    by_sister = np.clip(over_close + 1, -2, 0) * np.exp(margins.over_all - margins.over_close)
    hinge, fit = np.minimum(over_all + 2, 0), np.clip(margins.fit, -1.5, 4)
    return np.c_[over_all, hinge, over_close, by_sister, fit, np.clip(margins.scenery, 1, 4)]


def case_log_likelihoods(features: Floats) -> Floats:
    """Pictures x the four cases, up to a constant for each picture."""
    weights = load_weights("relevance")
    return features @ weights["cases"][: features.shape[1]] + weights["case_biases"]


def neighbour_likeness(profiles: Floats, references: Integers) -> Floats:
    """Each picture's mean cosine with the nearest 15% of the references, itself left out."""
    references = references[:: -(-len(references) // _MAX_REFERENCES)]
    if len(references) < 2:
        return np.zeros(len(profiles))
    count = min(int(np.clip(0.15 * len(references), 3, 20)), len(references) - 1)
    means = []
    for rows in np.split(np.arange(len(profiles)), range(_CHUNK, len(profiles), _CHUNK)):
        cosines = np.where(rows[:, None] == references, -1, profiles[rows] @ profiles[references].T)
        means.append(np.partition(cosines, -count, axis=1)[:, -count:].mean(axis=1))
    return np.concatenate(means)


def example_likeness(profiles: Floats, examples: Floats) -> Floats:
    """Each picture's mean cosine with the two nearest examples."""
    return np.sort(profiles @ examples.T, axis=1)[:, -2:].mean(axis=1)


def estimated_shares(log_likelihoods: Floats, pseudo_counts: tuple[float, ...]) -> Floats:
    """The share of each case (column) in a mixture, by expectation maximisation."""
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True))
    shares = np.array(pseudo_counts) / sum(pseudo_counts)
    for _ in range(100):
        counts = shares * ((1 / (likelihoods @ shares)) @ likelihoods) + pseudo_counts
        shares, earlier = counts / counts.sum(), shares
        if np.abs(shares - earlier).max() < 1e-4:
            break
    return shares


def _pseudo_counts(margins: Margins, candidates: Integers) -> tuple[float, ...]:
    """A name with scenes and hardly any close-ups is probably of a thing too small to be seen."""
    scenes = (margins.scenery[candidates] > RELEVANCE.scene_fit).mean()
    close_ups = (margins.over_all[candidates] > RELEVANCE.sure_margin).mean()
    has_sister = np.median(margins.over_close[candidates]) < RELEVANCE.sister_margin
    counts = list(RELEVANCE.pseudo_counts)
    if close_ups < RELEVANCE.few_close_ups and scenes > 1 / 3 and not has_sister:
        counts[INCIDENTAL] += scenes * (len(candidates) + 4)
    return tuple(counts)


def _posterior_log_odds(
    log_likelihoods: Floats, candidates: Integers, counts: tuple[float, ...]
) -> Floats:
    shares = estimated_shares(log_likelihoods[candidates], counts)
    # A picture is left out of its own prior, or in a small folder it would vouch for itself.
    own = np.exp(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True)) * shares
    own *= np.isin(np.arange(len(own)), candidates)[:, None] / own.sum(axis=1, keepdims=True)
    others = np.maximum(shares * (len(candidates) + sum(counts)) - own, counts)
    joint = log_likelihoods + np.log(others)
    right = np.logaddexp(joint[:, PROMINENT], joint[:, INCIDENTAL])
    return right - np.logaddexp(joint[:, CONFUSABLE], joint[:, UNRELATED])


def _by_likeness_alone(likeness: Floats, text: Floats, candidates: Integers) -> Floats:
    """Log odds for a name that the model does not know, from what its pictures have in common."""
    evidence = np.polyval(load_weights("relevance")["neighbours"], likeness) + text
    has_common_look = np.percentile(likeness[candidates], 80) >= RELEVANCE.common_look
    if len(candidates) < RELEVANCE.least_for_a_cut or not has_common_look:
        return logit(0.6 + 0.3 * logistic(evidence / 4))  # They are ranked, and all stay.
    right, wrong = estimated_shares(np.c_[evidence, 0 * evidence][candidates], (4.0, 0.3))
    return evidence + np.log(right / wrong) + RELEVANCE.benefit_of_doubt
