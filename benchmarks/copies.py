"""How many edited copies are found, which look-alikes are taken for copies, and what it costs."""

import shutil
import time
from collections import Counter, defaultdict
from random import Random

import numpy as np
from PIL import Image

import imglean
from benchmarks.corpus import write_corpus
from benchmarks.harness import arguments, scratch
from processing.images.decoding import decode
from tests.support.edits import EDITS, cropped, reposted, retouched, varied, with_subject
from training.copy_hashes import originals


def copy_groups(files, folder):
    """Process the files as one run, and give the copy group of each."""
    (folder / "list.tsv").write_text("\n".join(["name\tpath", *(f"all\t{file}" for file in files)]))
    run = imglean.Run(folder / "run", {"models": "classic"}, workers=1)
    run.add(folder / "list.tsv")
    run.process(until="filter")
    groups = {row["source"]: row["copy_group"] or row["id"] for row in run.rows()}
    shutil.rmtree(folder / "run")
    return {file: groups[str(file)] for file in files}


def opened(file):
    return Image.fromarray(decode(file.read_bytes()).rgb)


def saved(image, file):
    image.save(file, quality=85)
    return file


def photos_of(options):
    return originals(options.data, seen=options.half == "tuning")


def edits(options, folder):
    """Each original gets one edit, so that no copy is found by way of another."""
    files, kinds, random = photos_of(options), [*EDITS, retouched, reposted], Random(options.seed)
    random.shuffle(files)
    made = {}
    for number, file in enumerate(files):
        edit = kinds[number % len(kinds)]
        made[saved(edit(opened(file), random), folder / f"{number}.jpg")] = file, edit.__name__
    groups = copy_groups([*files, *made], folder)
    by_edit, by_set = defaultdict(list), defaultdict(list)
    for copy, (original, edit) in made.items():
        by_edit[edit].append(is_found := groups[copy] == groups[original])
        by_set[original.relative_to(options.data).parts[0]].append(is_found)
    for title, found in (by_edit | by_set).items():
        print(f"{title}: {np.mean(found):.1%} of {len(found)}")
    # The sets hold copies of their own, so these need a look before they count as errors.
    members = defaultdict(list)
    for file in files:
        members[groups[file]].append(file.relative_to(options.data).as_posix())
    joined = [group for group in members.values() if len(group) > 1]
    planted, others = sum(map(sum, by_edit.values())), sum(len(group) - 1 for group in joined)
    print(f"{planted} planted copies found, and {others} among the originals:", *joined, sep="\n")


def frames(options, folder):
    """A fixed camera: each scene empty, and four times with a subject over 8% to 15% of it."""
    files, random = photos_of(options), Random(options.seed)
    subjects = [file for file in files if "saliency" in file.parts]
    scenes = [file for file in files if {"photos", "places", "scenes"} & {*file.parts[-4:]}]
    made = []
    for scene in map(opened, random.sample(scenes, 100)):
        made.append(saved(scene, folder / f"{len(made)}.jpg"))
        for subject in random.sample(subjects, 4):
            mask = Image.open(options.data / f"saliency/masks/{subject.stem}.png").convert("L")
            frame = with_subject(scene, opened(subject), mask, random.uniform(0.08, 0.15), random)
            made.append(saved(frame, folder / f"{len(made)}.jpg"))
    print(f"frames kept: {len(set(copy_groups(made, folder).values()))} of {len(made)}")


def views(options, folder):
    """Twelve views of each object on a turntable, 30 degrees apart."""
    objects = sorted((options.data / "turntable/gallery").iterdir())[options.half != "tuning" :: 2]
    files = [file for path in objects for file in path.parents[1].glob(f"*/{path.name}/*")]
    groups = {group: file.parent.name for file, group in copy_groups(files, folder).items()}
    print(f"views kept: {len(groups)} of {len(files)}", dict(Counter(groups.values())))


def crowds(options, folder):
    """Many copies of each photo: half are of the whole, and half of one crop."""
    random = Random(options.seed)
    for count, photos in ((8, 60), (50, 10), (500, 2)):
        made = {}
        for file in random.sample(photos_of(options), photos):
            versions = opened(file), cropped(opened(file), random)
            for number in range(count):
                copy = varied(versions[number % 2], number)
                made[saved(copy, folder / f"{len(made)}.jpg")] = file
        started = time.perf_counter()
        groups = copy_groups(list(made), folder)
        each = (time.perf_counter() - started) / len(made)
        parts = Counter(file for file, _ in {(made[copy], groups[copy]) for copy in made})
        whole = sum(found == 1 for found in parts.values())
        print(f"{count} copies: {whole} of {photos} in one group, {each * 1000:.1f} ms an image")


def scale(options, folder):
    """The time of the run-wide stage alone, on small generated images that are all different."""

    class Stopwatch(imglean.Progress):
        def __init__(self):
            self.times, self.pairs = [], 0

        def update(self, stage, done, total):
            if stage == "finding copies":
                self.times.append(time.perf_counter())
                self.pairs = total

    each, written = [], 0
    for count in (options.images // 10, options.images):
        numbers, stopwatch = range(written, written := count), Stopwatch()
        photos = write_corpus(
            options.data, folder / "photos", numbers, lambda n: f"name {n // 500}", (128, 96)
        )
        run = imglean.Run(folder / str(count), {"models": "classic"}, progress=stopwatch)
        run.add(photos)
        names = run.process(until="filter").names
        dropped = sum(name.dropped.get("near_duplicate", 0) for name in names)
        each.append((stopwatch.times[-1] - stopwatch.times[0]) / count)
        print(
            f"{count:,} images: {each[-1] * 1000:.2f} ms each,"
            f" {stopwatch.pairs:,} pairs verified, {dropped} dropped"
        )
    print(f"{each[1] / each[0]:.2f}x the time for each image")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (edits, frames, views, crowds, scale)}
    options = arguments(
        __doc__,
        list(parts),
        half={"choices": ["tuning", "reported"], "default": "reported"},
        seed={"type": int, "default": 0},
        images={"type": int, "default": 100_000, "help": "the larger run of `scale`"},
    )
    options.data = options.data.resolve()
    for name in options.only:
        with scratch() as folder:
            parts[name](options, folder.resolve())
