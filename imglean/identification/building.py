"""Bring a run's index up to date. Only new images are worked on."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cluster.engine import Engine
from cluster.errors import ImgleanError
from cluster.progress import Progress
from cluster.store import Store
from cluster.store.arrays import write_arrays
from imglean.dataset.keys import digest
from imglean.identification.entries import current_entries, write_entries, write_word_counts
from imglean.identification.features import ADDRESS, extract_features, table_of
from imglean.identification.places import update_places
from imglean.identification.segments import Segments, write_segment
from imglean.identification.state import FOLDER, IndexState, Segment, embedder_of
from imglean.identification.subjects import SUBJECT_COLUMNS, number_subjects
from imglean.identification.vocabularies import SAMPLE_IMAGES, fit_vocabularies
from imglean.models.base import Models
from imglean.pipeline.census import take_census
from processing.arrays import Integers

_SEGMENT_IMAGES = 6000
_MAX_SMALL_SEGMENTS = 6  # Every query visits each, so more are merged.


@dataclass(frozen=True)
class IndexSummary:
    images: int
    views: int  # Of places.
    bytes: int


def build_index(
    engine: Engine,
    store: Store,
    models: Models,
    progress: Progress,
    *,
    refit: bool,
    seed: int,
    image_timeout: float,
) -> IndexSummary:
    """Extract the features of new images, add them to the index, and delete its stale parts."""
    census = take_census(engine, store)
    files = extract_features(engine, store, census.shards, models, image_timeout, progress)
    entries = current_entries(store, files) if files else pa.table({})
    if not len(entries):
        raise ImgleanError(f"{store.location} has no usable image to index.")
    firsts = np.sort(np.unique(entries["id"].to_pylist(), return_index=True)[1])
    earlier = IndexState.read(store) or IndexState()
    # Segments of other features, as from another model, cannot be kept.
    indexed = {file for segment in earlier.segments for file in segment.feature_files}
    is_current = indexed <= set(files)
    progress.update("building the index", 0, len(firsts))
    if refit or not is_current or len(firsts) >= 2 * earlier.images_when_fitted:
        sample = entries.take(firsts[:SAMPLE_IMAGES]).select(ADDRESS.names).to_pylist()
        vocabulary = fit_vocabularies(engine, store, sample, len(firsts), seed)
        earlier = IndexState(vocabulary=vocabulary, images_when_fitted=len(firsts))

    sizes = dict(zip(files, census.shards.values(), strict=True))
    used = set(entries["file"].to_pylist())
    segments = _segments(
        engine, store, earlier, {file: sizes[file] for file in files if file in used}
    )
    text_key = digest(
        [digest(batch.to_pydict()) for batch in entries.combine_chunks().to_batches(5000)]
    )
    entries_key, counts_key = f"{FOLDER}/entries/{text_key}", f"{FOLDER}/entries/{text_key}.json"
    buckets = earlier.buckets
    if entries_key != earlier.entries:
        buckets = write_entries(store, entries_key, entries)
        write_word_counts(store, counts_key, entries)
    subjects_key = f"{FOLDER}/subjects/{digest(text_key, [part.key for part in segments])}.npz"
    if subjects_key != earlier.subjects:
        write_arrays(store, subjects_key, {"subjects": _subjects(store, segments, entries)})
    places_key, places = update_places(engine, store, entries, earlier.vocabulary, earlier.places)
    state = IndexState(
        models=models.name,
        last_row_file=census.last_row_file,
        vocabulary=earlier.vocabulary,
        images_when_fitted=earlier.images_when_fitted,
        segments=segments,
        entries=entries_key,
        buckets=buckets,
        images=len(firsts),
        word_counts=counts_key,
        places=places_key,
        views=sum(places["views"].to_pylist()),
        subjects=subjects_key,
        embedder=embedder_of(models),
    )
    state.write(store)
    wanted = {*state.keys(), *files, *map(table_of, files), *places["key"].to_pylist()}
    stored = store.list(FOLDER)
    store.delete(stored.keys() - wanted)
    progress.update("building the index", len(firsts), len(firsts))
    return IndexSummary(state.images, state.views, sum(stored[key] for key in wanted))


def _subjects(store: Store, segments: list[Segment], entries: pa.Table) -> Integers:
    """For each image in the segments, the subject of one of its entries, or -1 if it has none."""
    numbers = number_subjects(entries.select(SUBJECT_COLUMNS).to_pylist()).tolist()
    by_id, opened = (
        dict(zip(entries["id"].to_pylist(), numbers, strict=True)),
        Segments(store, segments),
    )
    ids = opened.ids(range(opened.images)).values()
    return np.array([by_id.pop(image, -1) for image in ids], np.int32)


def _segments(
    engine: Engine, store: Store, earlier: IndexState, files: dict[str, int]
) -> list[Segment]:
    """The earlier segments, and new ones for the other `files`, which map to image counts."""
    kept = earlier.segments
    if sum(segment.images < _SEGMENT_IMAGES // 2 for segment in kept) >= _MAX_SMALL_SEGMENTS:
        kept = [segment for segment in kept if segment.images >= _SEGMENT_IMAGES // 2]
    done = {file for segment in kept for file in segment.feature_files}
    batches: list[list[str]] = []
    size = _SEGMENT_IMAGES
    for file in (file for file in files if file not in done):
        if size >= _SEGMENT_IMAGES:
            batches.append([])
            size = 0
        batches[-1].append(file)
        size += files[file]
    return kept + engine.map(
        write_segment, [(store, earlier.vocabulary, batch) for batch in batches]
    )
