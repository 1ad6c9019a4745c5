import hashlib

from cluster.run.shards import read_shard
from cluster.store import open_store
from imglean import Run


def contents(location):
    """A run's rows, and the id of every image in its shards."""
    store = open_store(location)
    images = [image for key in store.list("shards") for image in read_shard(store, key)]
    assert all(hashlib.sha256(image.data).hexdigest() == image.id for image in images)
    return list(Run(location).rows()), sorted(image.id for image in images)
