"""Landmarks: photos group_positions by position, each group's views, and an SVM for each view."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.engine import Engine
from cluster.run.rows import Row
from cluster.store import Store
from cluster.store.arrays import read_arrays, write_arrays
from cluster.store.tables import read_table, write_table
from imglean.dataset.keys import digest
from imglean.identification.entries import tags_of
from imglean.identification.features import ADDRESS, read_features
from imglean.identification.state import FOLDER
from imglean.identification.vocabularies import load_vocabularies
from processing.arrays import Floats
from processing.retrieval.features import LocalFeatures
from processing.retrieval.places.distances import (
    GROUP_METRES,
    group_positions,
    mean_position,
    metres_between,
)

_GROUPS = pa.schema(
    {"lat": pa.float64(), "lon": pa.float64(), "key": pa.string(), "views": pa.int32()}
)
_UNRELATED = 100
_EXEMPLARS, _VIEWS_TRIED = 4, 5
_MAX_PHOTOS = 5000  # Of one place. Further ones are found through the whole index.
_GROUPS_IN_TASK = 20


@dataclass(frozen=True)
class View:
    lat: float
    lon: float
    tags: list[str]
    photos: list[str]  # Ids, the most typical first.


@dataclass(frozen=True)
class _Group:
    key: str
    earlier: str | None
    photos: list[Row]


def update_places(
    engine: Engine, store: Store, entries: pa.Table, vocabulary: str, earlier: str
) -> tuple[str, pa.Table]:
    """Group the photos by position, and find the views of each group whose photos changed.

    Returns the key of the table of groups, and that table.
    """
    located = entries.filter(pc.and_(entries["lat"].is_valid(), entries["lon"].is_valid()))
    photos = {
        row["id"]: row for row in located.select([*ADDRESS.names, "lat", "lon", "tags"]).to_pylist()
    }
    before = read_table(store, earlier) if earlier else _GROUPS.empty_table()
    labels, centres = group_positions(_degrees(list(photos.values())), _degrees(before.to_pylist()))
    members: list[list[Row]] = [[] for _ in centres]
    for label, photo in zip(labels, photos.values(), strict=True):
        members[label].append(photo)
    keys = [f"{FOLDER}/views/{digest(rows, vocabulary)}.npz" for rows in members]
    views = dict(zip(before["key"].to_pylist(), before["views"].to_pylist(), strict=True))
    olds = before["key"].to_pylist() + [None] * (len(keys) - len(before))
    todo = [_Group(*item) for item in zip(keys, olds, members, strict=True) if item[0] not in views]
    unrelated = entries.slice(0, _UNRELATED).select(ADDRESS.names).to_pylist()
    size = max(1, min(_GROUPS_IN_TASK, len(todo) // 16))
    tasks = [
        (store, vocabulary, unrelated, todo[at : at + size]) for at in range(0, len(todo), size)
    ]
    for done in engine.map(_update_groups, tasks):
        views |= done
    table = pa.table([*centres.T.tolist(), keys, [views[key] for key in keys]], schema=_GROUPS)
    if (key := f"{FOLDER}/places/{digest(keys)}.parquet") != earlier:
        write_table(store, key, table)
    return key, table


class Places:
    def __init__(self, store: Store, key: str) -> None:
        self._store, self._groups = store, read_table(store, key)
        self._centres = np.c_[self._groups["lat"].to_numpy(), self._groups["lon"].to_numpy()]

    def likely_views(self, position: tuple[float, float], content: Floats) -> list[View]:
        """The few views near a position whose SVMs give a picture's VLAD the highest scores."""
        scored = []
        for group in self._near(position, 2 * GROUP_METRES):
            scores = group["svms"].astype(np.float32) @ np.append(content, np.float32(1))
            scored += [(score, _view(group, at)) for at, score in enumerate(scores.tolist())]
        return [view for _, view in sorted(scored, key=lambda pair: -pair[0])[:_VIEWS_TRIED]]

    def view_of(self, row: Row) -> View | None:
        if row["lat"] is not None and row["lon"] is not None:
            for group in self._near((row["lat"], row["lon"]), GROUP_METRES + 1):
                for view in group["views"][group["ids"] == row["id"]]:
                    return _view(group, view)
        return None

    def _near(self, position: tuple[float, float], metres: float) -> list[dict[str, Floats]]:
        near = np.flatnonzero(metres_between(self._centres, np.array(position)) <= metres)
        return [read_arrays(self._store, key) for key in self._groups["key"].take(near).to_pylist()]


def exemplars(view: View) -> list[str]:
    return view.photos[:_EXEMPLARS]


def _view(group: dict[str, Floats], at: int) -> View:
    lat, lon = group["positions"][at].round(6).tolist()
    tags = list(filter(None, str(group["tags"][at]).split(",")))
    return View(lat, lon, tags, group["ids"][group["views"] == at].tolist())


def _degrees(rows: list[Row]) -> Floats:
    return np.array([(row["lat"], row["lon"]) for row in rows], float).reshape(-1, 2)


def _update_groups(task: tuple[Store, str, list[Row], list[_Group]]) -> dict[str, int]:
    from processing.retrieval.places.views import vlad

    store, vocabulary, sample, groups = task
    centres = load_vocabularies(store, vocabulary).vlad_centres
    unrelated = {row["id"]: vlad(read_features(store, row).words, centres) for row in sample}
    return {group.key: _update_group(store, group, centres, unrelated) for group in groups}


def _update_group(
    store: Store, group: _Group, centres: Floats, unrelated: dict[str, Floats]
) -> int:
    from processing.retrieval.places.views import assign_views, view_svm, vlad

    @lru_cache(maxsize=200)
    def words(at: int) -> LocalFeatures:
        return read_features(store, photos[at]).words

    photos = group.photos[:_MAX_PHOTOS]
    ids = np.array([photo["id"] for photo in photos], str)
    vectors = np.array([vlad(words(at), centres) for at in range(len(photos))])
    before = read_arrays(store, group.earlier) if group.earlier else {}
    known = dict(zip(before.get("ids", ()), before.get("views", ()), strict=True))
    kept_svms = {
        frozenset(before["ids"][before["views"] == at]): svm
        for at, svm in enumerate(before.get("svms", ()))
    }
    views = assign_views(np.array([known.get(image, -1) for image in ids], int), vectors, words)
    views = np.unique(views, return_inverse=True)[1]
    others = np.array([vector for key, vector in unrelated.items() if key not in ids]).reshape(
        -1, centres.size
    )
    svms, positions, tags, fits = [], [], [], np.zeros(len(ids))
    for view in np.unique(views):
        own = views == view
        svm = kept_svms.get(frozenset(ids[own]))
        svms.append(view_svm(vectors[own], vectors[~own], others) if svm is None else svm)
        fits[own] = vectors[own] @ vectors[own].mean(axis=0)
        rows = [photos[at] for at in np.flatnonzero(own)]
        positions.append(mean_position(_degrees(rows)))
        found = Counter(tag for row in rows for tag in tags_of(row))
        tags.append(",".join(tag for tag, _ in found.most_common(8)))
    order = np.argsort(-fits, kind="stable")
    arrays = {"ids": ids[order], "views": views[order], "tags": np.array(tags, str)}
    arrays |= {
        "svms": np.array(svms, np.float16).reshape(-1, centres.size + 1),
        "positions": np.array(positions),
    }
    write_arrays(store, group.key, arrays)
    return len(svms)
