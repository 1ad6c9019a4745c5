"""Group a name's kept pictures by k-means on their embeddings, to be judged a group at a time."""

import numpy as np

from cluster.store import Store
from imglean.dataset.columns import equals, flags, numbers
from imglean.models.base import Models
from imglean.review.listing import Group
from imglean.review.snapshot import Snapshot
from imglean.search.index import open_processed_index
from processing.clustering.kmeans import kmeans
from processing.clustering.nearest import nearest
from processing.numeric import unit

_MAX_GROUPS, _MAX_FITTED = 200, 5000


def alike_groups(store: Store, models: Models, snapshot: Snapshot) -> list[Group]:
    """Give about sqrt(n) groups of one name. Those with the lowest mean score come first."""
    index, name = open_processed_index(store, models), snapshot.table["name"][0].as_py()
    is_own = equals(index.rows, "name", name) if name else flags(index.rows["name"].is_null())
    rows = np.flatnonzero(is_own & equals(index.rows, "status", "kept"))
    pictures = [(name, image) for image in index.rows["id"].take(rows).to_pylist()]
    if not pictures:
        return []
    vectors = index.vectors(rows)
    vectors = unit(vectors - vectors.mean(axis=0))  # What all of them share tells none apart.
    count = min(round(len(rows) ** 0.5), _MAX_GROUPS)
    centres = kmeans(vectors[:: -(-len(rows) // _MAX_FITTED)], count, max_rounds=20).centres
    nearest_centre, distances = nearest(vectors, centres)
    scores = np.nan_to_num(numbers(snapshot.table["score"].take(snapshot.find(pictures))))
    by_distance = np.argsort(distances, kind="stable")
    groups = [by_distance[nearest_centre[by_distance] == k] for k in np.unique(nearest_centre)]
    groups.sort(key=lambda members: scores[members].mean())
    return [
        Group(f"Group {number}", [pictures[member] for member in members])
        for number, members in enumerate(groups, 1)
    ]
