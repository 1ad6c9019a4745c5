"""Find the indexed images that show what a picture shows."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cluster.run.rows import Row
from cluster.run.shards import read_image
from cluster.store import Store
from imglean.dataset.labels import read_labels
from imglean.identification.entries import Entries
from imglean.identification.features import read_features
from imglean.identification.places import Places, exemplars
from imglean.identification.segments import SegmentReader
from imglean.identification.settings import IdentifySettings
from imglean.identification.state import IndexState
from imglean.identification.vocabularies import load_vocabularies
from imglean.models import load_models
from processing.arrays import Floats, Pixels
from processing.images.decoding import decode
from processing.retrieval import keypoints
from processing.retrieval.extraction import QUERY_POINTS, describe_main_object
from processing.retrieval.features import Features, LocalFeatures
from processing.retrieval.inverted import Probes
from processing.retrieval.matchers import (
    Evidence,
    match_boundaries,
    match_embeddings,
    match_keypoints,
    match_simulated_tilts,
)
from processing.retrieval.places.distances import GROUP_METRES, metres_between
from processing.retrieval.places.views import vlad
from processing.threads import thread_map

Position = tuple[float, float]

_NEAR_BONUS = 1.5  # Log odds. Few pictures lie near a position, so few can match by accident.
_DECISIVE, _SETTLED, _HOPELESS = 6.0, 2.0, -6.5
_RICH = 700  # Keypoints in a picture, and pixels on its longer side, that matching in detail needs.
_TILTS = (1.6, 0.62)
_MATCHERS = ("words", "boundaries", "dinov2")


@dataclass(frozen=True)
class Candidate:
    rows: list[Row]  # Of one image.
    features: Features
    evidence: Evidence


class Index:
    """Opening it reads a few small tables. Lists and features are read as queries need them."""

    def __init__(self, store: Store, settings: IdentifySettings) -> None:
        state = IndexState.require(store)
        self.store, self.state, self.settings = store, state, settings
        self._vocabularies = load_vocabularies(store, state.vocabulary)
        self._segments = [SegmentReader(store, segment) for segment in state.segments]
        self._entries = Entries(store, state.entries, state.buckets)
        self._patches = load_models(state.models).patches
        self._labels = read_labels(store)

    @cached_property
    def places(self) -> Places:
        return Places(self.store, self.state.places)

    def search(
        self, data: bytes, position: Position | None, matchers: Collection[str] = _MATCHERS
    ) -> list[Candidate]:
        """Matcher cascade: RootSIFT, boundaries, DINOv2. Stops once confident. Best first."""
        picture = decode(data, keypoints.SIDE)
        words = keypoints.root_sift(picture.rgb, QUERY_POINTS)
        search = _Search(self, position)
        if position and self.state.views:
            content = vlad(words, self._vocabularies.vlad_centres)
            near = [
                photo
                for view in self.places.likely_views(position, content)
                for photo in exemplars(view)
            ]
            search.score(near, lambda other: match_keypoints(words, other.words))
            if search.best >= _SETTLED:
                return search.ranked()
        if "words" in matchers:
            search.score(
                self._shortlist("words", words), lambda other: match_keypoints(words, other.words)
            )
        if "boundaries" in matchers and search.best < _DECISIVE:
            query = Features(words, *describe_main_object(picture), np.empty(0))
            shortlist = [*self._shortlist("boundaries", query.boundaries), *search.found]
            search.score(shortlist, lambda other: match_boundaries(query, other))
        if "dinov2" in matchers and self._patches and search.best < _DECISIVE:
            embedding = self._patches.embed([picture.rgb])[0]
            shortlist = self._best(
                segment.embedding_scores(embedding) for segment in self._segments
            )
            search.score(
                [*shortlist, *search.found],
                lambda other: match_embeddings(embedding, other.embedding),
            )
        if "words" in matchers and self.settings.second_look and search.best < _SETTLED:
            if min(len(words), max(picture.width, picture.height)) >= _RICH:
                search.match_in_detail(data)
            elif search.best > _HOPELESS:
                search.match_simulated_tilts(picture.rgb)
        return search.ranked()

    def rows(self, ids: Collection[str]) -> dict[str, list[Row]]:
        """Without those that the user has rejected."""
        return {
            image: [row for row in rows if self._labels.get(row["name"], {}).get(image, True)]
            for image, rows in self._entries.rows(ids).items()
        }

    def _shortlist(self, bag: str, local: LocalFeatures) -> list[str]:
        if not len(local.descriptors):
            return []
        probes = Probes.of(local.descriptors, self._vocabularies.by_bag[bag])
        lengths = np.sum([segment.lengths(bag, probes.words) for segment in self._segments], axis=0)
        idf = np.log1p(
            sum(segment.images for segment in self.state.segments) / (lengths + 1)
        ).astype("f4")
        return self._best(segment.scores(bag, probes, idf) for segment in self._segments)

    def _best(self, scores: Iterable[Floats]) -> list[str]:
        found, count = list[tuple[float, str]](), self.settings.shortlist
        for segment, values in zip(self._segments, scores, strict=True):
            best = np.sort(np.argsort(-values.astype(float), kind="stable")[:count])
            found += zip(values[best].tolist(), segment.ids(best.tolist()), strict=True)
        return [image for _, image in sorted(found, key=lambda pair: -pair[0])[:count]]


class _Search:
    """One query's candidates, each with its best score from any matcher."""

    def __init__(self, index: Index, position: Position | None) -> None:
        self._index, self._position = index, position
        self.found: dict[str, Candidate] = {}

    @property
    def best(self) -> float:
        return max((found.evidence.log_odds for found in self.found.values()), default=-np.inf)

    def ranked(self) -> list[Candidate]:
        return sorted(self.found.values(), key=lambda found: -found.evidence.log_odds)

    def score(self, ids: list[str], matcher: Callable[[Features], Evidence]) -> None:
        rows = self._index.rows([image for image in dict.fromkeys(ids) if image not in self.found])
        for image in dict.fromkeys(ids):
            if known := self.found.get(image):
                self._record(replace(known, evidence=matcher(known.features)))
            elif rows[image]:
                features = read_features(self._index.store, rows[image][0])
                self._record(Candidate(rows[image], features, matcher(features)))

    def match_simulated_tilts(self, rgb: Pixels) -> None:
        views = {tilt: keypoints.root_sift(rgb, QUERY_POINTS, tilt) for tilt in _TILTS}
        likeliest = [
            found.rows[0]["id"] for found in self.ranked()[: self._index.settings.second_look]
        ]
        self.score(likeliest, lambda other: match_simulated_tilts(views, other.words))

    def match_in_detail(self, data: bytes) -> None:
        """Match the likeliest in full detail, and at simulated tilts."""
        # The shortlist's order says more than a failed verification does.
        order = {image: place for place, image in enumerate(self.found)}
        likeliest = sorted(
            (
                found
                for found in self.found.values()
                if max(found.rows[0]["width"], found.rows[0]["height"]) >= _RICH
            ),
            key=lambda found: order[found.rows[0]["id"]] - found.evidence.log_odds,
        )[: self._index.settings.second_look]
        if not likeliest:
            return
        rgb = decode(data, keypoints.DETAILED_SIDE).rgb
        tilts = (1, *_TILTS)
        found = thread_map(lambda tilt: keypoints.upright_sift(rgb, tilt), tilts, None)
        views = dict(zip(tilts, found, strict=True))

        def in_detail(candidate: Candidate) -> Candidate:
            row = candidate.rows[0]
            stored = read_image(self._index.store, row)
            other = keypoints.upright_sift(decode(stored, keypoints.DETAILED_SIDE).rgb)
            return replace(candidate, evidence=match_simulated_tilts(views, other))

        for start in range(0, len(likeliest), 2):
            for candidate in thread_map(in_detail, likeliest[start : start + 2], None):
                self._record(candidate)
            if self.best >= _SETTLED:
                break

    def _record(self, candidate: Candidate) -> None:
        row, evidence = candidate.rows[0], candidate.evidence
        if self._position and row["lat"] is not None and row["lon"] is not None:
            apart = metres_between(np.array(self._position), np.array([row["lat"], row["lon"]]))
            bonus = _NEAR_BONUS * bool(apart <= GROUP_METRES)
            evidence = replace(evidence, log_odds=evidence.log_odds + bonus)
        known = self.found.get(row["id"])
        if known is None or evidence.log_odds > known.evidence.log_odds:
            self.found[row["id"]] = replace(candidate, evidence=evidence)
