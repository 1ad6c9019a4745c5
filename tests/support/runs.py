import hashlib

from cluster.run.rows import row_log
from cluster.run.shards import read_shard
from cluster.store import open_store
from imglean import Run


def contents(location):
    """A run's rows, and the id of every image in its committed shards."""
    store = open_store(location)
    tables = row_log(store).tables(["shard"])
    shards = {key for table in tables for key in table["shard"].drop_null().to_pylist()}
    images = [image for key in shards for image in read_shard(store, key)]
    assert all(hashlib.sha256(image.data).hexdigest() == image.id for image in images)
    return list(Run(location).rows()), sorted(image.id for image in images)


def copy_run(source, target):
    source, target = open_store(source), open_store(target)
    for key in source.list():
        target.write(key, source.read(key))


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
