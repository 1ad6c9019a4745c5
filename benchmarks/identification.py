"""Naming places, sculptures and objects; geometric verification; titles; and a large index."""

import io
import json
import random
import time
from collections import defaultdict
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from PIL import Image

import imglean
from benchmarks import captions
from benchmarks.harness import IMGLEAN, arguments, measure, scratch, with_own_bytes
from cluster.run.rows import row_log
from cluster.store import open_store
from imglean.identification.features import feature_file, write_features
from imglean.identification.identifying import identify_bytes
from imglean.identification.queries import describe_query
from imglean.identification.searching import Index
from imglean.identification.settings import IdentifySettings
from imglean.models import load_models
from processing.images.decoding import decode
from processing.retrieval import verification
from processing.retrieval.extraction import INDEXED_POINTS, QUERY_POINTS
from processing.retrieval.features import LocalFeatures
from processing.retrieval.keypoints import SIDE, root_sift
from processing.retrieval.naming.titles import WordCounts, title_of
from training.identification import print_calibration
from training.instances import gallery_name, outcomes, shots

MADE_UP_POSITIONS = [(51.5, -0.07), (45.43, 12.34), (-16.8, 179.9995), (89.999, 20)]
LARGE_INDEX = 10_000


def added(folder, rows, options):
    folder.mkdir(exist_ok=True)
    (folder / "list.jsonl").write_text(
        "\n".join(json.dumps(row | {"path": str(row["path"].absolute())}) for row in rows)
    )
    run = imglean.Run(folder / "run", {"models": options.models}, workers=1)
    run.add(folder / "list.jsonl")
    return run


def rows_of(gallery):
    return [{"path": shot.path, "name": shot.subject} for shot in gallery]


def ask(folder, queries, options, all_shots):
    """Identify each query in this process, and print the results for each half."""
    index, found, seconds = Index(open_store(folder / "run"), IdentifySettings()), [], []
    identify_bytes(index, queries[0].read(options.data), "")  # Loads the networks.
    for shot in queries:
        data, started = shot.read(options.data), time.process_time()
        found.append(identify_bytes(index, data, ""))
        seconds.append(time.process_time() - started)
    is_named = np.array([answer.name is not None for answer in found])
    # Where no name is given, the best match stands for the guess.
    guesses = [answer.name or answer.matches[0].name for answer in found]
    is_right = np.array(guesses) == [shot.subject for shot in queries]
    for seen in sorted({shot.seen for shot in queries}):
        own = np.array([shot.seen == seen for shot in queries])
        asked = [shot for shot in queries if shot.seen == seen]
        print(
            "seen" if seen else "unseen", outcomes(asked, all_shots, is_right[own], is_named[own])
        )
    for number in np.flatnonzero(is_named & ~is_right):
        answer = found[number]
        print(f"  {queries[number].key} was named {answer.name} ({answer.confidence:.2f})")
    median, slow = np.percentile(seconds, [50, 95])
    print(f"  CPU time of a query: median {median:.3f} s, 95th percentile {slow:.3f} s", flush=True)
    return np.array([answer.confidence for answer in found]), is_right


def against_gallery(name, options, folder):
    all_shots = shots(options.data)
    own = [shot for shot in all_shots if gallery_name(shot) == name]
    added(folder, rows_of(shot for shot in own if shot.is_gallery), options).index()
    print_calibration(
        *ask(folder, [shot for shot in own if not shot.is_gallery], options, all_shots)
    )


def places(options, folder):
    """Tourists' photos, against raw search results."""
    against_gallery("places", options, folder)


def sculptures(options, folder):
    """Other viewpoints, and look-alike pieces that are absent."""
    against_gallery("sculptures", options, folder)


def objects(options, folder):
    """The unseen covers, turntable objects, products and photos, in one index."""
    against_gallery("objects False", options, folder)


def landmarks(options, folder):
    """Each photo is left out in turn, by rejecting it. The positions are made up."""
    files, generator = sorted((options.data / "landmarks").glob("*/*")), np.random.default_rng(0)
    names = sorted({file.parent.name for file in files})
    centres = dict(zip(names, MADE_UP_POSITIONS, strict=True))

    def near(file):
        lat, lon = centres[file.parent.name] + generator.uniform(-0.001, 0.001, 2)
        return lat, (lon + 180) % 360 - 180

    rows = [
        {"path": file, "name": file.parent.name}
        | dict(zip(("lat", "lon"), near(file), strict=True))
        for file in files
    ]
    run, named = added(folder, rows, options), defaultdict(int)
    run.index()
    ids = {row["source"]: row["id"] for row in run.rows()}
    for file in files:
        name, image = file.parent.name, ids[str(file.absolute())]
        run.label(name, image, False)
        positions = {"no position": None, "its position": near(file), "a wrong one": (10, 10)}
        for title, position in positions.items():
            named[title] += run.identify(file, near=position)[0].name == name
        run.label(name, image, None)
    print(f"named right, of {len(files)}: {dict(named)}")


def geometry(options, folder):
    """Our RANSAC against OpenCV's, on the same matches, for unseen pairs of one subject or two."""
    generator = random.Random(0)

    @cache
    def keypoints(shot):
        count = INDEXED_POINTS if shot.is_gallery else QUERY_POINTS
        return root_sift(decode(shot.read(options.data), SIDE).rgb, count)

    def opencv(estimate, pixels, *method):
        def inliers(here, there):
            points = (np.float32(frames[:, :2] * SIDE) for frames in (here, there))
            mask = estimate(*points, *method, pixels)[1]
            return np.zeros(len(here), bool) if mask is None else mask.ravel() > 0

        return inliers

    def affine(here, there, method, pixels):
        return cv2.estimateAffine2D(here, there, method=method, ransacReprojThreshold=pixels)

    methods = {"ours": verification.affine_inliers}
    for pixels in (4, 12):
        methods |= {
            f"affine RANSAC, {pixels} px": opencv(affine, pixels, cv2.RANSAC),
            f"affine MAGSAC++, {pixels} px": opencv(affine, pixels, cv2.USAC_MAGSAC),
            f"homography MAGSAC++, {pixels} px": opencv(
                cv2.findHomography, pixels, cv2.USAC_MAGSAC
            ),
        }
    methods["fundamental MAGSAC++, 1.5 px"] = opencv(cv2.findFundamentalMat, 1.5, cv2.USAC_MAGSAC)
    own = [shot for shot in shots(options.data) if not shot.seen]
    counts, seconds, is_same = defaultdict(list), defaultdict(float), []
    for name, step in (("places", 3), ("sculptures", 1)):
        gallery = [shot for shot in own if shot.set == name and shot.is_gallery][::step]
        for query in [shot for shot in own if shot.set == name and not shot.is_gallery][::step]:
            same = [shot for shot in gallery if shot.subject == query.subject]
            others = generator.sample([shot for shot in gallery if shot not in same], 5)
            for other in same[:5] + others:
                here, there, passing = verification.nearest_neighbours(
                    *map(keypoints, (query, other))
                )
                is_same.append(other in same)
                for title, method in methods.items():
                    started = time.process_time()
                    found = passing[
                        method(here[passing], there[passing]) if len(passing) > 8 else []
                    ]
                    seconds[title] += time.process_time() - started
                    plain = verification.distinct_matches(here[found], there[found])
                    guided = verification.guided_matches(here, there, found)
                    counts[title].append((plain.strength, guided.strength))
    is_same = np.array(is_same)
    print(f"{is_same.sum()} pairs of one subject, and {(~is_same).sum()} of two")
    for title, values in counts.items():
        values = np.array(values)
        plain, guided = (values[is_same] > np.percentile(values[~is_same], 99, axis=0)).mean(axis=0)
        print(
            f"{title}: at 1% false, {plain:.1%} found, or {guided:.1%} with guided matching; "
            f"{seconds[title] / len(values) * 1000:.2f} ms"
        )


def titles(options, folder):
    for seen in (True, False):
        generator, right = random.Random(0), []
        for _ in range(20):
            texts = {
                work: captions.captions_of(*work, generator, seen=seen)
                for work in captions.works(seen=seen)
            }
            counts = WordCounts.of([text for found in texts.values() for text in found])
            right += [
                title_of(found, creator, counts) == title
                for (creator, title), found in texts.items()
            ]
        half = "forms and titles tuned on" if seen else "unseen forms and titles"
        print(f"{half}: {np.mean(right):.1%} exact, of {len(right)}")


def generated_features(real, generator):
    """Packed features for a picture that does not exist, mixed from those of real ones."""
    first, second = (real[number] for number in generator.integers(len(real), size=2))
    sources = [real[number].words for number in generator.integers(len(real), size=10)]
    rows = [generator.integers(len(local), size=INDEXED_POINTS // 10) for local in sources]
    parts = [local.take(chosen) for local, chosen in zip(sources, rows, strict=True)]
    # Blending neighbouring rows keeps the descriptors realistic, and makes them all differ.
    descriptors = np.vstack([part.descriptors for part in parts])
    descriptors = 0.85 * descriptors + 0.18 * np.roll(descriptors, 1, axis=0)
    frames = generator.permutation(np.vstack([part.frames for part in parts]))
    embedding = first.embedding + 0.5 * second.embedding
    return replace(first, words=LocalFeatures(frames, descriptors), embedding=embedding).packed()


def scale(options, folder):
    """Real sculptures and places among generated distractors, each under a name of its own.

    A distractor is a tiny file, with generated features of full size in the place of its own.
    """
    all_shots, models = shots(options.data), load_models(options.models)
    own = [shot for shot in all_shots if shot.set == "sculptures" or shot.subject == "taj_mahal"]
    gallery = [shot for shot in own if shot.is_gallery]
    added(folder, rows_of(gallery), options).index()
    store = open_store(folder / "run")
    real_shards = {
        shard for table in row_log(store).tables() for shard in table["shard"].to_pylist()
    }

    embedder = models.instances
    photos = [shot for shot in all_shots if shot.set == "photos"][::3]
    real = [describe_query(shot.read(options.data), embedder).features for shot in photos]
    real = [features for features in real if len(features.words) > 100]
    Image.new("RGB", (64, 64), "grey").save(stub := io.BytesIO(), "JPEG")
    (folder / "stubs").mkdir()
    rows = []
    for number in range(LARGE_INDEX - len(gallery)):
        rows.append({"path": folder / f"stubs/{number}.jpg", "title": f"distractor {number}"})
        rows[-1]["path"].write_bytes(with_own_bytes(stub.getvalue(), number))
    run, ids, generator = added(folder, rows, options), defaultdict(list), np.random.default_rng(0)
    for table in row_log(store).tables():
        for row in table.select(["shard", "id"]).to_pylist():
            ids[row["shard"]].append(row["id"])
    for shard in sorted(ids.keys() - real_shards):
        packed = [generated_features(real, generator) for _ in ids[shard]]
        write_features(store, feature_file(models, shard), ids[shard], packed)
    summary = run.index()
    print(f"{summary.images:,} images, {summary.bytes / summary.images / 1000:.0f} kB each")
    absent = [shot for shot in all_shots if shot.set == "places" and "wall" in shot.subject]
    queries = [shot for shot in own + absent if not shot.is_gallery and not shot.seen]
    ask(folder, queries, options, all_shots)
    cost = measure(*IMGLEAN, "identify", folder / "run", queries[0].path, memory=True)
    print(f"the whole command: {cost.seconds:.1f} s, {cost.total_megabytes:.0f} MB")


if __name__ == "__main__":
    cv2.setNumThreads(1)  # With OMP_NUM_THREADS=1, the times are those of one core.
    parts = {
        part.__name__: part
        for part in (places, sculptures, objects, landmarks, geometry, titles, scale)
    }
    options = arguments(__doc__, list(parts), models={"default": "neural"})
    for part in options.only:
        print(f"== {part}", flush=True)
        with scratch() as folder:
            parts[part](options, folder)
