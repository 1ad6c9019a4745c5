"""Train the drawing filter, and write processing/models/drawings.npz. Needs the neural extra."""

import io
import random
from itertools import chain, cycle

import numpy as np
from imglean.stages.image_stages import EMBED
from imglean.stages.models import fetch_networks
from PIL import Image, ImageEnhance, ImageOps
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.svm import SVC

from processing.filtering.drawings import SIDE, style_features
from processing.images.decoding import decode
from processing.weights import FOLDER
from training import splits
from training.arguments import arguments
from training.cartoons import cartoon, cut_out, soft_portrait
from training.graphics import graphic

GAMMA, C = 0.3, 10


def as_found(image, chance):
    """Every image gets a random size and compression, so that neither can be learnt as a cue."""
    image = image.convert("RGB")
    if chance.random() < 0.5:
        image = ImageOps.crop(
            image, tuple(round(side * chance.uniform(0, 0.15)) for side in image.size * 2)
        )
    if chance.random() < 0.15:
        image = ImageEnhance.Color(image).enhance(0)
    elif chance.random() < 0.4:  # Nor may a subject's colours be a cue.
        image = ImageEnhance.Color(image).enhance(chance.uniform(0.7, 1.7))
        image = Image.merge("RGB", chance.sample(image.split(), 3))
    scale = chance.choice([chance.uniform(110, 224), chance.uniform(224, 500), 500]) / max(
        image.size
    )
    image = image.resize(
        [round(side * min(scale, 1.3)) for side in image.size], Image.Resampling.LANCZOS
    )
    image.save(file := io.BytesIO(), "JPEG", quality=chance.randint(60, 97))
    return decode(file.getvalue(), SIDE).rgb


def restyled(data):
    """Photos along the masks of `outlines`: as stand-ins for product shots, and as cartoons."""
    chance, masks = random.Random(1), sorted((data / "outlines/masks").iterdir())
    photos = splits.photos(data, seen=True) + splits.styles(data, "photo", seen=True) * 2
    for photo, file in zip(photos, cycle(masks)):
        mask = np.array(Image.open(file).convert("L"))
        picture = ImageOps.fit(Image.open(photo).convert("RGB"), mask.shape[::-1])
        yield "cut-out", str(photo), cut_out(np.array(picture), mask, chance), False
        if chance.random() < 0.6:
            yield "made cartoon", str(photo), cartoon(np.array(picture), mask, chance), True


def examples(data):
    """The kind, the group that no fold may split, the image, and whether it is drawn."""
    for file in splits.photos(data, seen=True) + splits.styles(data, "photo", seen=True):
        yield "photo", str(file), Image.open(file), False
    for file in splits.products(data, seen=True):
        yield "product", file.parent.name, Image.open(file), False
    yield from restyled(data)
    chance = random.Random(2)
    for file in splits.photos(data, seen=True) + splits.styles(data, "photo", seen=True):
        yield "soft photo", str(file), soft_portrait(Image.open(file), chance), False
    for file in sorted((data / "turntable/gallery").glob("*/*")):
        yield "on black", file.parent.name, Image.open(file), False
    for style in ("cartoon", "sketch"):
        for file in splits.styles(data, style, seen=True):
            yield style, str(file), Image.open(file), True
    for seed in range(200):
        yield "graphic", str(seed), graphic(seed), True


def taught(data):
    """Web pictures of many kinds, model-labelled by the neural filter where it is sure."""
    files = [it for name in splits.POOLS for it in sorted((data / "pools/images" / name).iterdir())]
    files += [image for image, _ in splits.outlines(data, seen=True)]
    rows = [EMBED.measure(it.read_bytes()) for it in files]
    for at in range(0, len(rows), 32):
        EMBED.finish(rows[at : at + 32])
    for file, row in zip(files, rows, strict=True):
        if not 0.2 < row["drawing"] < 0.8:
            is_drawn = row["drawing"] > 0.5
            yield f"web {'drawing' if is_drawn else 'photo'}", str(file), Image.open(file), is_drawn


def training_set(examples, describe):
    chance = random.Random(0)
    rows = [
        (kind, group, describe(as_found(image, chance)), is_drawn)
        for kind, group, image, is_drawn in examples
        for _ in range(4 if kind == "cartoon" else 2)
    ]
    return map(np.array, zip(*rows, strict=True))


def calibration(model, kinds, groups, features, labels):
    """The slope and offset from margins to log odds, by cross-validation on whole groups."""
    margins = cross_val_predict(
        model, features, labels, groups=groups, cv=GroupKFold(4), method="decision_function"
    )
    # On the web, photos outnumber drawings.
    odds = LogisticRegression(class_weight={False: 1.2, True: 1}).fit(margins[:, None], labels)
    called = odds.predict(margins[:, None])
    print(
        "called drawings in cross-validation:",
        {str(it): f"{called[kinds == it].mean():.0%}" for it in np.unique(kinds)},
    )
    return odds.coef_[0, 0], odds.intercept_[0]


if __name__ == "__main__":
    data = arguments(__doc__).data
    fetch_networks()
    found = chain(examples(data), taught(data))
    kinds, groups, features, labels = training_set(found, style_features)
    model = SVC(C=C, gamma=GAMMA)
    slope, offset = calibration(model, kinds, groups, features, labels)
    model.fit(features, labels)
    np.savez_compressed(
        FOLDER / "drawings.npz",
        support=model.support_vectors_.astype(np.float16),
        gamma=GAMMA,
        weights=(slope * model.dual_coef_[0]).astype(np.float32),
        bias=slope * model.intercept_[0] + offset,
    )
