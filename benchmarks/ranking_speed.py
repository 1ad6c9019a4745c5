"""`process --until rank` beside SigLIP 2's bare forward pass, and search at 100,000 pictures.

Run it in an environment with the torch extra for the first part. `--imglean` names the Python of a
base install, which does not spend time on looking for a GPU.
"""

import os
import sys
import time
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from benchmarks.harness import arguments, measure, scratch
from cluster.run.rows import row_log
from cluster.store import open_store
from cluster.store.tables import write_table
from imglean import Run
from imglean.models import load_models
from imglean.models.fetching import local_folder
from imglean.search.index import open_index
from imglean.stages.embedding import EMBEDDING
from processing.networks.releases import SIGLIP
from tests.support.pictures import jpeg


def forward_seconds(count):
    """For each picture, in float32 at 224 px, in batches of 16, on all cores, once it is loaded."""
    import torch
    import transformers

    torch.set_num_threads(os.cpu_count())
    tower = transformers.AutoModel.from_pretrained(local_folder(SIGLIP)).vision_model
    batch = torch.rand(16, 3, 224, 224)
    with torch.inference_mode():
        tower(batch[:2])
        started = time.perf_counter()
        for _ in range(count // 16):
            tower(batch)
    return (time.perf_counter() - started) / (count // 16 * 16)


def processed(options, run):
    command = options.imglean, "-m", "imglean", "process", run
    return measure(*command, "--until", "rank", "--models", "neural", memory=True)


def ranking(options, folder):
    print(f"transformers: {1 / (peer := forward_seconds(48)):.1f} pictures a second")
    for name in ("pools/images", "searches"):
        run = folder / name.replace("/", "-")
        count = sum(status.found for status in Run(run).add(options.data / name).names)
        cost = processed(options, run)
        each = (cost.total_megabytes - cost.driver_megabytes) / os.cpu_count()
        print(
            f"{name}: {count} pictures in {cost.seconds:.1f} s, {peer * count / cost.seconds:.1f}x; {each:.0f} MB a worker"
        )


def names(options, folder):
    """Generated pictures, one for each of 1,000 names that are not in the vocabulary."""
    for number in range(1000):
        (place := folder / "named" / f"thing of sort {number}").mkdir(parents=True)
        (place / "a.jpg").write_bytes(jpeg(number))
    Run(folder / "names").add(folder / "named")
    print(f"1,000 names of one picture: {processed(options, folder / 'names').seconds:.1f} s")


def search(options, folder):
    """Rows and random unit vectors are written straight into a run."""
    (folder / "one").mkdir()
    (folder / "one/a.jpg").write_bytes(jpeg())
    run, store = Run(folder / "large", {"models": "neural"}), open_store(folder / "large")
    run.add(folder / "one")
    log, models, random = row_log(store), load_models("neural"), np.random.default_rng(0)
    for shard in (f"shards/files/{number}.tar" for number in range(100)):
        ids = [random.bytes(32).hex() for _ in range(1000)]
        log.append([{"id": i, "source": i, "name": i[:2], "shard": shard} for i in ids])
        vectors = [
            vector.tobytes() for vector in (random.normal(size=(1000, 768)) / 28).astype("<f2")
        ]
        write_table(
            store, EMBEDDING.part_key(models, shard), pa.table({"id": ids, "embedding": vectors})
        )
    for text in ("the first query, which loads the index", "a red car", "two dogs on a beach"):
        started = time.perf_counter()
        run.search(text)
        print(f"{text}: {time.perf_counter() - started:.2f} s")


def recall(options, folder):
    """How many of an exact search's best ten a clustered one finds, on real pictures."""
    sets = ("photos", "pools", "products", "searches", "depictions", "styles", "scenes")
    files = [file for name in sets for file in sorted((options.data / name).rglob("*.jpg"))]
    (folder / "list.tsv").write_text("\n".join(["name\tpath", *(f"all\t{f}" for f in files)]))
    (run := Run(folder / "run", {"models": "neural"})).add(folder / "list.tsv")
    # As many clusters as the smallest run that has any.
    limits = {"_MIN_IMAGES": 0, "_CLUSTERS_FOR_PARTITION": 256, "_MAX_CLUSTERS": 256}
    with patch.multiple("imglean.stages.embedding_clusters", **limits):
        run.process(until="filter")
    index = open_index(open_store(folder / "run"), models := load_models("neural"))
    exact, everything = replace(index, clusters=None), np.ones(len(index.rows), bool)
    queries = {
        "words": models.text.vocabulary_embeddings()[::3],
        "pictures": run.embeddings()[::15],
    }
    for title, vectors in queries.items():
        found = [
            [{row["id"] for row in one.nearest(query, 10, everything)} for one in (index, exact)]
            for query in vectors.astype(np.float32)
        ]
        share = np.mean([len(ours & best) / 10 for ours, best in found])
        print(f"{len(vectors)} {title} among {len(index.rows):,} pictures: {share:.1%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ranking, names, search, recall)}
    options = arguments(__doc__, list(parts), imglean={"default": sys.executable})
    for part in options.only:
        with scratch() as folder:
            parts[part](options, folder)
