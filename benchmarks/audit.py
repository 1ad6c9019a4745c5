"""Wrong labels beside cleanlab, leaks beside imagededup, `--exclude`, and `--diverse`."""

import json
import shutil
import subprocess
from collections import Counter, defaultdict
from pathlib import Path
from random import Random

import numpy as np
from sklearn.linear_model import LogisticRegression

import imglean
from benchmarks.copies import opened, saved
from benchmarks.harness import arguments, scratch
from imglean.models import load_models
from processing.auditing.diversity import diverse_order
from processing.auditing.evidence import Meanings
from processing.auditing.label_errors import judge_labels
from processing.images.decoding import decode
from processing.numeric import unit
from processing.ranking.concepts import concept_of
from processing.ranking.relevance import judge_pictures
from tests.support.edits import EDITS
from training import splits
from training.copy_hashes import originals
from training.embeddings import embed_files, terms_for

SETS = {"searches": ["searches"], "depictions": ["depictions/photo", "depictions/art"]}
HALVES = {"tuning": [True], "reported": [False], "all": [True, False]}
PEERS = Path(__file__).with_name("audit_peers.py")


def labelled(options, title):
    """A set's files, its names, and the number of each file's name."""
    folders = [
        folder
        for part in SETS[title]
        for seen in HALVES[options.half]
        for folder in splits.names(options.data / part, seen=seen)
    ]
    files = [file for folder in folders for file in sorted(folder.iterdir())]
    names, labels = np.unique([file.parent.name for file in files], return_inverse=True)
    return files, names.tolist(), labels


def histograms(files):
    model = load_models("classic").pictures
    return model.embed([decode(file.read_bytes(), model.side).rgb for file in files])


def meanings_of(names):
    concepts = {name: concept_of(name) for name in names}
    return Meanings(list(concepts.values()), terms_for(concepts))


def swapped(embeddings, truth, random):
    """Change 10% of the labels: half to the name with the nearest mean, and half to any other."""
    names = np.arange(truth.max() + 1)
    means = unit(np.array([embeddings[truth == name].mean(axis=0) for name in names]))
    most_alike, labels = (means @ means.T - 9 * np.eye(len(names))).argmax(axis=1), truth.copy()
    for number, row in enumerate(random.permutation(len(truth))[: round(len(truth) / 10)]):
        any_other = random.choice(names[names != truth[row]])
        labels[row] = most_alike[truth[row]] if number % 2 else any_other
    return labels


def from_peer(options, task, path):
    done = subprocess.run([options.peer, PEERS, task, path], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def report(title, found, planted):
    right = len(found & planted)
    print(
        f"{title}: precision {right / max(len(found), 1):.3f}, recall {right / len(planted):.3f}, "
        f"{len(planted - found)} missed and {len(found - planted)} false of {len(planted)}"
    )


def cells(flags):
    return set(map(tuple, np.argwhere(flags).tolist()))


def labels(options, folder):
    for title in SETS:
        files, names, truth = labelled(options, title)
        embeddings = embed_files(files)
        trials = np.array(
            [swapped(embeddings, truth, np.random.default_rng(n)) for n in range(options.trials)]
        )
        planted = cells(trials != truth)
        ways = {
            "imglean": (embeddings, meanings_of(names)),
            "numbered names": (embeddings, meanings_of(f"class {n}" for n in range(len(names)))),
            "classic": (histograms(files), None),
        }
        for way, (vectors, meanings) in ways.items():
            verdicts = [judge_labels(vectors, trial, meanings) for trial in trials]
            report(f"{title}, {way}", cells([found.is_wrong for found in verdicts]), planted)
            named = cells([found.is_wrong & (found.best == truth) for found in verdicts])
            print(f"  the true name is suggested for {len(named & planted)}")
        if options.peer:
            np.savez(folder / "trials.npz", embeddings=embeddings, trials=trials)
            for way, flags in from_peer(options, "labels", folder / "trials.npz").items():
                report(f"{title}, cleanlab's {way}", cells(flags), planted)


def outliers(options, folder):
    """Each trial adds 3% of pictures from `photos`, under random names."""
    strangers = splits.photos(options.data, seen=options.half == "tuning")
    for title in SETS:
        files, names, truth = labelled(options, title)
        embeddings, meanings, counts = embed_files(files), meanings_of(names), Counter()
        for random in map(np.random.default_rng, range(options.trials)):
            added = embed_files(random.choice(strangers, round(0.03 * len(files)), replace=False))
            given = np.r_[truth, random.integers(len(names), size=len(added))]
            found = judge_labels(np.vstack([embeddings, added]), given, meanings)
            counts["planted"] += len(added)
            counts["found"] += int(found.is_outlier[len(truth) :].sum())
            counts["called wrong_name"] += int(found.is_wrong[len(truth) :].sum())
            counts["others"] += len(truth)
            counts["others called outlier"] += int(found.is_outlier[: len(truth)].sum())
            counts["others called wrong_name"] += int(found.is_wrong[: len(truth)].sum())
        print(title, dict(counts))


def leaks(options, folder):
    """Both sets are `train`, and `test` has an edited copy of every fifth picture."""
    random, planted = Random(0), set()
    files = [file for title in SETS for file in labelled(options, title)[0]]
    for split in ("train", "test"):
        (folder / "set" / split / "all").mkdir(parents=True)
    for number, file in enumerate(files):
        shutil.copy(file, original := folder / f"set/train/all/{number}{file.suffix}")
        if number % 5 == 0:
            copy = EDITS[number // 5 % len(EDITS)](opened(file), random)
            planted.add(
                (saved(copy, folder / f"set/test/all/{number}-copy.jpg").name, original.name)
            )

    def across(groups):
        groups = [[Path(source).name for source in group] for group in groups]
        return {(a, b) for g in groups for a in g for b in g if "copy" in a and "copy" not in b}

    settings, page = {"models": "classic"}, folder / "page.html"
    findings = imglean.audit_dataset(folder / "set", settings, page=page).of_kind("leak")
    report("leaks, imglean", across(finding.sources for finding in findings), planted)
    if options.peer:
        for way, pairs in from_peer(options, "copies", folder / "set").items():
            report(f"leaks, imagededup's {way}", across(pairs), planted)


def exclude(options, folder):
    """A third of the originals are excluded. The run has one edit of each, and all the others."""
    files, random = originals(options.data, seen=options.half == "tuning"), Random(0)
    random.shuffle(files)
    held_out, others, edits = files[: len(files) // 3], files[len(files) // 3 :], {}
    for number, file in enumerate(held_out):
        edit = EDITS[number % len(EDITS)]
        edits[str(saved(edit(opened(file), random), folder / f"{number}.jpg"))] = edit.__name__
    for name, paths in (("held-out", held_out), ("all", [*edits, *others])):
        (folder / f"{name}.tsv").write_text(
            "\n".join(["name\tpath", *(f"all\t{p}" for p in paths)])
        )
    run = imglean.Run(folder / "run", {"models": "classic"}, workers=1)
    run.add(folder / "all.tsv")
    run.process(until="filter", exclude=folder / "held-out.tsv")
    dropped, by_edit = (
        {r["source"] for r in run.rows() if r["reason"] == "excluded"},
        defaultdict(list),
    )
    for source, edit in edits.items():
        by_edit[edit].append(source in dropped)
    for edit, found in by_edit.items():
        print(f"{edit}: {np.mean(found):.1%} of {len(found)}")
    size = sum(file.stat().st_size for file in (folder / "run/exclusions").iterdir())
    print(f"{len(dropped & edits.keys())} of {len(edits)}, at {size / len(edits):.0f} bytes each")
    # The sets hold copies of their own, so these need a look before they count as errors.
    print(f"and of {len(others)} others:", *sorted(dropped - edits.keys()), sep="\n")


def diverse(options, folder):
    """Choose N of each name from two thirds of a set, train a probe, and test it on the rest."""
    for title in SETS:
        files, names, truth = labelled(options, title)
        embeddings, meanings = embed_files(files), meanings_of(names)
        features = {"embeddings": embeddings, "histograms": unit(histograms(files))}
        scores = np.empty(len(files))
        for name, concept in enumerate(meanings.concepts):
            own = embeddings[truth == name]
            judged = judge_pictures(
                concept, own, 0 * own[:, 0], np.arange(len(own)), meanings.terms
            )
            scores[truth == name] = judged.probability
        accuracies = defaultdict(list)
        for random in map(np.random.default_rng, range(6 * options.trials)):
            rows = [random.permutation(np.flatnonzero(truth == name)) for name in range(len(names))]
            test = np.concatenate([own[: len(own) // 3] for own in rows])
            pools = [own[len(own) // 3 :] for own in rows]
            ranked = [pool[np.argsort(-scores[pool])] for pool in pools]
            for count in (2, 4, 8):
                varied = [pool[diverse_order(embeddings[pool], count)] for pool in ranked]
                for way, orders in (("diverse", varied), ("best", ranked), ("random", pools)):
                    chosen = np.concatenate([order[:count] for order in orders])
                    for kind, vectors in features.items():
                        probe = LogisticRegression(C=10).fit(vectors[chosen], truth[chosen])
                        accuracies[kind, count, way].append(probe.score(vectors[test], truth[test]))
        for kind, count in sorted({key[:2] for key in accuracies}):
            ways = {way: accuracies[kind, count, way] for way in ("diverse", "best", "random")}
            means = ", ".join(f"{way} {np.mean(values):.1%}" for way, values in ways.items())
            print(f"{title}, probe on {kind}, N = {count}: {means}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (labels, outliers, leaks, exclude, diverse)}
    options = arguments(
        __doc__,
        list(parts),
        half={"choices": list(HALVES), "default": "reported"},
        trials={"type": int, "default": 5},
        peer={"help": "a Python that has cleanlab and imagededup"},
    )
    options.data = options.data.resolve()
    for name in options.only:
        with scratch() as folder:
            parts[name](options, folder.resolve())
