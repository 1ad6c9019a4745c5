"""Fit linear probes on the default model's embeddings, for drawings and --without's presets."""

from itertools import cycle
from pathlib import Path
from random import Random

import numpy as np
from sklearn.linear_model import LogisticRegression

from imglean.models.style import DRAWING_PROMPTS, PHOTO_PROMPTS
from imglean.stages.filters.without import PRESETS
from processing.numeric import unit
from processing.ranking.lexicon import load_lexicon
from processing.weights import FOLDER
from training import splits
from training.arguments import arguments
from training.embeddings import embed_files, embed_prompts, named_photos
from training.graphics import graphic
from training.object_sets import read_scene
from training.overlays import encoded, preset_examples


def direction_of(prompts, others=PHOTO_PROMPTS):
    return unit(embed_prompts(prompts).mean(axis=0) - embed_prompts(others).mean(axis=0))


def probe(positives, negatives, direction, strength):
    """Weights and a bias. A `direction` from prompts costs less than any other, so what the model
    knows carries over to kinds of picture that are not among the examples."""
    stretch = np.eye(len(direction)) + 6 * np.outer(direction, direction)
    features = np.vstack([positives, negatives]) @ stretch
    labels = np.arange(len(features)) < len(positives)
    model = LogisticRegression(C=strength, class_weight="balanced", max_iter=1000)
    # Some of the photos are really drawings or have text, so those that it is sure of are left out.
    is_fair = labels | (model.fit(features, labels).decision_function(features) < 1)
    model.fit(features[is_fair], labels[is_fair])
    return np.append(stretch @ model.coef_[0], model.intercept_).astype(np.float32)


def drawings(data, *, seen):
    """By kind, the files of drawings."""
    kinds = {
        style: splits.styles(data, style, seen=seen)
        for style in ("cartoon", "sketch", "art_painting")
    }
    folders = splits.names(data / "depictions/art", seen=seen)
    return kinds | {"artworks": [file for folder in folders for file in sorted(folder.iterdir())]}


def people(data, *, seen):
    """The files of `photos` that show a person, and those that show none."""
    shown, unclear = map(
        str.split, Path(__file__).with_name("people.txt").read_text().splitlines()[2:]
    )
    files = [file for file in splits.photos(data, seen=seen) if file.stem not in unclear]
    return [f for f in files if f.stem in shown], [f for f in files if f.stem not in shown]


def direction_of_people():
    """What adding a person changes in the captions of all sorts of things."""
    things = list(load_lexicon().vocabulary)[:740:8]
    forms = cycle(
        ["a man with a {}", "a woman holding a {}", "people next to a {}", "a child and a {}"]
    )
    return direction_of(
        [form.format(t) for form, t in zip(forms, things, strict=False)], [f"a {t}" for t in things]
    )


if __name__ == "__main__":
    data = arguments(__doc__).data
    groups = [files for names in named_photos(data, seen=True).values() for files in names.values()]
    scenes = sorted((data / "scenes/images").iterdir())[::2]
    photos = embed_files([*scenes, *(file for files in groups for file in files[:60])])
    drawn = [
        file
        for files in drawings(data, seen=True).values()
        for file in files[:: 1 + len(files) // 200]
    ]
    drawn += [encoded(graphic(seed)) for seed in range(80)]
    probes = {"drawing": probe(embed_files(drawn), photos, direction_of(DRAWING_PROMPTS), 10)}
    for preset, examples in preset_examples([*groups, *[scenes] * 8], 200, Random(0)).items():
        probes[preset] = probe(embed_files(examples), photos, direction_of(PRESETS[preset]), 10)
    shown, nobody = people(data, seen=True)
    nobody += [file for file in scenes if all(name != "person" for name, _ in read_scene(file)[1])]
    nobody += splits.products(data, seen=True)[::8]
    probes["people"] = probe(embed_files(shown), embed_files(nobody), direction_of_people(), 10)
    np.savez(FOLDER / "probes.npz", **probes)
