"""How well each picture fits its own name and the likeliest others, by appearance and by meaning.

Appearance is judged leave-one-out, so that a wrong label cannot vouch for itself.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from processing.arrays import Flags, Floats, Integers
from processing.numeric import unit
from processing.ranking.concepts import Concept
from processing.ranking.rivals import Fits, Terms

_CHUNK = 2000


@dataclass(frozen=True)
class EvidenceParameters:
    """Chosen on the seen names of `benchmarks.audit`."""

    candidates: int = 6  # The names that a picture is compared with, its own included.
    neighbours: int = 3
    references: int = 500  # The most pictures of a name among which neighbours are sought.


EVIDENCE = EvidenceParameters()


@dataclass(frozen=True)
class Meanings:
    """The names' concepts, in the order of their numbers, for an image-text model."""

    concepts: Sequence[Concept]
    terms: Terms


@dataclass(frozen=True)
class Candidates:
    """Pictures x candidates. A picture's own name comes first."""

    names: Integers
    fits: Floats | None  # Zero-shot z-scores over the vocabulary.
    best_fits: Floats | None  # For each picture, that of the word which fits it best.


def candidates_for(pictures: Floats, labels: Integers, meanings: Meanings | None) -> Candidates:
    """Shortlist names by their mean picture and their text. `pictures` are unit vectors."""
    centre = pictures.mean(axis=0)
    centroids = unit(_sums(pictures, labels) / np.bincount(labels)[:, None] - centre)
    count = min(EVIDENCE.candidates, len(centroids))
    names, fits, best_fits = [], [], []
    for rows in _chunks(np.arange(len(pictures))):
        merit = _standardised((pictures[rows] - centre) @ centroids.T)
        if meanings:
            scores = Fits(pictures[rows], meanings.terms)
            fit = np.transpose([scores.best_phrase(name.phrases) for name in meanings.concepts])
            merit = np.maximum(merit, _standardised(fit))
        merit[np.arange(len(rows)), labels[rows]] = np.inf
        names.append(np.argsort(-merit, axis=1, kind="stable")[:, :count].copy())
        if meanings:
            fits.append(np.take_along_axis(fit, names[-1], axis=1))
            best_fits.append(scores.terms.max(axis=1))
    if not meanings:
        return Candidates(np.vstack(names), None, None)
    return Candidates(np.vstack(names), np.vstack(fits), np.concatenate(best_fits))


def likeness(pictures: Floats, labels: Integers, names: Integers, trusted: Flags) -> Floats:
    """Pictures x candidates x 2: cosines with a name's mean, and with its nearest pictures.

    Only `trusted` pictures stand for a name. The values are NaN where it has no other picture.
    """
    # With few names, their mean is no neutral point, so only a part of it is taken out.
    centred = unit(pictures - pictures.mean(axis=0) * float(1 - 1 / (labels.max() + 1)))
    values = np.full((*names.shape, 2), np.nan, np.float32)
    members_of = _members(np.where(trusted, labels, labels.max() + 1), labels.max() + 2)
    for name, cells in enumerate(_members(names.ravel(), labels.max() + 1)):
        if not len(members := members_of[name]):
            continue
        total = centred[members].sum(axis=0)
        references = members[:: -(-len(members) // EVIDENCE.references)]
        for chunk in _chunks(cells):
            rows, columns = np.divmod(chunk, names.shape[1])
            own, is_member = centred[rows], trusted[rows] & (labels[rows] == name)
            to_mean = (own * unit(total - own * is_member[:, None])).sum(axis=1)
            cosines = np.where(rows[:, None] == references, -np.inf, own @ centred[references].T)
            nearest = np.sort(cosines, axis=1)[:, -EVIDENCE.neighbours :]
            counts = np.isfinite(nearest).sum(axis=1)
            to_nearest = nearest.sum(axis=1, where=np.isfinite(nearest)) / np.maximum(counts, 1)
            values[rows, columns] = np.where(counts[:, None], np.c_[to_mean, to_nearest], np.nan)
    return values


def _sums(pictures: Floats, labels: Integers) -> Floats:
    return np.array([pictures[rows].sum(axis=0) for rows in _members(labels, labels.max() + 1)])


def _members(labels: Integers, count: int) -> list[Integers]:
    """The places of each number from 0 to `count` - 1."""
    ends = np.bincount(labels, minlength=count).cumsum()
    return np.split(np.argsort(labels, kind="stable"), ends[:-1])


def _chunks(rows: Integers) -> Iterator[Integers]:
    return (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))


def _standardised(scores: Floats) -> Floats:
    centred = scores - scores.mean(axis=1, keepdims=True)
    return centred / (scores.std(axis=1, keepdims=True) + 1e-9)
