"""Naming covers, turntable objects and landmarks; titles; and how an index scales."""

import json
import os
import random
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from sklearn.metrics import average_precision_score

import imglean
from benchmarks import captions
from benchmarks.corpus import write_corpus
from benchmarks.harness import IMGLEAN, arguments, measure, scratch
from benchmarks.queries import TEXTURELESS, recoloured, retaken
from cluster.store import open_store
from imglean.identification.searching import Index
from imglean.identification.settings import IdentifySettings
from processing.images.decoding import decode, encode_jpeg
from processing.retrieval.extraction import INDEXED_POINTS, QUERY_POINTS
from processing.retrieval.keypoints import SIDE, root_sift
from processing.retrieval.naming.titles import WordCounts, title_of
from training import pasting, splits

MADE_UP_POSITIONS = [(51.5, -0.07), (45.43, 12.34), (-16.8, 179.9995), (89.999, 20)]


def indexed(folder, rows, options):
    folder.mkdir(exist_ok=True)
    (folder / "list.jsonl").write_text(
        "\n".join(json.dumps(row | {"path": str(row["path"].absolute())}) for row in rows)
    )
    run = imglean.Run(folder / "run", {"models": options.models})
    run.add(folder / "list.jsonl")
    run.index()
    return run


def distractors(options):
    files = splits.photos(options.data, seen=False) + splits.products(options.data, seen=False)
    return [{"path": it, "name": f"other {n}"} for n, it in enumerate(files)]


def objects(options, *, seen):
    return splits.instances(options.data, "covers", seen=seen) | splits.instances(
        options.data, "turntable", seen=seen
    )


def gallery(instances):
    return [{"path": it, "name": name} for name, (files, _) in instances.items() for it in files]


def answers(run, instances):
    queries = [(name, it) for name, (_, files) in instances.items() for it in files]
    return list(
        zip([name for name, _ in queries], run.identify([it for _, it in queries]), strict=True)
    )


def top_one(options, folder):
    seen, unseen = objects(options, seen=True), objects(options, seen=False)
    found = answers(
        indexed(folder, gallery(seen | unseen) + distractors(options), options), seen | unseen
    )
    for kind in ("covers", "turntable"):
        for title, among in {"all": seen | unseen, "unseen": unseen}.items():
            own = [(name, it) for name, it in found if name.startswith(kind) and name in among]
            first, named = np.mean(
                [(it.matches[0].name == name, it.name == name) for name, it in own], axis=0
            )
            print(f"{kind}, {title}: top-1 {first:.1%}, named right {named:.1%}, of {len(own)}")


def open_set(options, folder):
    """Half of each set is indexed, and the other half and other pictures are asked about."""
    seen, unseen = objects(options, seen=True), objects(options, seen=False)
    others = distractors(options)
    run = indexed(folder, gallery(unseen) + others[::2], options)
    known = [it.name == name for name, it in answers(run, unseen)]
    print(f"in the index: {np.mean(known):.1%} of {len(known)} named right")
    products, chance = (
        [it for it in others[::2] if "products" in it["path"].parts],
        np.random.default_rng(0),
    )
    files = [folder / f"{it['name']}.jpg" for it in products]
    for row, file in zip(products, files, strict=True):
        file.write_bytes(encode_jpeg(retaken(decode(row["path"].read_bytes()).rgb, chance), 70))
    known = [it.name == Path(it.image).stem for it in run.identify(files)]
    print(
        f"products in the index, retaken by script: {np.mean(known):.1%} of {len(known)} named right"
    )
    strangers = {"covers and turntable objects": [it for _, it in answers(run, seen)]}
    found = run.identify([it["path"] for it in others[1::2]])
    strangers |= {
        kind: [it for it in found if f"/{kind}/" in it.image] for kind in ("photos", "products")
    }
    for title, among in strangers.items():
        named = [
            (
                Path(it.image).name,
                Path(it.matches[0].source).name,
                it.matches[0].voice,
                it.confidence,
            )
            for it in among
            if it.name
        ]
        print(f"{title} not in the index: {len(named)} of {len(among)} named {named[:4]}")


def textureless(options, folder):
    # Backgrounds come from photos that are not in the index, or words would rightly match those.
    photos, chance = pasting.backgrounds(options.data, seen=True), np.random.default_rng(0)
    instances = {
        name: it
        for name, it in (objects(options, seen=True) | objects(options, seen=False)).items()
        if "turntable" in name
    }
    rows = gallery(instances) + distractors(options)[::2]
    indexed(folder, rows, options)
    index = Index(open_store(folder / "run"), IdentifySettings(shortlist=60))
    voices = {
        "words": ["words"],
        "boundaries": ["boundaries"],
        "combined": ["words", "boundaries", "dinov2"],
    }
    precisions = {title: {} for title in voices}
    for name, (_, queries) in instances.items():
        for file in queries * (name.split()[1] in TEXTURELESS):
            data = encode_jpeg(recoloured(decode(file.read_bytes()).rgb, photos, chance), 92)
            for title, heard in voices.items():
                scores = {
                    it.rows[0]["source"]: it.evidence.log_odds
                    for it in index.search(data, None, heard)
                }
                ranked = [scores.get(os.path.abspath(it["path"]), -99) for it in rows]  # noqa: PTH100
                precisions[title].setdefault(name, []).append(
                    average_precision_score([it["name"] == name for it in rows], ranked)
                )
    unseen = objects(options, seen=False)
    for title, found in precisions.items():
        print(
            f"{title}: mAP {np.mean([*found.values()]):.3f}; unseen objects {np.mean([it for name, it in found.items() if name in unseen]):.3f}"
        )


def titles(options, folder):
    for seen in (True, False):
        chance, right = random.Random(0), []
        for _ in range(20):
            texts = {
                work: captions.captions_of(*work, chance, seen=seen)
                for work in captions.works(seen=seen)
            }
            counts = WordCounts.of([it for found in texts.values() for it in found])
            right += [
                title_of(found, creator, counts) == title
                for (creator, title), found in texts.items()
            ]
        print(
            f"{'forms and titles tuned on' if seen else 'unseen forms and titles'}: {np.mean(right):.1%} exact, of {len(right)}"
        )


def landmarks(options, folder):
    """A photo is left out by rejecting it. The distractors have made-up positions too."""
    files, chance = sorted((options.data / "landmarks").glob("*/*")), np.random.default_rng(0)
    places = dict(zip(sorted({it.parent.name for it in files}), MADE_UP_POSITIONS, strict=True))

    def near(file):
        lat, lon = places[file.parent.name] + chance.uniform(-0.001, 0.001, 2)
        return lat, (lon + 180) % 360 - 180

    rows = [
        {"path": it, "name": it.parent.name, **dict(zip(("lat", "lon"), near(it), strict=True))}
        for it in files
    ]
    others = [
        it | {"lat": chance.uniform(-60, 60), "lon": chance.uniform(-170, 170)}
        for it in distractors(options)[:118]
    ]
    run, results = indexed(folder, rows + others, options), {}
    ids = {Path(row["source"]).name: row["id"] for row in run.rows()}
    for file in files:
        run.label(file.parent.name, ids[file.name], False)
        for title, position in {
            "no position": None,
            "its position": near(file),
            "a wrong position": (10, 10),
        }.items():
            started = time.perf_counter()
            [found] = run.identify(file, near=position)
            results.setdefault(title, []).append(
                (
                    found.name == file.parent.name,
                    found.matches[0].name == file.parent.name,
                    time.perf_counter() - started,
                )
            )
        run.label(file.parent.name, ids[file.name], None)
    for title, found in results.items():
        named, first, seconds = np.array(found).T
        print(
            f"{title}: {named.sum():.0f} of {len(found)} named right {named.astype(int)}, {first.sum():.0f} top-1; median {np.median(seconds):.2f} s, mean {seconds.mean():.2f} s"
        )


def scale(options, folder):
    """Generated distractors, each a different blend of real photos, and the covers."""
    covers = objects(options, seen=False)
    covers = {name: it for name, it in covers.items() if "covers" in name}
    queries, each = [it[1][0] for it in covers.values()], []
    indexed(folder, gallery(covers), options)
    run, done = folder / "run", len(covers)
    for count in (1000, 10_000):
        photos = write_corpus(
            options.data, folder / str(count), range(done, count), lambda n: f"name {n // 100}"
        )
        imglean.Run(run).add(photos)
        cost = measure(*IMGLEAN, "index", run, memory=True)
        size = sum(it.stat().st_size for it in (run / "index").rglob("*"))
        inverted = sum(it.stat().st_size for it in (run / "index/segments").iterdir())
        print(
            f"{count:,} images: {(count - done) / cost.seconds:.0f} indexed a second, {cost.total_megabytes:.0f} MB at most; {size / count / 1000:.0f} kB each, {inverted / count / 1000:.1f} of them inverted"
        )
        done, opened = count, imglean.Run(run, workers=1)
        opened.identify(queries[0])
        started = time.perf_counter()
        found = opened.identify(queries)
        each.append((time.perf_counter() - started) / len(queries))
        whole = np.median([measure(*IMGLEAN, "identify", run, it).seconds for it in queries[:3]])
        started = time.perf_counter()
        opened.identify(splits.photos(options.data, seen=False)[:10])
        unknown = (time.perf_counter() - started) / 10
        right = sum(it.name == name for it, name in zip(found, covers, strict=True))
        print(
            f"  a query: {each[-1] * 1000:.0f} ms, {right} of {len(found)} right; an unknown photo {unknown * 1000:.0f} ms; the whole process {whole:.2f} s",
            flush=True,
        )
    query = root_sift(decode(queries[0].read_bytes(), SIDE).rgb, QUERY_POINTS).descriptors
    sample = [
        root_sift(np.array(Image.open(it)), INDEXED_POINTS).descriptors
        for it in sorted(photos.glob("*/*"))[::45]
    ]
    started = time.perf_counter()
    for descriptors in sample:
        cv2.BFMatcher().knnMatch(query, descriptors, 2)
    exhaustive = (time.perf_counter() - started) / len(sample) * done
    print(
        f"{each[1] / each[0]:.2f}x the time on 1,000; {exhaustive / each[1]:.0f}x faster than matching each ({exhaustive:.0f} s, from {len(sample)} of them)"
    )
    imglean.Run(run).add(
        write_corpus(options.data, folder / "more", range(done, done + 100), lambda n: "more")
    )
    print(f"100 more images: {measure(*IMGLEAN, 'index', run).seconds:.1f} s")


if __name__ == "__main__":
    parts = {it.__name__: it for it in (top_one, open_set, textureless, titles, landmarks, scale)}
    options = arguments(__doc__, list(parts), models={"default": "classic"})
    for part in options.only:
        print(f"== {part}", flush=True)
        with scratch() as folder:
            parts[part](options, folder)
