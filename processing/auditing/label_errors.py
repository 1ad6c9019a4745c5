"""Find pictures that have another name's label, and those that belong to no name.

A picture's lead is how much better it fits its label than the best other name, by appearance and
by zero-shot fit. Right labels have leads around their name's median, and wrong ones around minus
the median of their true name. This mixture is fitted to the dataset itself, so evidence that does
not part its names, such as the text of `class 7`, counts for little.
"""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Flags, Floats, Integers
from processing.auditing.evidence import Candidates, Meanings, candidates_for, likeness
from processing.numeric import unit
from processing.ranking.relevance import estimated_shares


@dataclass(frozen=True)
class LabelErrorParameters:
    """Chosen on the seen names of `benchmarks.audit`."""

    rounds: int = 3  # Each leaves the last one's suspects out of what the names look like.
    text_weight: float = 2.0  # Appearance has two features, and the text has one.
    degrees_of_freedom: float = 12  # Of the leads' t-distribution.
    pseudo_counts: tuple[float, float] = (19.0, 1.0)  # Of right and of wrong labels.
    # A name's median lead and its spread are drawn towards those of all, by this many pictures.
    pooled_leads: int = 5
    pooled_spreads: int = 20
    # Lower limits on the spreads, for very uniform names: as a share of the mean lead,
    least_lead_spread: float = 0.15
    least_spreads: tuple[float, float] = (0.06, 0.25)  # and of cosines and of zero-shot fits.
    known_fit: float = 2.0  # The median z-score from which the model knows what a name means.
    least_members: int = 5  # For a name's pictures to show what is typical of it.
    text_veto: float = 1.2  # An outlier's score is at least this times that of its text.
    outlier_by_both: float = -4.5  # In robust standard deviations from the name's median,
    outlier_by_looks: float = -4.0  # and where the model does not know the name.
    stranger: float = 1.4  # Times those, for an outlier that fits another name far better.


LABEL_ERRORS = LabelErrorParameters()
_MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class LabelVerdicts:
    """One value for each picture."""

    best: Integers  # The name that fits best, whatever the label.
    margins: Floats  # The log odds that the label is wrong.
    typicality: Floats  # For the best name, in robust standard deviations.
    is_wrong: Flags
    is_outlier: Flags


def judge_labels(
    embeddings: Floats, labels: Integers, meanings: Meanings | None, disputed: Flags | None = None
) -> LabelVerdicts:
    """Judge pictures by their `labels`, which number the names from 0 without a gap.

    No two may be copies, except those that are `disputed`, which then vouch for no other.
    """
    pictures, rows = unit(embeddings), np.arange(len(labels))
    candidates = candidates_for(pictures, labels, meanings)
    is_known, sizes = _known_names(candidates, labels), np.bincount(labels)
    trusted = undisputed = np.ones(len(labels), bool) if disputed is None else ~disputed
    scores, log_odds = np.zeros(candidates.names.shape), np.zeros(len(labels))
    for _ in range(LABEL_ERRORS.rounds):
        trusted = _with_majorities(trusted, labels)
        looks = likeness(pictures, labels, candidates.names, trusted)
        if len(sizes) > 1:
            scores = _combined(_features(looks, candidates, is_known), candidates.names, trusted)
            log_odds = _log_odds_of_error(scores, candidates.names, trusted)
        columns = scores.argmax(axis=1)
        trusted = ((log_odds < 0) | (columns == 0)) & undisputed
    typicality, limits = _typicality(looks, candidates, is_known, trusted)
    is_outlier = (typicality < limits)[:, 0] & ~(typicality >= limits).any(axis=1)
    can_be_judged = is_known[labels] | (sizes[labels] >= LABEL_ERRORS.least_members)
    is_wrong = (log_odds > 0) & can_be_judged & (columns > 0)
    is_stranger = (typicality < LABEL_ERRORS.stranger * limits)[rows, columns]
    is_outlier = np.where(is_wrong, is_stranger, is_outlier)
    return LabelVerdicts(
        best=candidates.names[rows, columns],
        margins=log_odds,
        typicality=typicality[rows, columns],
        is_wrong=is_wrong & ~is_outlier,
        is_outlier=is_outlier,
    )


def _with_majorities(trusted: Flags, labels: Integers) -> Flags:
    """Most of a name's pictures are right by definition. If fewer are trusted, all are."""
    return trusted | (np.bincount(labels, trusted) < np.bincount(labels) / 2)[labels]


def _known_names(candidates: Candidates, labels: Integers) -> Flags:
    """Whether each name's text fits its pictures."""
    if candidates.fits is None:
        return np.zeros(labels.max() + 1, bool)
    return _medians(candidates.fits[:, 0], labels, labels.max() + 1) >= LABEL_ERRORS.known_fit


def _features(looks: Floats, candidates: Candidates, is_known: Flags) -> Floats:
    """Pictures x candidates x 3. Each kind of evidence stands in for the other where it lacks."""
    has_looks, has_text = ~np.isnan(looks[..., 0]), is_known[candidates.names]
    looks = np.nan_to_num(looks)
    if candidates.fits is None or (both := has_looks & has_text).sum() < 3:
        fits = 0 * looks[..., 0] if candidates.fits is None else candidates.fits * has_text.all()
        return np.dstack([looks, fits])
    fits, ones = candidates.fits[..., None], np.ones((*has_text.shape, 1))

    def predicted(source: Floats, target: Floats) -> Floats:
        source = np.dstack([source, ones])
        return source @ np.linalg.lstsq(source[both], target[both])[0]

    return np.dstack(
        [
            np.where(has_looks[..., None], looks, predicted(fits, looks)),
            np.where(has_text[..., None], fits, predicted(looks, fits)),
        ]
    )


def _combined(features: Floats, names: Integers, trusted: Flags) -> Floats:
    """Pictures x candidates: the features, each weighted by how well it parts the names."""
    weights = []
    for feature in np.moveaxis(features, 2, 0):
        medians, spread = _lead_model(_leads(feature), names[:, 0], trusted)
        weights.append(max(float(np.median(medians[names[:, 0]])), 0) / spread**2)
    weights[2] *= LABEL_ERRORS.text_weight
    return features @ np.array(weights)


def _log_odds_of_error(scores: Floats, names: Integers, trusted: Flags) -> Floats:
    """The posterior log odds that a picture has the label of another name than its own."""
    leads, labels = _leads(scores), names[:, 0]
    rivals = names[np.arange(len(names)), 1 + scores[:, 1:].argmax(axis=1)]
    near, spread = _lead_model(leads, labels, trusted)
    # A wrong label is as often any other name as the true name's closest rival.
    far, far_spread = _lead_model(scores[:, 0] - scores[:, 1:].min(axis=1), labels, trusted)
    near, far = near.clip(0), far.clip(0)
    leads = leads.clip(-far[rivals], near[labels])
    if_wrong = np.logaddexp(
        _log_density(leads + near[rivals], spread), _log_density(leads + far[rivals], far_spread)
    )
    log_ratios = if_wrong - np.log(2) - _log_density(leads - near[labels], spread)
    right, wrong = estimated_shares(np.c_[0 * leads, log_ratios], LABEL_ERRORS.pseudo_counts)
    return log_ratios + np.log(wrong / right)


def _log_density(deviations: Floats, spread: float) -> Floats:
    """Of Student's t-distribution, up to a constant. Its long tails allow for odd pictures."""
    freedom = LABEL_ERRORS.degrees_of_freedom
    return -(freedom + 1) / 2 * np.log1p((deviations / spread) ** 2 / freedom) - np.log(spread)


def _leads(scores: Floats) -> Floats:
    return scores[:, 0] - scores[:, 1:].max(axis=1)


def _lead_model(leads: Floats, labels: Integers, trusted: Flags) -> tuple[Floats, float]:
    """Each name's median lead, and the robust standard deviation about those."""
    leads, labels, count = leads[trusted], labels[trusted], labels.max() + 1
    sizes, overall = np.bincount(labels, minlength=count), np.median(leads)
    medians = _drawn_towards(
        overall, _medians(leads, labels, count), sizes, LABEL_ERRORS.pooled_leads
    )
    spread = _MAD_TO_SD * np.median(np.abs(leads - medians[labels]))
    return medians, float(max(spread, LABEL_ERRORS.least_lead_spread * np.abs(leads).mean(), 1e-6))


def _typicality(
    looks: Floats, candidates: Candidates, is_known: Flags, trusted: Flags
) -> tuple[Floats, Floats]:
    """Pictures x candidates: how like the name's pictures each is, and the limit for outliers.

    It is NaN for an unknown name with too few pictures.
    """
    names, (least_looks, least_text) = candidates.names, LABEL_ERRORS.least_spreads
    by_looks = _robust_scores(looks.mean(axis=2), names, trusted, least_looks)
    is_large = np.bincount(names[:, 0], trusted)[names] >= LABEL_ERRORS.least_members
    by_looks = np.where(is_large, by_looks, np.nan)
    if candidates.fits is None or candidates.best_fits is None:
        return by_looks, np.full(by_looks.shape, LABEL_ERRORS.outlier_by_looks)
    leads, has_text = candidates.fits - candidates.best_fits[:, None] / 2, is_known[names]
    by_text = _robust_scores(leads, names, trusted & has_text[:, 0], least_text)
    # A drawing among photos looks unlike them, and its text still fits.
    by_both = np.maximum((by_looks + by_text) / 2, LABEL_ERRORS.text_veto * by_text)
    return (
        np.where(has_text, np.where(is_large, by_both, by_text), by_looks),
        np.where(has_text, LABEL_ERRORS.outlier_by_both, LABEL_ERRORS.outlier_by_looks),
    )


def _robust_scores(values: Floats, names: Integers, trusted: Flags, least_spread: float) -> Floats:
    """Z-scores against each name's trusted pictures, or against all if the name has too few."""
    usable = trusted & ~np.isnan(values[:, 0])
    own, labels, count = values[usable, 0], names[usable, 0], names.max() + 1
    if len(own) < LABEL_ERRORS.least_members:
        return np.full(values.shape, np.nan)
    sizes = np.bincount(labels, minlength=count)
    is_large = sizes >= LABEL_ERRORS.least_members
    medians = np.where(is_large, _medians(own, labels, count), np.median(own))
    deviations = np.abs(own - medians[labels])
    spreads, pooled = _medians(deviations, labels, count), np.median(deviations)
    spreads = _drawn_towards(pooled, spreads, sizes, LABEL_ERRORS.pooled_spreads)
    return (values - medians[names]) / np.maximum(_MAD_TO_SD * spreads[names], least_spread)


def _medians(values: Floats, labels: Integers, count: int) -> Floats:
    """The median for each label, or 0 for one without values."""
    ordered, sizes = values[np.lexsort((values, labels))], np.bincount(labels, minlength=count)
    starts, medians = (sizes.cumsum() - sizes)[sizes > 0], np.zeros(count)
    halves = (sizes[sizes > 0] - 1) // 2, sizes[sizes > 0] // 2
    medians[sizes > 0] = (ordered[starts + halves[0]] + ordered[starts + halves[1]]) / 2
    return medians


def _drawn_towards(overall: float, values: Floats, sizes: Integers, weight: int) -> Floats:
    return (sizes * values + weight * overall) / (sizes + weight)
