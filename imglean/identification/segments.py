"""The inverted files of some thousand images, in one object that is read by ranges."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from cluster.store import Store
from imglean.dataset.keys import digest
from imglean.identification.features import all_features
from imglean.identification.state import BAGS, FOLDER, Segment
from imglean.identification.vocabularies import load_vocabularies
from processing.arrays import Floats, Integers
from processing.retrieval.inverted import POSTING, Probes, inverted_file
from processing.retrieval.shortlist import agreeing_signs, sign_bits
from processing.retrieval.vocabulary import Vocabulary

_ID_BYTES = 32


def write_segment(task: tuple[Store, str, list[str]]) -> Segment:
    """Index the images of some feature files. The task is a store, a vocabulary and the files."""
    store, vocabulary, files = task
    vocabularies = load_vocabularies(store, vocabulary).by_bag
    ids, signs = [], []
    coded: dict[str, list[tuple[Integers, Integers]]] = {bag: [] for bag in BAGS}
    for image_id, features in (image for file in files for image in all_features(store, file)):
        ids.append(bytes.fromhex(image_id))
        signs.append(sign_bits(features.embedding).tobytes())
        for bag, found in coded.items():
            words, signatures = vocabularies[bag].quantise(getattr(features, bag).descriptors)
            found.append((words.astype(np.uint16), signatures))
    sections = {"ids": b"".join(ids), "signs": b"".join(signs)}
    for bag, found in coded.items():
        starts, postings = inverted_file(found, vocabularies[bag].size)
        counts = np.array([len(words) for words, _ in found], "<u4")
        sections |= {
            f"{bag} tables": counts.tobytes() + starts.tobytes(),
            bag: postings.tobytes(),
        }
    key = f"{FOLDER}/segments/{digest(files, vocabulary)}"
    store.write(key, list(sections.values()))
    offsets = accumulate(map(len, sections.values()), initial=0)
    return Segment(key, files, len(ids), dict(zip([*sections, "end"], offsets, strict=True)))


class Segments:
    """An index's segments, read as one. Their images are numbered on from one to the next."""

    def __init__(self, store: Store, segments: Sequence[Segment]) -> None:
        self._readers = [_SegmentReader(store, segment) for segment in segments]
        self._firsts = list(accumulate((segment.images for segment in segments), initial=0))
        self.images = self._firsts[-1]

    def tf_idf(self, bag: str, descriptors: Floats, vocabulary: Vocabulary) -> Floats:
        """Each image's bag of words score for a query's descriptors."""
        probes = Probes.of(descriptors, vocabulary)
        lengths = np.sum([reader.lengths(bag, probes.words) for reader in self._readers], axis=0)
        probes, lengths = probes.without_stop_words(lengths)
        idf = Probes.idf(lengths, self.images)
        return np.concatenate([reader.scores(bag, probes, idf) for reader in self._readers])

    def agreeing_signs(self, embedding: Floats) -> Floats:
        """For each image, how many signs of its embedding agree with the query's."""
        return np.concatenate([agreeing_signs(embedding, reader.signs) for reader in self._readers])

    def ids(self, images: Iterable[int]) -> dict[int, str]:
        """The id of each image, by its number."""
        wanted, found = sorted(images), list[str]()
        for reader, (first, end) in zip(self._readers, pairwise(self._firsts), strict=True):
            own = wanted[bisect_left(wanted, first) : bisect_left(wanted, end)]
            found += reader.ids([image - first for image in own])
        return dict(zip(wanted, found, strict=True))


class _SegmentReader:
    def __init__(self, store: Store, segment: Segment) -> None:
        self._store, self._segment = store, segment

    def lengths(self, bag: str, words: Integers) -> Integers:
        starts = self._tables[bag][1]
        return starts[words + 1] - starts[words]  # type: ignore[no-any-return]

    def scores(self, bag: str, probes: Probes, idf: Floats) -> Floats:
        (counts, starts), lengths = self._tables[bag], self.lengths(bag, probes.words)
        first = self._segment.sections[bag] + starts[probes.words][lengths > 0] * POSTING.itemsize
        ends = first + lengths[lengths > 0] * POSTING.itemsize
        data = self._store.read_ranges(self._segment.key, first.tolist(), ends.tolist())
        return probes.scores(np.frombuffer(data, POSTING), lengths, idf, counts)

    @cached_property
    def signs(self) -> Integers:
        return np.frombuffer(self._section("signs"), np.uint8).reshape(self._segment.images, -1)

    def ids(self, images: Sequence[int]) -> list[str]:
        """The ids of the images with these numbers, which must be in rising order."""
        starts = [self._segment.sections["ids"] + image * _ID_BYTES for image in images]
        data = self._store.read_ranges(
            self._segment.key, starts, [start + _ID_BYTES for start in starts]
        )
        return [data[at : at + _ID_BYTES].hex() for at in range(0, len(data), _ID_BYTES)]

    @cached_property
    def _tables(self) -> dict[str, list[Integers]]:
        """For each bag, each image's number of features, and where each word's list starts."""
        tables = {bag: np.frombuffer(self._section(f"{bag} tables"), "<u4") for bag in BAGS}
        return {
            bag: np.split(table.astype(int), [self._segment.images])
            for bag, table in tables.items()
        }

    def _section(self, name: str) -> bytes:
        names, starts = list(self._segment.sections), self._segment.sections
        end = starts[names[names.index(name) + 1]]
        return self._store.read_range(self._segment.key, starts[name], end - starts[name])
