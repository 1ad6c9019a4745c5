"""Fit the regressions that turn an image-text model's margins into the probability of a name."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from processing.ranking.concepts import concept_of
from processing.ranking.relevance import (
    CONFUSABLE,
    INCIDENTAL,
    PROMINENT,
    UNRELATED,
    case_features,
    example_likeness,
    neighbour_likeness,
)
from processing.ranking.rivals import margins_of
from processing.weights import FOLDER
from training.arguments import arguments
from training.embeddings import (
    clutter,
    embed_files,
    named_photos,
    scenes_by_object,
    vocabulary_terms,
)

# For seen names: what each is easily confused with, and is not. Model-labelled.
SISTERS = {
    "apples": ["pear", "peach", "tomato"],
    "cardboard": ["plastic bag", "newspaper"],
    "ice_cream_cone": ["cupcake", "waffle"],
    "pizza_box": ["shoe box", "gift box"],
    "smartphone": ["laptop", "calculator", "camera"],
    "butterfly": ["dragonfly", "bee"],
    "crab": ["lobster", "scorpion"],
    "fried_egg": ["pancake"],
    "hamburger": ["hot dog", "taco"],
    "hourglass": ["alarm clock", "vase"],
    "laptop": ["typewriter", "television"],
    "mountain_bike": ["motorcycle", "scooter"],
    "refrigerator": ["oven", "washing machine"],
    "teepee": ["pyramid"],
    "watch": ["compass", "necklace"],
    "chair": ["sofa", "table", "bed"],
    "cup": ["bowl", "teapot", "bottle"],
    "elephant": ["rhinoceros", "hippopotamus", "pink elephant"],
    "revolver": ["rifle", "sword"],
    "backpack": ["suitcase", "handbag"],
    "keyboard": ["typewriter", "remote control"],
    "dog": ["cat", "fox", "sheep"],
    "fox": ["wolf", "cat", "white fox"],
    "giant_panda": ["polar bear", "koala"],
    "banana": ["cucumber", "blue banana"],
    "bus": ["train", "tractor"],
    "hippopotamus": ["rhinoceros", "elephant"],
}

# For seen names: what people also call the thing, though another word fits it better.
LOOSE_NAMES = {
    "mug": ["cup"],
    "cup": ["mug"],
    "beer_mug": ["beer glass"],
    "mountain_bike": ["bike", "bicycle"],
    "smartphone": ["phone", "gadget"],
    "revolver": ["gun", "pistol"],
    "laptop": ["computer"],
    "teepee": ["tent"],
    "pizza_box": ["box", "carton"],
    "backpack": ["bag"],
    "hamburger": ["sandwich"],
    "ice_cream_cone": ["dessert"],
    "watch": ["timepiece"],
}


def folders(data):
    """Made-up folders of real pictures: a name, the embeddings, and the case of each."""
    random = np.random.default_rng(0)
    junk = embed_files(file for files in clutter(data, seen=True).values() for file in files)
    photos = [
        (name, embed_files(files))
        for names in named_photos(data, seen=True).values()
        for name, files in names.items()
    ]
    by_word = {concept_of(name).word: pictures for name, pictures in photos}
    for name, pictures in photos:
        wrong = junk[random.choice(len(junk), min(len(pictures), 30), replace=False)]
        yield (
            name,
            np.vstack([pictures, wrong]),
            [PROMINENT] * len(pictures) + [UNRELATED] * len(wrong),
        )
        for loose in LOOSE_NAMES.get(name, ()):
            yield loose, pictures, [PROMINENT] * len(pictures)
        for sister in SISTERS.get(name, ()):
            right, some = by_word.get(sister, pictures[:0]), pictures[:15]
            yield (
                sister,
                np.vstack([right, some]),
                [PROMINENT] * len(right) + [CONFUSABLE] * len(some),
            )
    scenes = scenes_by_object(data, seen=True)
    everything = sorted({file for files in scenes.values() for file in files})
    for name, files in scenes.items():
        others = random.permutation([file for file in everything if file not in files])[:4]
        right = by_word.get(name, junk[:0])
        cases = [PROMINENT] * len(right) + [INCIDENTAL] * len(files) + [UNRELATED] * len(others)
        yield name, np.vstack([right, embed_files([*files, *others])]), cases


def line(values, is_right):
    """The slope and offset of the log likelihood ratio."""
    model = LogisticRegression(C=100, class_weight="balanced").fit(np.c_[values], is_right)
    return np.array([model.coef_[0, 0], model.intercept_[0]])


if __name__ == "__main__":
    data = arguments(__doc__).data
    terms, features, cases, weights, neighbours, examples = vocabulary_terms(), [], [], [], [], []
    for name, pictures, truth in folders(data):
        truth, everything, profiles = (
            np.array(truth),
            np.arange(len(truth)),
            terms.profiles(pictures),
        )
        margins = margins_of(concept_of(name), pictures, terms, pictures)
        # A scene in which the object fills the picture is a prominent case.
        truth[(truth == INCIDENTAL) & (margins.over_all > -1)] = PROMINENT
        features.append(case_features(margins, profiles, everything)[0])
        cases.append(truth)
        weights.append(np.minimum(1, 15 / np.bincount(truth)[truth]))  # No name may dominate.
        if (is_right := truth == PROMINENT).sum() > 15 and set(truth) == {PROMINENT, UNRELATED}:
            neighbours.append((neighbour_likeness(profiles, everything), is_right))
            examples.append((example_likeness(profiles[4:], profiles[:4]), is_right[4:]))
    features, cases, weights = np.vstack(features), np.concatenate(cases), np.concatenate(weights)
    weights *= weights.sum() / 4 / np.bincount(cases, weights)[cases]
    model = LogisticRegression(C=3, max_iter=2000).fit(features, cases, weights)
    print(np.bincount(cases), model.coef_.round(2), model.intercept_.round(2), sep="\n")
    lines = {
        title: line(*map(np.concatenate, zip(*pairs, strict=True)))
        for title, pairs in (("neighbours", neighbours), ("examples", examples))
    }
    print(lines)
    np.savez(FOLDER / "relevance.npz", cases=model.coef_.T, case_biases=model.intercept_, **lines)
