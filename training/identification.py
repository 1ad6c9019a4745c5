"""Fit the confidence of `identify`, and report its calibration and what each matcher adds.

Each seen picture is asked about in several galleries, drawn at random from the other seen
pictures: small and large, with and without its subject, and with pictures filed under wrong names.
The unseen half is only reported. `--cache` keeps the features and the pair strengths between runs.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from cluster.progress import Progress
from imglean.identification.queries import describe_query
from imglean.identification.settings import IdentifySettings
from imglean.models.instances import JointEmbedder
from processing.clustering.kmeans import kmeans
from processing.retrieval.confidence import Calibration, pair_terms, subject_terms
from processing.retrieval.extraction import INDEXED_POINTS
from processing.retrieval.features import Features
from processing.retrieval.inverted import Probes, inverted_file
from processing.retrieval.matchers import (
    MATCHERS,
    BoundaryMatcher,
    match_embeddings,
    match_keypoints,
)
from processing.retrieval.shortlist import agreeing_signs, shortlist, sign_bits
from processing.retrieval.vocabulary import Vocabulary, centre_count
from processing.weights import FOLDER
from training.arguments import arguments
from training.instances import gallery_for, outcomes, shots

SHIPPED = {"all": MATCHERS, "local": MATCHERS[:2]}
ABLATIONS = [MATCHERS[:1], MATCHERS[1:2], MATCHERS[2:], MATCHERS[::2], MATCHERS[1:]]
COUNT = IdentifySettings().shortlist
GALLERIES = 12  # For each query.
RIDGE = 3e-4  # By cross-validation over the seen subjects.
# Each kind of query's share of the fit, whatever its number. A place's own search results are
# queries too, since the seen places have few others.
SHARES = {
    "places": 1,
    "places gallery": 0.5,
    "sculptures": 2,
    "sculptures distant": 0.4,
    "covers": 0.5,
    "covers distant": 0.4,
    "turntable": 0.4,
    "turntable recoloured": 0.25,
    "products": 1,
    "products retaken": 0.4,
    "photos": 0.6,
}


class Pictures:
    """All shots' features, short list scores and pair strengths, each made once."""

    def __init__(self, data, folder):
        self.data, self.folder, self.shots = data, folder, shots(data)
        self.subjects = np.unique([shot.subject for shot in self.shots], return_inverse=True)[1]
        self.sets = np.array([shot.set for shot in self.shots])
        self.is_gallery = np.array([shot.is_gallery for shot in self.shots])
        self.is_seen = np.array([shot.seen for shot in self.shots])
        self.features, self.boundary_matcher = cache(self._features), cache(self._boundary_matcher)
        self.reach = cache(self._reach)
        (folder / "features").mkdir(parents=True, exist_ok=True)
        size = len(self.shots)
        self.strengths = self._stored("strengths", lambda: np.full((size, size, 3), np.nan, "f4"))

    @cached_property
    def scores(self):
        """By matcher: queries x pictures."""
        scores = {bag: self._stored(bag, lambda bag=bag: self._tf_idf(bag)) for bag in MATCHERS[:2]}
        return scores | {"dinov2": self._stored("dinov2", self._hamming)}

    def save(self):
        np.save(self.folder / "strengths.npy", self.strengths)

    def pair_strengths(self, query, others, matcher):
        strengths = self.strengths[query, :, MATCHERS.index(matcher)]
        for other in others[np.isnan(strengths[others])].tolist():
            mine, theirs = self.features(query), self.features(other)
            if matcher == "words":
                evidence = match_keypoints(mine.words, theirs.words.take(slice(INDEXED_POINTS)))
            elif matcher == "boundaries":
                evidence = self.boundary_matcher(query).match(theirs)
            else:
                evidence = match_embeddings(mine.embedding, theirs.embedding)
            strengths[other] = evidence.strength
        return strengths[others]

    def _reach(self, query):
        """The seen pictures that are worth matching at all. The rest count as unrelated."""
        gallery = np.flatnonzero(self.is_gallery & self.is_seen)
        gallery = gallery[gallery != query]
        scores = {matcher: values[query, gallery] for matcher, values in self.scores.items()}
        found = shortlist(scores, self.subjects[gallery], 2 * COUNT)
        reach = {"words": found.verified, "boundaries": found.images, "dinov2": slice(None)}
        return {
            matcher: np.isin(np.arange(len(self.shots)), gallery[chosen])
            for matcher, chosen in reach.items()
        }

    def _features(self, number):
        file = self.folder / "features" / (shot := self.shots[number]).key
        if not file.exists():
            (embedder := JointEmbedder()).fetch(Progress())
            file.write_bytes(describe_query(shot.read(self.data), embedder).features.packed())
        return Features.unpacked(file.read_bytes())

    def _boundary_matcher(self, number):
        return BoundaryMatcher(self.features(number))

    def _stored(self, name, compute):
        if not (file := self.folder / f"{name}.npy").exists():
            np.save(file, compute())
        return np.load(file)

    def _hamming(self):
        embeddings = np.array([self.features(n).embedding for n in range(len(self.shots))])
        signs = sign_bits(embeddings)
        return np.array([agreeing_signs(embedding, signs) for embedding in embeddings])

    def _tf_idf(self, bag):
        descriptors = [getattr(self.features(n), bag).descriptors for n in range(len(self.shots))]
        indexed = [descriptors[n][:INDEXED_POINTS] for n in np.flatnonzero(self.is_gallery)]
        counts = np.array(list(map(len, indexed)))
        sample = np.vstack([rows[:: max(1, len(rows) // 50)] for rows in indexed])
        k = centre_count(counts.sum())
        vocabulary = Vocabulary(
            *(kmeans(half, k, max_rounds=8).centres for half in np.hsplit(sample, 2))
        )
        starts, postings = inverted_file(map(vocabulary.quantise, indexed), vocabulary.size)
        starts, scores = starts.astype(int), np.zeros((len(self.shots),) * 2, np.float32)
        for query in np.flatnonzero(self.is_seen | ~self.is_gallery):
            if len(descriptors[query]):
                probes = Probes.of(descriptors[query], vocabulary)
                lengths = np.diff(starts)[probes.words]
                firsts = starts[probes.words] - (np.cumsum(lengths) - lengths)
                lists = postings[np.arange(lengths.sum()) + np.repeat(firsts, lengths)]
                idf = Probes.idf(lengths, len(indexed))
                scores[query, self.is_gallery] = probes.scores(lists, lengths, idf, counts)
        return scores


@dataclass(frozen=True)
class Gallery:
    query: int
    pictures: np.ndarray
    subjects: np.ndarray  # What each is filed under.
    truth: int  # The right answer, which none of them need be filed under.


@dataclass(frozen=True)
class Trial:
    query: int
    strengths: np.ndarray  # Pictures x matchers.
    is_same: np.ndarray  # For each picture.
    terms: np.ndarray  # Subjects x terms.
    is_right: np.ndarray  # For each subject.


def random_galleries(pictures, random):
    subjects, seen = pictures.subjects, np.flatnonzero(pictures.is_gallery & pictures.is_seen)
    for query in np.flatnonzero(pictures.is_seen):
        shot, others = pictures.shots[query], seen[seen != query]
        for number in range(GALLERIES):
            is_chosen = random.random(subjects.max() + 1) < random.choice([1, 1, 1, 0.5, 0.2])
            # A query that was edited by script says nothing of real look-alikes.
            is_chosen[subjects[query]] = bool(shot.edit) or number % 4 > 0
            chosen = others[is_chosen[subjects[others]]]
            if random.random() < 0.5:
                chosen = chosen[pictures.sets[chosen] == shot.set]
            if shot.set in ("places", "turntable") and random.random() < 0.3:
                chosen = chosen[random.random(len(chosen)) < 0.4]
            if len(chosen):
                gallery = Gallery(query, chosen, subjects[chosen], subjects[query])
                yield misfiled(gallery, pictures, random) if random.random() < 0.3 else gallery


def misfiled(gallery, pictures, random):
    """The gallery with one of a raw search's faults, in a subject that has many pictures."""
    sizes, own = Counter(gallery.subjects.tolist()), gallery.subjects == gallery.truth
    large = [subject for subject, size in sizes.items() if size >= 10 and subject != gallery.truth]
    if not large:
        return gallery
    subjects, host = gallery.subjects.copy(), random.choice(large)
    if own.sum() > 3:  # A wrong picture, which shows the query's subject.
        subjects[random.choice(np.flatnonzero(own))] = host
    elif own.any():  # A rare view, which rightly belongs there.
        subjects[own] = host
        return replace(gallery, subjects=subjects, truth=host)
    else:  # Junk that looks like the query.
        subjects[pictures.scores["dinov2"][gallery.query, gallery.pictures].argmax()] = host
    return replace(gallery, subjects=subjects)


def whole_galleries(pictures, *, seen):
    """Each query, with the gallery that the benchmark gives it."""
    for query in np.flatnonzero(~pictures.is_gallery & (pictures.is_seen == seen)):
        shot = pictures.shots[query]
        chosen = np.flatnonzero([gallery_for(shot, other) for other in pictures.shots])
        yield Gallery(query, chosen, pictures.subjects[chosen], pictures.subjects[query])


def without_their_subjects(galleries, pictures):
    """The galleries of places and pieces that are present, with those taken out."""
    for gallery in galleries:
        others = gallery.subjects != gallery.truth
        if pictures.sets[gallery.query] in ("places", "sculptures") and not others.all():
            yield replace(
                gallery, pictures=gallery.pictures[others], subjects=gallery.subjects[others]
            )


def trial(gallery, pictures, matchers, *, within_reach):
    query = gallery.query
    scores = {matcher: pictures.scores[matcher][query, gallery.pictures] for matcher in matchers}
    found = shortlist(scores, gallery.subjects, COUNT)
    others, filed = gallery.pictures[found.images], gallery.subjects[found.images]
    strengths = np.zeros((len(others), len(MATCHERS)))
    for matcher in matchers:
        wanted = np.isin(found.images, found.verified) | (matcher != "words")
        if within_reach:
            wanted &= pictures.reach(query)[matcher][others]
        column = MATCHERS.index(matcher)
        strengths[wanted, column] = pictures.pair_strengths(query, others[wanted], matcher)
    listed, numbers = np.unique(filed, return_inverse=True)
    terms = subject_terms(strengths, numbers, np.bincount(gallery.subjects)[filed])
    is_same = pictures.subjects[others] == pictures.subjects[query]
    return Trial(query, strengths, is_same, terms, listed == gallery.truth)


def trial_weights(trials, pictures):
    def kind(shot):
        is_search_result = shot.set == "places" and shot.is_gallery
        return f"{shot.set} {'gallery' if is_search_result else shot.edit}".strip()

    kinds = [kind(pictures.shots[each.query]) for each in trials]
    counts = Counter(kinds)
    return np.array([SHARES[name] / counts[name] for name in kinds]) / sum(SHARES.values())


def conditional_logit(terms, groups, is_right, weights):
    """Fit a choice among each group's rows, or none. Only the last weight may be negative."""

    def loss(values):
        log_odds = (terms @ values).clip(max=60)
        totals = 1 + np.bincount(groups, np.exp(log_odds))
        errors = np.exp(log_odds) / totals[groups] - is_right
        penalised = np.append(values[:-1], 0)
        cost = weights @ np.log(totals) - (weights[groups] * log_odds) @ is_right
        gradient = terms.T @ (weights[groups] * errors)
        return cost + RIDGE * penalised @ penalised, gradient + 2 * RIDGE * penalised

    bounds = [(0, None)] * (terms.shape[1] - 1) + [(None, None)]
    return minimize(loss, np.zeros(terms.shape[1]), jac=True, bounds=bounds).x


def fit(trials, weights):
    pairs = np.vstack([each.strengths for each in trials])
    sizes = np.array([len(each.strengths) for each in trials])
    pair_weights = conditional_logit(
        np.c_[pair_terms(pairs).reshape(len(pairs), -1), np.ones(len(pairs))],
        np.arange(len(pairs)),
        np.concatenate([each.is_same for each in trials]),
        np.repeat(weights / sizes, sizes),
    )
    subject_weights = conditional_logit(
        np.vstack([each.terms for each in trials]),
        np.repeat(np.arange(len(trials)), [len(each.terms) for each in trials]),
        np.concatenate([each.is_right for each in trials]),
        weights,
    )
    return Calibration(pair_weights, subject_weights)


def guesses(calibration, trials):
    """The confidence of each best guess, and whether it is right."""
    found = [(calibration.probabilities(each.terms), each.is_right) for each in trials]
    confidences = np.array([values.max() for values, _ in found])
    return confidences, np.array([is_right[values.argmax()] for values, is_right in found])


def print_calibration(confidences, is_right):
    bins = np.digitize(confidences, [0.1, 0.3, 0.5, 0.7, 0.9])
    error = 0
    for number in np.unique(bins):
        own = bins == number
        stated, actual = confidences[own].mean(), is_right[own].mean()
        error += own.mean() * abs(stated - actual)
        print(f"  {own.sum():4} queries: confidence {stated:.2f}, right {actual:.2f}")
    print(f"  expected calibration error {error:.3f}")


def main():
    options = arguments(
        __doc__, cache={"type": Path, "required": True}, ablations={"action": "store_true"}
    )
    pictures, arrays = Pictures(options.data, options.cache), {}
    galleries = list(random_galleries(pictures, np.random.default_rng(0)))
    unseen = list(whole_galleries(pictures, seen=False))
    variants = {matchers: variant for variant, matchers in SHIPPED.items()}
    for matchers in [*variants, *ABLATIONS * options.ablations]:
        trials = [trial(gallery, pictures, matchers, within_reach=True) for gallery in galleries]
        calibration = fit(trials, trial_weights(trials, pictures))
        tests = [trial(gallery, pictures, matchers, within_reach=False) for gallery in unseen]
        pictures.save()
        confidences, is_right = guesses(calibration, tests)
        asked = [pictures.shots[each.query] for each in tests]
        print(" + ".join(matchers), outcomes(asked, pictures.shots, is_right, confidences > 0.5))
        if variant := variants.get(matchers):
            print_calibration(confidences, is_right)
            absent = [
                trial(gallery, pictures, matchers, within_reach=False)
                for gallery in without_their_subjects(unseen, pictures)
            ]
            named = (guesses(calibration, absent)[0] > 0.5).sum()
            print(f"  with their own place or piece taken out, {named} of {len(absent)} are named")
            arrays[f"{variant}_pairs"] = calibration.pair_weights.astype("f4")
            arrays[f"{variant}_subjects"] = calibration.subject_weights.astype("f4")
    np.savez(FOLDER / "identification.npz", **arrays)


if __name__ == "__main__":
    main()
