"""Group a name's kept pictures by k-means on their embeddings, to be judged a group at a time."""

import numpy as np
import pyarrow as pa

from cluster.store import Store
from imglean.dataset.columns import equals, is_among, numbers, rows_for
from imglean.models.base import Models
from imglean.review.listing import Group
from imglean.review.snapshot import Snapshot
from imglean.search.index import open_processed_index
from imglean.stages.embedding_clusters import EmbeddingClusters
from imglean.stages.stored import embedded
from processing.clustering.kmeans import kmeans
from processing.clustering.nearest import nearest
from processing.numeric import unit

_MAX_GROUPS, _MAX_FITTED = 200, 5000
_LARGE_NAME = 50_000  # Pictures. With more, it takes the clusters of the whole run.


def alike_groups(store: Store, models: Models, snapshot: Snapshot) -> list[Group]:
    """Give about sqrt(n) groups of one name. Those with the lowest mean score come first."""
    index, name = open_processed_index(store, models), snapshot.table["name"][0].as_py()
    is_own = is_among(index.rows["name"], [name]) & equals(index.rows, "status", "kept")
    rows = index.rows.filter(is_own).select(["id", "shard"])
    if index.clusters and len(rows) > _LARGE_NAME:
        found = _run_clusters(index.clusters, rows)
    else:
        found = _own_clusters(store, models, rows)
    pictures = [(name, image) for image in found["id"].to_pylist()]
    if not pictures:
        return []
    scores = np.nan_to_num(numbers(snapshot.table["score"].take(snapshot.find(pictures))))
    labels, distances = found["cluster"].to_numpy(), found["distance"].to_numpy()
    order = np.lexsort((distances, labels))
    groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    groups.sort(key=lambda members: scores[members].mean())
    return [
        Group(f"Group {number}", [pictures[member] for member in members])
        for number, members in enumerate(groups, 1)
    ]


def _run_clusters(clusters: EmbeddingClusters, rows: pa.Table) -> pa.Table:
    tables = clusters.members(range(len(clusters.centres)), ["id", "cluster", "distance"])
    return rows_for(pa.concat_tables(tables), rows["id"]).drop_null()


def _own_clusters(store: Store, models: Models, rows: pa.Table) -> pa.Table:
    places, vectors = embedded(store, models, rows)
    if not len(rows := rows.take(places)):
        return rows
    vectors = unit(vectors - vectors.mean(axis=0))  # What all of them share tells none apart.
    count = min(round(len(rows) ** 0.5), _MAX_GROUPS)
    centres = kmeans(vectors[:: -(-len(rows) // _MAX_FITTED)], count, max_rounds=20).centres
    labels, distances = nearest(vectors, centres)
    return pa.table({"id": rows["id"], "cluster": labels, "distance": distances})
