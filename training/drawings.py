"""Train the classic drawing filter, and write processing/weights/drawings.npz."""

import io
import random
from itertools import chain, cycle

import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.svm import LinearSVC

from processing.filtering.drawings import SIDE, fourier_features, style_features
from processing.images.decoding import decode
from processing.numeric import logit
from processing.weights import FOLDER
from training import splits
from training.arguments import arguments
from training.cartoons import cartoon, cut_out, soft_portrait
from training.graphics import graphic

C = 5
WANTED_KINDS = ("pool", "search", "product")
MAX_LOSS = 0.015  # Of each wanted kind. The cut may lose as many again.
AT_SVM_BOUNDARY = 0.2  # The output at a margin of 0, from which placeholders count as graphics.


def as_found(image, rng):
    """Every image gets a random size and compression, so that neither can be learnt as a cue."""
    image = image.convert("RGB")
    if rng.random() < 0.5:
        image = ImageOps.crop(
            image, tuple(round(side * rng.uniform(0, 0.15)) for side in image.size * 2)
        )
    if rng.random() < 0.15:
        image = ImageEnhance.Color(image).enhance(0)
    elif rng.random() < 0.4:  # Nor may a subject's colours be a cue.
        image = ImageEnhance.Color(image).enhance(rng.uniform(0.7, 1.7))
        image = Image.merge("RGB", rng.sample(image.split(), 3))
    scale = rng.choice([rng.uniform(110, 224), rng.uniform(224, 500), 500]) / max(image.size)
    image = image.resize(
        [round(side * min(scale, 1.3)) for side in image.size], Image.Resampling.LANCZOS
    )
    image.save(file := io.BytesIO(), "JPEG", quality=rng.randint(60, 97))
    return decode(file.getvalue(), SIDE).rgb


def restyled(data):
    """Photos along the masks of `outlines`: as stand-ins for product shots, and as cartoons."""
    rng, masks = random.Random(1), sorted((data / "outlines/masks").iterdir())
    photos = splits.photos(data, seen=True) + splits.styles(data, "photo", seen=True) * 2
    for photo, file in zip(photos, cycle(masks)):
        mask = np.array(Image.open(file).convert("L"))
        picture = ImageOps.fit(Image.open(photo).convert("RGB"), mask.shape[::-1])
        yield "cut-out", str(photo), cut_out(np.array(picture), mask, rng), False
        if rng.random() < 0.6:
            yield "made cartoon", str(photo), cartoon(np.array(picture), mask, rng), True


def examples(data):
    """The kind, the group that no fold may split, the image, and whether it is drawn."""
    for file in splits.photos(data, seen=True) + splits.styles(data, "photo", seen=True):
        yield "photo", str(file), Image.open(file), False
    for file in splits.products(data, seen=True):
        yield "product", file.parent.name, Image.open(file), False
    yield from restyled(data)
    rng = random.Random(2)
    for file in splits.photos(data, seen=True) + splits.styles(data, "photo", seen=True):
        yield "soft photo", str(file), soft_portrait(Image.open(file), rng), False
    for file in sorted((data / "turntable/gallery").glob("*/*")):
        yield "on black", file.parent.name, Image.open(file), False
    for style in ("cartoon", "sketch"):
        for file in splits.styles(data, style, seen=True):
            yield style, file.name.partition("-")[0], Image.open(file), True
    for seed in range(200):
        yield "graphic", str(seed), graphic(seed), True


def wanted_pictures(data):
    """Web pictures that a user would keep. A few are drawn, which makes the filter cautious."""
    for file, name, is_right in splits.pools(data, seen=True):
        if is_right:
            yield "pool", name, Image.open(file), False
    for folder in splits.names(data / "searches", seen=True):
        for file in sorted(folder.iterdir()):
            yield "search", folder.name, Image.open(file), False
    for file in sorted((data / "saliency/images").iterdir())[::4]:
        yield "saliency", str(file), Image.open(file), False


def training_set(examples, describe):
    """Arrays of kinds, groups, features and labels, for a few augmented versions of each."""
    rng = random.Random(0)
    rows = [
        (kind, group, describe(as_found(image, rng)), is_drawn)
        for kind, group, image, is_drawn in examples
        for _ in range(4 if kind == "cartoon" else 2)
    ]
    return map(np.array, zip(*rows, strict=True))


def safe_margin(model, kinds, groups, features, labels):
    """The least margin that loses `MAX_LOSS` or less of each wanted kind, on held-out classes."""
    margins = cross_val_predict(
        model, features, labels, groups=groups, cv=GroupKFold(4), method="decision_function"
    )
    threshold = max(np.quantile(margins[kinds == kind], 1 - MAX_LOSS) for kind in WANTED_KINDS)
    print(f"called drawings in cross-validation, from a margin of {threshold:.2f}:")
    for kind in np.unique(kinds):
        print(f"  {kind}: {(margins[kinds == kind] > threshold).mean():.1%}")
    return threshold


if __name__ == "__main__":
    data = arguments(__doc__).data
    found = chain(examples(data), wanted_pictures(data))
    kinds, groups, features, labels = training_set(found, style_features)
    features, model = fourier_features(features), LinearSVC(C=C, random_state=0)
    threshold = safe_margin(model, kinds, groups, features, labels)
    model.fit(features, labels)
    slope = -logit(AT_SVM_BOUNDARY) / threshold
    np.savez_compressed(
        FOLDER / "drawings.npz",
        weights=(slope * model.coef_[0]).astype(np.float32),
        bias=slope * (model.intercept_[0] - threshold),
    )
