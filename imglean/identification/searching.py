"""Open an index, and find the subject that a picture shows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cluster.progress import Progress
from cluster.run.rows import Row
from cluster.store import Store
from cluster.store.arrays import read_arrays
from imglean.dataset.labels import read_labels
from imglean.identification.entries import Entries
from imglean.identification.features import read_features
from imglean.identification.places import Places, exemplars
from imglean.identification.queries import Query, describe_query
from imglean.identification.ranking import Candidate, Position, Ranking, rank
from imglean.identification.segments import Segments
from imglean.identification.settings import IdentifySettings
from imglean.identification.state import IndexState
from imglean.identification.vocabularies import load_vocabularies
from processing.retrieval.confidence import Calibration
from processing.retrieval.extraction import QUERY_POINTS
from processing.retrieval.features import Features
from processing.retrieval.keypoints import TILTS, root_sift
from processing.retrieval.matchers import (
    NO_EVIDENCE,
    BoundaryMatcher,
    match_embeddings,
    match_keypoints,
    match_simulated_tilts,
)
from processing.retrieval.places.views import vlad
from processing.retrieval.shortlist import shortlist

_CONFIDENT = 0.9  # Views nearby that reach this end the search.


class Index:
    """Opening it reads a few small tables. Lists and features are read as queries need them."""

    def __init__(self, store: Store, settings: IdentifySettings) -> None:
        state = IndexState.require(store)
        self.store, self.state, self.settings = store, state, settings
        self._vocabularies = load_vocabularies(store, state.vocabulary)
        self._segments = Segments(store, state.segments)
        self._entries = Entries(store, state.entries, state.buckets)
        self._labels = read_labels(store)
        self._embedder = state.query_embedder()
        if self._embedder:
            self._embedder.fetch(Progress())
        self._calibration = Calibration.shipped(has_embeddings=self._embedder is not None)
        # For each image of the segments. Format 1 has no such table, and gets no limit by subject.
        self._subjects = (
            read_arrays(store, state.subjects)["subjects"]
            if state.subjects
            else np.arange(self._segments.images)
        )

    @cached_property
    def places(self) -> Places:
        return Places(self.store, self.state.places)

    def search(self, data: bytes, position: Position | None) -> Ranking:
        """Matcher cascade: views near the position, the whole index, then simulated tilts.

        It stops once confident. Raises `Refusal`.
        """
        query = describe_query(data, self._embedder)
        matching = _Matching(self.store, query.features, BoundaryMatcher(query.features))

        def ranked(candidates: Sequence[Candidate]) -> Ranking:
            return rank(candidates, position, self._calibration)

        found = {}
        if position and self.state.views:
            content = vlad(query.features.words, self._vocabularies.vlad_centres)
            views = self.places.likely_views(position, content)
            near = self.rows([photo for view in views for photo in exemplars(view)])
            found = {image: matching.candidate(rows) for image, rows in near.items() if rows}
            if (ranking := ranked([*found.values()])).confidence >= _CONFIDENT:
                return ranking
        for image, (rows, verify) in self._shortlist(query.features).items():
            if image not in found:
                found[image] = matching.candidate(rows, verify=verify)
        ranking = ranked([*found.values()])
        # Embeddings already bear a change of viewpoint, and leave no time for this.
        is_doubtful = ranking.confidence <= self.settings.min_confidence
        if is_doubtful and self.settings.second_look and not self._embedder:
            return ranked(_with_tilts(query, [*found.values()], self.settings.second_look))
        return ranking

    def rows(self, ids: Collection[str]) -> dict[str, list[Row]]:
        """Each image's entries, without those that the user has rejected."""
        return {
            image: [row for row in rows if self._labels.get(row["name"], {}).get(image, True)]
            for image, rows in self._entries.rows(ids).items()
        }

    def _shortlist(self, query: Features) -> dict[str, tuple[list[Row], bool]]:
        """For each image on it, by id: its entries, and whether its keypoints are to be matched."""
        scores = {
            bag: self._segments.tf_idf(bag, descriptors, vocabulary)
            for bag, vocabulary in self._vocabularies.by_bag.items()
            if len(descriptors := getattr(query, bag).descriptors)
        }
        if self._embedder:
            scores["dinov2"] = self._segments.agreeing_signs(query.embedding)
        while True:
            chosen = shortlist(scores, self._subjects, self.settings.shortlist)
            ids = self._segments.ids(chosen.images)
            rows = self.rows(set(ids.values()))
            if not (rejected := [image for image in chosen.images if not rows[ids[image]]]):
                verified = {ids[image] for image in chosen.verified}
                return {
                    key: (rows[key], key in verified) for key in map(ids.__getitem__, chosen.images)
                }
            self._subjects[rejected] = -1


@dataclass(frozen=True)
class _Matching:
    store: Store
    query: Features
    boundaries: BoundaryMatcher

    def candidate(self, rows: list[Row], *, verify: bool = True) -> Candidate:
        query, other = self.query, read_features(self.store, rows[0])
        has_embedding = len(query.embedding) > 0
        evidence = (
            match_keypoints(query.words, other.words) if verify else NO_EVIDENCE,
            self.boundaries.match(other),
            match_embeddings(query.embedding, other.embedding) if has_embedding else NO_EVIDENCE,
        )
        return Candidate(rows, other.words, evidence)


def _with_tilts(query: Query, candidates: list[Candidate], count: int) -> list[Candidate]:
    """The candidates, of which the first `count` are also matched at simulated tilts."""
    views = {tilt: root_sift(query.rgb, QUERY_POINTS, tilt) for tilt in TILTS}

    def again(candidate: Candidate) -> Candidate:
        upright, *others = candidate.evidence
        tilted = match_simulated_tilts(views, candidate.keypoints)
        best = max(upright, tilted, key=lambda evidence: evidence.strength)
        return replace(candidate, evidence=(best, *others))

    return [*map(again, candidates[:count]), *candidates[count:]]
