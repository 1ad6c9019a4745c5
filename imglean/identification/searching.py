"""Find the indexed images that show what a picture shows."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cluster.errors import InputError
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
from processing.retrieval import keypoints, voices
from processing.retrieval.extraction import QUERY_POINTS, object_of
from processing.retrieval.features import Features, Local
from processing.retrieval.inverted import Probes
from processing.retrieval.places.distances import GROUP_METRES, metres_between
from processing.retrieval.places.views import content_vector
from processing.retrieval.voices import DECISIVE, Evidence
from processing.threads import thread_map

Position = tuple[float, float]

_NEAR_BONUS = 1.5  # Log odds. Few pictures lie near a position, so few can match by chance.
_SETTLED, _HOPELESS = 2.0, -6.5
_RICH = 700  # Keypoints in a picture, and pixels on its longer side, that a second look needs.
_SQUEEZES = (1.6, 0.62)
_ALL_VOICES = ("words", "boundaries", "dinov2")


@dataclass(frozen=True)
class Candidate:
    rows: list[Row]  # Of one image.
    features: Features
    evidence: Evidence


class Index:
    """Opening it reads a few small tables. Lists and features are read as queries need them."""

    def __init__(self, store: Store, settings: IdentifySettings) -> None:
        if (state := IndexState.read(store)) is None:
            raise InputError(f"{store.location} has no index. Run `imglean index` first.")
        self.store, self.state, self.settings = store, state, settings
        self._vocabularies = load_vocabularies(store, state.vocabulary)
        self._segments = [SegmentReader(store, it) for it in state.segments]
        self._entries = Entries(store, state.entries, state.buckets)
        self._patches = load_models(state.models).patches
        self._labels = read_labels(store)

    @cached_property
    def places(self) -> Places:
        return Places(self.store, self.state.places)

    def search(
        self, data: bytes, position: Position | None, heard: Collection[str] = _ALL_VOICES
    ) -> list[Candidate]:
        """Best first. A costly voice is heard only while the answer is in doubt."""
        picture = decode(data, keypoints.SIDE)
        words = keypoints.root_sift(picture.rgb, QUERY_POINTS)
        search = _Search(self, position)
        if position and self.state.views:
            content = content_vector(words, self._vocabularies.content_centres)
            near = [
                it for view in self.places.likely_views(position, content) for it in exemplars(view)
            ]
            search.hear(near, lambda it: voices.by_words(words, it.words))
            if search.best >= _SETTLED:
                return search.ranked()
        if "words" in heard:
            search.hear(
                self._shortlist("words", words), lambda it: voices.by_words(words, it.words)
            )
        if "boundaries" in heard and search.best < DECISIVE:
            query = Features(words, *object_of(picture), np.empty(0))
            shortlist = [*self._shortlist("boundaries", query.boundaries), *search.found]
            search.hear(shortlist, lambda it: voices.by_boundaries(query, it))
        if "dinov2" in heard and self._patches and search.best < DECISIVE:
            embedding = self._patches.embed([picture.rgb])[0]
            shortlist = self._best(it.embedding_scores(embedding) for it in self._segments)
            search.hear(
                [*shortlist, *search.found], lambda it: voices.by_embedding(embedding, it.embedding)
            )
        if "words" in heard and self.settings.second_look and search.best < _SETTLED:
            if min(len(words.places), max(picture.width, picture.height)) >= _RICH:
                search.look_closely(data)
            elif search.best > _HOPELESS:
                search.look_from_the_side(picture.rgb)
        return search.ranked()

    def rows(self, ids: Collection[str]) -> dict[str, list[Row]]:
        """Without those that the user has rejected."""
        return {
            image: [it for it in rows if self._labels.get(it["name"], {}).get(image, True)]
            for image, rows in self._entries.rows(ids).items()
        }

    def _shortlist(self, voice: str, local: Local) -> list[str]:
        if not len(local.descriptors):
            return []
        probes = Probes.of(local.descriptors, self._vocabularies.by_voice[voice])
        lengths = np.sum([it.lengths(voice, probes.words) for it in self._segments], axis=0)
        idf = np.log1p(sum(it.images for it in self.state.segments) / (lengths + 1)).astype("f4")
        return self._best(it.scores(voice, probes, idf) for it in self._segments)

    def _best(self, scores: Iterable[Floats]) -> list[str]:
        found, count = list[tuple[float, str]](), self.settings.shortlist
        for segment, values in zip(self._segments, scores, strict=True):
            best = np.sort(np.argsort(-values.astype(float), kind="stable")[:count])
            found += zip(values[best].tolist(), segment.ids(best.tolist()), strict=True)
        return [image for _, image in sorted(found, key=lambda it: -it[0])[:count]]


class _Search:
    """One query's candidates, each with the best that any voice has said of it."""

    def __init__(self, index: Index, position: Position | None) -> None:
        self._index, self._position = index, position
        self.found: dict[str, Candidate] = {}

    @property
    def best(self) -> float:
        return max((it.evidence.log_odds for it in self.found.values()), default=-np.inf)

    def ranked(self) -> list[Candidate]:
        return sorted(self.found.values(), key=lambda it: -it.evidence.log_odds)

    def hear(self, ids: list[str], voice: Callable[[Features], Evidence]) -> None:
        rows = self._index.rows([it for it in dict.fromkeys(ids) if it not in self.found])
        for image in dict.fromkeys(ids):
            if known := self.found.get(image):
                self._record(replace(known, evidence=voice(known.features)))
            elif rows[image]:
                features = read_features(self._index.store, rows[image][0])
                self._record(Candidate(rows[image], features, voice(features)))

    def look_from_the_side(self, rgb: Pixels) -> None:
        views = {it: keypoints.root_sift(rgb, QUERY_POINTS, it) for it in _SQUEEZES}
        likeliest = [it.rows[0]["id"] for it in self.ranked()[: self._index.settings.second_look]]
        self.hear(likeliest, lambda it: voices.by_squeezed_words(views, it.words))

    def look_closely(self, data: bytes) -> None:
        """Match the likeliest in full detail, and as if seen from the side."""
        # The shortlist's order says more than a failed verification does.
        order = {image: place for place, image in enumerate(self.found)}
        likeliest = sorted(
            (
                it
                for it in self.found.values()
                if max(it.rows[0]["width"], it.rows[0]["height"]) >= _RICH
            ),
            key=lambda it: order[it.rows[0]["id"]] - it.evidence.log_odds,
        )[: self._index.settings.second_look]
        if not likeliest:
            return
        rgb = decode(data, keypoints.DETAILED_SIDE).rgb
        squeezes = (1, *_SQUEEZES)
        found = thread_map(lambda squeeze: keypoints.upright_sift(rgb, squeeze), squeezes, None)
        views = dict(zip(squeezes, found, strict=True))

        def closely(candidate: Candidate) -> Candidate:
            row = candidate.rows[0]
            stored = read_image(self._index.store, row)
            other = keypoints.upright_sift(decode(stored, keypoints.DETAILED_SIDE).rgb)
            return replace(candidate, evidence=voices.by_squeezed_words(views, other))

        for start in range(0, len(likeliest), 2):
            for candidate in thread_map(closely, likeliest[start : start + 2], None):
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
