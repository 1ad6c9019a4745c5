"""Embed pictures and phrases with the default model, once, and group them into labelled sets."""

import hashlib
from collections import defaultdict
from functools import cache

import numpy as np

from cluster.progress import Progress
from imglean.models import load_models
from processing.images.decoding import decode
from processing.networks.releases import SIGLIP, cache_folder
from processing.ranking.concepts import prompt_for
from processing.ranking.rivals import Terms
from training import splits
from training.object_sets import read_scene

MODELS = load_models("neural")


def _cached(kind, model, items, embed):
    folder = cache_folder() / "training" / kind
    folder.mkdir(parents=True, exist_ok=True)
    vectors = []
    for item in items:
        content = item if isinstance(item, bytes) else item.encode()
        if not (file := folder / f"{hashlib.sha256(content).hexdigest()}.npy").exists():
            model.fetch(Progress())
            np.save(file, embed(item).astype("f2"))
        vectors.append(np.load(file))
    return np.array(vectors, np.float32)


def embed_files(files):
    """Of paths, or of encoded images."""
    model = MODELS.pictures
    items = (file if isinstance(file, bytes) else file.read_bytes() for file in files)
    return _cached(
        model.fingerprint, model, items, lambda data: model.embed([decode(data, model.side).rgb])[0]
    )


def embed_prompts(prompts):
    return _cached(
        f"texts-{SIGLIP.fingerprint}",
        MODELS.text,
        prompts,
        lambda prompt: MODELS.text.embed([prompt])[0],
    )


class _Phrases(dict):
    def __missing__(self, phrase):
        self[phrase] = embed_prompts([prompt_for(phrase)])[0]
        return self[phrase]


PHRASES = _Phrases()


def terms_for(concepts):
    return Terms(concepts, PHRASES)


@cache
def vocabulary_terms():
    return terms_for({})


def named_photos(data, *, seen):
    """By set and then by name, the files that show that name."""
    folders = {"searches": data / "searches", "depictions": data / "depictions/photo"}
    sets = {
        title: {path.name: sorted(path.iterdir()) for path in splits.names(folder, seen=seen)}
        for title, folder in folders.items()
    }
    for title in ("pools", "products", "photos", "animals"):
        sets[title] = defaultdict(list)
    for file, name, is_right in splits.pools(data, seen=seen):
        sets["pools"][name] += [file] * is_right
    for file in splits.products(data, seen=seen):
        sets["products"][file.parent.name].append(file)
    for file in splits.photos(data, seen=seen):
        sets["photos"][file.name.rpartition("-")[0]].append(file)
    for file in splits.styles(data, "photo", seen=seen):
        sets["animals"][file.name.replace("_", "-").partition("-")[0]].append(file)
    return sets


def clutter(data, *, seen):
    """By name, the wrong pictures of `pools`."""
    found = defaultdict(list)
    for file, name, is_right in splits.pools(data, seen=seen):
        found[name] += [file] * (not is_right)
    return found


def scenes_by_object(data, *, seen):
    """For every other kind of object in `scenes`, the files that hold one."""
    found = defaultdict(list)
    for file in sorted((data / "scenes/images").iterdir()):
        for name in {name for name, _ in read_scene(file)[1]}:
            found[name].append(file)
    return {name: found[name] for name in sorted(found)[not seen :: 2]}
