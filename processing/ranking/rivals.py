"""Zero-shot margins: how much better a picture fits its name than the name's rivals.

All similarities are z-scores over the vocabulary, for each picture. That frees them from the scale
of one model, and from how easy a picture is to caption at all.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from processing.arrays import Flags, Floats, Integers
from processing.numeric import unit
from processing.ranking.concepts import Concept
from processing.ranking.lexicon import load_lexicon

_CHUNK = 2000


@dataclass(frozen=True)
class RivalParameters:
    """Set by reading the margins of the seen names. Distances are in standard deviations."""

    close_rivals: int = 16  # The things nearest in text space, which exclude the name.
    most_kinds: int = 25  # Of such a thing, for its kinds to exclude the name too.
    kind_penalty: float = 0.5  # For fitting a narrower term, and not the name itself.
    head_bonus: float = 0.6  # "Tiger" must only nearly beat "white tiger".
    sense_slack: float = 1.1  # How far another sense may lead. A fruit looks like its tree.
    supported: float = -1.5  # The margin from which a picture supports a name.
    least_support: float = 0.12  # The share of its pictures that makes an unfamiliar name known.
    translation: float = 0.9  # The cosine from which a familiar word translates a foreign one.
    suggestion_slack: float = 1.5  # How far a suggested name may be behind the best word.
    broader_bonus: float = 1.2  # "Cat" is a more useful suggestion than "tabby cat".
    least_suggestion: float = 4.0
    profile_width: int = 200


RIVALS = RivalParameters()


@dataclass(frozen=True)
class Margins:
    """One value for each picture."""

    fit: Floats  # The z-score of the name, or of its best narrower term.
    over_all: Floats  # Its lead over the best rival of any sort,
    over_close: Floats  # over the best sister term or broader term,
    over_excluded: Floats  # and over other senses and the things that do not count.
    scenery: Floats  # The z-score of the best word for a place, people or a kind of page.
    is_known: bool  # Whether the model knows the name well enough to judge by it.
    suggestions: list[str | None]  # What else each picture shows,
    suggestion_margins: Floats  # and that name's lead.


class Terms:
    """The vocabulary and then the run's names: all that a name can be compared with."""

    def __init__(self, names: Mapping[str, Concept], embeddings: Mapping[str, Floats]) -> None:
        """`embeddings` has a unit vector for each vocabulary word and each concept's phrases."""
        lexicon, self.embeddings = load_lexicon(), embeddings
        self.vocabulary_size = len(lexicon.vocabulary)
        self.labels = [*lexicon.vocabulary, *names]
        phrases = [*lexicon.vocabulary, *(c.sense_phrase or c.phrases[0] for c in names.values())]
        self.matrix = np.array([embeddings[phrase] for phrase in phrases])
        own = [[] if sense is None else [sense] for sense in lexicon.vocabulary.values()]
        own += [concept.main_senses for concept in names.values()]
        self.own_senses = own
        self.is_thing = np.array([bool(senses) for senses in own])
        self.is_thing[self.vocabulary_size :] = [c.is_familiar for c in names.values()]
        self.is_scenery = ~self.is_thing & (np.arange(len(own)) < self.vocabulary_size)
        # A term falls under its own senses and their ancestors, and a phrase under its head's.
        heads = [None] * self.vocabulary_size + [concept.head for concept in names.values()]
        self._under: dict[int, list[int]] = defaultdict(list)
        self._by_sense: dict[int, list[int]] = defaultdict(list)
        self._by_word: dict[str, list[int]] = defaultdict(list)
        words = [*lexicon.vocabulary, *(concept.word for concept in names.values())]
        for term, (senses, head, word) in enumerate(zip(own, heads, words, strict=True)):
            self._by_word[word].append(term)
            for sense in senses:
                self._by_sense[sense].append(term)
            for sense in lexicon.with_ancestors(senses or lexicon.main_senses(head or "")):
                self._under[sense].append(term)

    def under(self, senses: Iterable[int]) -> Flags:
        """The terms that are one of the senses, or a kind of it."""
        return self._flags(term for sense in senses for term in self._under.get(sense, ()))

    def above(self, senses: Iterable[int]) -> Flags:
        """The terms that are one of the senses, or broader."""
        ancestors = load_lexicon().with_ancestors(senses)
        return self._flags(term for sense in ancestors for term in self._by_sense.get(sense, ()))

    def spelled(self, word: str) -> Flags:
        return self._flags(self._by_word.get(word, ()))

    def profiles(self, pictures: Floats) -> Floats:
        """Unit vectors of what pictures show. What all pictures share is left out of them."""
        return unit(pictures @ self._principal_axes)

    @cached_property
    def _principal_axes(self) -> Floats:
        words = self.matrix[: self.vocabulary_size]
        centred = words - words.mean(axis=0)
        return np.linalg.eigh(centred.T @ centred)[1][:, -RIVALS.profile_width :]

    def _flags(self, terms: Iterable[int]) -> Flags:
        flags = np.zeros(len(self.labels), bool)
        flags[list(terms)] = True
        return flags


class Fits:
    """The z-scores of some pictures with every term, and with any other phrase."""

    def __init__(self, pictures: Floats, terms: Terms) -> None:
        self._pictures, self._terms = pictures, terms
        cosines = pictures @ terms.matrix.T
        general = cosines[:, : terms.vocabulary_size]
        self._mean, self._spread = general.mean(axis=1), general.std(axis=1) + 1e-9
        self.terms = (cosines - self._mean[:, None]) / self._spread[:, None]

    def best_phrase(self, phrases: Iterable[str | None]) -> Floats:
        cosines = [self._pictures @ self._terms.embeddings[phrase] for phrase in phrases if phrase]
        return (np.max(cosines, axis=0, initial=-np.inf) - self._mean) / self._spread

    def best_term(self, among: Flags) -> Floats:
        return self.terms.max(axis=1, where=among, initial=-np.inf)


def chunked_fits(pictures: Floats, terms: Terms) -> Iterator[Fits]:
    return (Fits(pictures[at : at + _CHUNK], terms) for at in range(0, len(pictures), _CHUNK))


@dataclass(frozen=True)
class _Roles:
    kinds: Flags  # Terms that count as the name.
    rivals: Flags
    close: Flags
    is_known: bool


def margins_of(concept: Concept, pictures: Floats, terms: Terms, sample: Floats | None) -> Margins:
    """Judge pictures by a name. A `sample` of them settles which sense and aliases it has."""
    sampled = None if sample is None else Fits(sample[:: -(-len(sample) // _CHUNK)], terms)
    roles = _roles(concept, terms, sampled)
    is_whole = sample is not None and len(sample) <= _CHUNK and np.array_equal(sample, pictures)
    columns: list[tuple[Floats, ...]] = []
    suggestions: list[str | None] = []
    for fits in [sampled] if sampled and is_whole else chunked_fits(pictures, terms):
        fit = _fit(concept, fits, roles.kinds)
        close = np.maximum(
            fits.best_term(roles.close),
            fits.best_phrase([concept.head]) + RIVALS.head_bonus * concept.is_familiar,
        )
        over_close = fit - close
        if concept.is_described:  # A phrase with the name in it partly fits any sense of the name.
            described = np.mean([fits.best_phrase([phrase]) for phrase in concept.phrases], axis=0)
            lead = described - fits.best_phrase([concept.text])
            over_close = np.minimum(over_close, lead)
        over_all = np.minimum(fit - fits.best_term(roles.rivals), over_close)
        over_excluded = fits.best_phrase(concept.phrases) - fits.best_phrase(concept.exclusions)
        if concept.definition:
            lead = _lead_of_pinned_sense(concept, fits, terms, roles)
            over_excluded = np.minimum(over_excluded, (lead + RIVALS.sense_slack) / 2)
        others, other_fits = _suggestions(fits, terms, roles.rivals)
        suggestions += [terms.labels[term] if term >= 0 else None for term in others]
        columns.append(
            (
                fit,
                over_all,
                over_close,
                over_excluded,
                fits.best_term(terms.is_scenery),
                other_fits - fit,
            )
        )
    fit, over_all, over_close, over_excluded, scenery, leads = map(
        np.concatenate, zip(*columns, strict=True)
    )
    return Margins(
        fit, over_all, over_close, over_excluded, scenery, roles.is_known, suggestions, leads
    )


def _fit(concept: Concept, fits: Fits, kinds: Flags) -> Floats:
    return np.maximum(
        fits.best_phrase(concept.phrases), fits.best_term(kinds) - RIVALS.kind_penalty
    )


def _lead_of_pinned_sense(concept: Concept, fits: Fits, terms: Terms, roles: _Roles) -> Floats:
    """Its lead over the other senses' definitions and kinds. The bare name, which fits every sense,
    plays no part, and the phrase that contains it counts for less."""
    own = np.maximum(
        fits.best_phrase([concept.definition]), fits.best_phrase([concept.sense_phrase]) - 1
    )
    own = np.maximum(own, fits.best_term(roles.kinds & ~terms.spelled(concept.word)))
    other_kinds = terms.under(load_lexicon().senses(concept.word)) & roles.rivals
    return own - np.maximum(fits.best_phrase(concept.other_senses), fits.best_term(other_kinds))


def _roles(concept: Concept, terms: Terms, fits: Fits | None) -> _Roles:
    nearness = terms.matrix @ terms.embeddings[concept.sense_phrase or concept.phrases[0]]
    itself = terms.spelled(concept.word)
    kinds = terms.under(_meant_senses(concept, terms, nearness, fits))
    exempt, is_known = kinds | itself, True
    if concept.is_described:  # It may narrow the name, which is then a rival like any other.
        exempt[: terms.vocabulary_size] &= ~itself[: terms.vocabulary_size]
        kinds = np.zeros_like(kinds)
    elif not concept.is_familiar and fits:
        best = np.where(exempt, -np.inf, fits.terms)[:, : terms.vocabulary_size]
        supports = _fit(concept, fits, kinds) - best.max(axis=1) > RIVALS.supported
        is_known = bool(supports.mean() >= RIVALS.least_support)
        # The model may know a rare species only as "sparrow", which then is no rival of it.
        counts = np.bincount(best[supports].argmax(axis=1), minlength=len(kinds))
        aliases = counts >= max(0.2 * supports.sum(), 1)
        if is_known and concept.head is None and not kinds.any():
            kinds |= aliases & (nearness >= np.percentile(nearness, 98))
        exempt |= kinds
    things = np.flatnonzero(terms.is_thing & ~exempt)
    close = np.zeros_like(exempt)
    for term in things[np.argsort(-nearness[things], kind="stable")[: RIVALS.close_rivals]]:
        # A poodle is no more a cat than a dog is. All of "food" would be too much, though.
        its_kinds = terms.under(terms.own_senses[term])
        close |= its_kinds & (its_kinds[: terms.vocabulary_size].sum() <= RIVALS.most_kinds)
        close[term] = True
    close |= itself | terms.under(load_lexicon().senses(concept.word))  # Its other senses.
    return _Roles(kinds, ~exempt, close & ~exempt, is_known)


def _meant_senses(
    concept: Concept, terms: Terms, nearness: Floats, fits: Fits | None
) -> Sequence[int]:
    """The main senses, and any other that most pictures show. A description picks just one."""
    if concept.is_described and concept.senses:
        return [max(concept.senses, key=lambda s: nearness.max(where=terms.under([s]), initial=0))]
    if not concept.senses and not concept.head:  # It may be a word of another language.
        nearest = int(nearness[: terms.vocabulary_size].argmax())
        has_kinds = terms.under(terms.own_senses[nearest])[: terms.vocabulary_size].sum() > 1
        return (
            terms.own_senses[nearest]
            if has_kinds and nearness[nearest] >= RIVALS.translation
            else []
        )
    if fits is None:
        return concept.main_senses
    best = fits.terms[:, : terms.vocabulary_size].argmax(axis=1)
    shown = [sense for sense in concept.senses if terms.under([sense])[best].mean() > 0.5]
    return [*concept.main_senses, *shown]


def _suggestions(fits: Fits, terms: Terms, rivals: Flags) -> tuple[Integers, Floats]:
    """For each picture, a name of the run that fits it, or else a familiar word, or else -1."""
    values = np.where(rivals, fits.terms, -np.inf)
    best, best_fit = values.argmax(axis=1), values.max(axis=1)
    # What fits "poodle" fits "dog" too. Broader words count only if they fit fairly well already.
    is_name = np.arange(len(rivals)) >= terms.vocabulary_size
    for term in np.unique(best):
        rows, broader = best == term, terms.above(terms.own_senses[term]) & rivals
        raised = np.where(is_name[broader], best_fit[rows, None] - RIVALS.kind_penalty, -np.inf)
        values[np.ix_(rows, broader)] = np.maximum(
            values[np.ix_(rows, broader)] + RIVALS.broader_bonus * ~is_name[broader], raised
        )
    names = np.where(is_name, values, -np.inf)
    has_name = names.max(axis=1) >= best_fit - RIVALS.suggestion_slack
    chosen = np.where(has_name, names.argmax(axis=1), values.argmax(axis=1))
    chosen_fit = np.minimum(values[np.arange(len(values)), chosen], best_fit)
    return np.where(chosen_fit >= RIVALS.least_suggestion - has_name, chosen, -1), chosen_fit
