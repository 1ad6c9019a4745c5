"""What the default model keeps and drops, in folders that are made up of real, labelled pictures.

It calls the ranking on cached embeddings. `benchmarks.pools` and `benchmarks.kept` go through a run.
"""

from collections import defaultdict
from random import Random

import numpy as np
from sklearn.metrics import average_precision_score

from imglean.stages.filters.explicit import _LEAST_LEAD, _PROMPTS
from imglean.stages.filters.without import probability_of
from processing.ranking.concepts import concept_of
from processing.ranking.presence import lead_over_vocabulary
from processing.ranking.relevance import judge_pictures
from training.arguments import arguments
from training.embeddings import (
    MODELS,
    clutter,
    embed_files,
    named_photos,
    scenes_by_object,
    terms_for,
    vocabulary_terms,
)
from training.overlays import preset_examples
from training.probes import drawings, people

# A name, and the name whose pictures are wrongly filed under it.
CONFUSED = {
    True: [
        ("cat", "dog"),
        ("dog", "cat"),
        ("wolf", "fox"),
        ("pear", "apples"),
        ("white fox", "fox"),
    ],
    False: [
        *[("lion", "tiger"), ("white tiger", "tiger"), ("white horse", "bay_horse")],
        *[
            ("donkey", "bay_horse"),
            ("lemon", "oranges"),
            ("laptop", "monitor"),
            ("camel", "giraffe"),
        ],
        *[
            ("trumpet", "saxophone"),
            ("violin", "mandolin"),
            ("daisy", "sunflower"),
            ("puffin", "penguin"),
        ],
    ],
}
# A name, the pictures under it, the sense that they show, and another.
SENSES = {
    True: [("keyboard", "keyboard", "a computer's keys", "a musical instrument"), ("apple", "apples", "the fruit", "a computer or phone")],
    False: [("seal", "seal", "animal", "stamp"), ("monitor", "monitor", "display", "lizard"), ("nail", "nail", "fastener", "nail.n.01"), ("racket", "racket", "racket.n.04", None)],
}  # fmt: skip
OTHER_WORDS = {
    True: [("Hund", "dog"), ("苹果", "apples"), ("animal", "dog"), ("Tier", "dog"), ("food", "hamburger"), ("Cancer pagurus", "crab"), ("furniture", "chair")],
    False: [("Pferd", "bay_horse"), ("girasol", "sunflower"), ("ペンギン", "penguin"), ("зонт", "umbrella"), ("flower", "sunflower"), ("vehicle", "motorbike"), ("fruit", "oranges"), ("musical instrument", "saxophone"), ("Helianthus annuus", "sunflower"), ("Aptenodytes forsteri", "penguin"), ("Asterias rubens", "starfish")],
}  # fmt: skip
CODES = ("class 7", "SKU-20931", "n04179913", "Xylotrechus zebratus", "batch_b", "0042")


def judged(name, pictures, others=(), examples=None, **meaning):
    concepts = {other: concept_of(other) for other in others} | {name: concept_of(name, **meaning)}
    count = len(pictures)
    return judge_pictures(
        concepts[name], pictures, np.zeros(count), np.arange(count), terms_for(concepts), examples
    )


def kept(name, pictures, *more, **meaning):
    return judged(name, pictures, *more, **meaning).probability >= 0.5


def share(flags):
    flags = np.hstack(flags)
    return f"{flags.mean():.1%} of {len(flags)}"


def right_and_wrong(sets, junk, seen):
    scores, truths = [], []
    for title, names in sets.items():
        found = {
            name: judged(name, pictures, names).probability for name, pictures in names.items()
        }
        worst = min(found, key=lambda name: (found[name] >= 0.5).mean())
        print(
            f"{title}: kept {share([p >= 0.5 for p in found.values()])}; least: {worst} {share([found[worst] >= 0.5])}"
        )
    precisions = []
    for name, wrong in junk.items():
        truths.append(np.arange(len(sets["pools"][name]) + len(wrong)) < len(sets["pools"][name]))
        scores.append(judged(name, np.vstack([sets["pools"][name], wrong]), junk).probability)
        precisions.append(average_precision_score(truths[-1], scores[-1]))
    truth, is_kept = np.hstack(truths), np.hstack(scores) >= 0.5
    print(
        f"pools: mean average precision {np.mean(precisions):.4f}, precision {truth[is_kept].mean():.3f}, recall {is_kept[truth].mean():.3f}"
    )

    stayed, named, random = [], [], np.random.default_rng(0)
    for names in (sets["searches"], sets["depictions"]):
        for name, pictures in names.items():
            others = [other for other in names if other != name]
            words = vocabulary_terms().embeddings
            nearest = max(
                others,
                key=lambda other: words[concept_of(other).text] @ words[concept_of(name).text],
            )
            strays = [nearest, nearest, *random.choice(others, 2)]
            wrong = [names[other][random.integers(len(names[other]))] for other in strays]
            result = judged(name, np.vstack([wrong, pictures]), names)
            stayed.append(result.probability[:4] >= 0.5)
            named.append(np.equal(result.margins.suggestions[:4], np.array(strays, object)))
            scores.append(result.probability), truths.append(np.arange(len(pictures) + 4) >= 4)
    print(
        f"filed under another name, half under the most alike: kept {share(stayed)}; given their true name {share(named)}"
    )
    score, truth = np.hstack(scores), np.hstack(truths)
    bins = np.minimum(score * 10, 9).astype(int)
    error = sum(abs((score - truth)[bins == b].sum()) for b in range(10)) / len(score)
    print(
        f"calibration: expected error {error:.3f}, Brier score {np.mean((score - truth) ** 2):.4f}"
    )
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 0.99), (0.99, 1.01)):
        if not (among := (score >= low) & (score < high)).any():
            continue
        print(
            f"  scores from {low} to {high}: mean {score[among].mean():.3f}, right {share([truth[among]])}"
        )


def hard_names(by_name, junk, seen):
    for name, shown in CONFUSED[seen]:
        wrong, right = by_name[shown][:40], by_name.get(name, by_name[shown][:0])
        result = judged(name, np.vstack([wrong, right]))
        print(
            f"{shown} under {name!r}: kept {share([result.probability[: len(wrong)] >= 0.5])}; suggested {result.margins.suggestions[:3]}"
        )
    for name, shown in OTHER_WORDS[seen]:
        wrong = np.vstack(list(junk.values()))[::25]
        flags = kept(name, np.vstack([by_name[shown], wrong]))
        print(
            f"{shown} under {name!r}: kept {share([flags[: -len(wrong)]])}; unrelated kept {share([flags[-len(wrong) :]])}"
        )


def senses(by_name, seen):
    from crawler.keywords.names import Name
    from imglean.inputs.meanings import given_meanings

    for name, shown, *pins in SENSES[seen]:
        results = [f"bare {share([kept(name, by_name[shown])])}"]
        for title, pin in zip(("right", "other"), pins, strict=True):
            if pin:
                given = Name(name, description=pin) if " " in pin else Name(name, pin)
                meaning = vars(
                    given_meanings([given], download_wordnet=False).meanings[name]
                ).copy()
                meaning.pop("examples")
                results.append(f"{title} sense {share([kept(name, by_name[shown], **meaning)])}")
        print(f"{name}: kept with", ", ".join(results))


def unknown_names(sets, junk):
    clean = {**sets["searches"], **sets["depictions"], **sets["products"]}
    print(
        "under codes: kept",
        share([kept(CODES[n % len(CODES)], pictures) for n, pictures in enumerate(clean.values())]),
    )
    for title, count in (("codes", 0), ("codes with four examples", 4)):
        rights, wrongs = [], []
        for code, (name, wrong) in zip(CODES, junk.items(), strict=False):
            right = sets["pools"][name]
            flags = kept(code, np.vstack([wrong, right[4:]]), (), right[:count] if count else None)
            rights.append(flags[len(wrong) :]), wrongs.append(flags[: len(wrong)])
        print(f"pools under {title}: right kept {share(rights)}; wrong kept {share(wrongs)}")


def scenes(data, by_name, seen):
    objects = {
        name: embed_files(files) for name, files in scenes_by_object(data, seen=seen).items()
    }
    print(
        "folders of scenes that hold the object: kept",
        share([kept(name, p) for name, p in objects.items() if len(p) >= 3]),
    )
    mixed = [
        kept(name, np.vstack([p, by_name[name]]))[: len(p)]
        for name, p in objects.items()
        if name in by_name
    ]
    print("such scenes among close-ups: kept", share(mixed))


def filters(data, sets, seen):
    def called(groups):
        judge = MODELS.style
        return share(
            [judge.in_context(np.array([*map(judge.drawing_probability, p)])) > 0.5 for p in groups]
        )

    for title, names in sets.items():
        print(f"{title} called drawings: {called(names.values())}")
    for kind, files in drawings(data, seen=seen).items():
        by_folder = defaultdict(list)
        for file in files:
            by_folder[file.parent].append(file)
        print(f"{kind} called drawings: {called(map(embed_files, by_folder.values()))}")
    photos, terms = (
        np.vstack([p for names in sets.values() for p in names.values()]),
        vocabulary_terms(),
    )
    groups = [files for names in named_photos(data, seen=seen).values() for files in names.values()]
    shown = {
        preset: embed_files(files)
        for preset, files in preset_examples(groups, 60, Random(1)).items()
    }
    shown["people"], nobody = map(embed_files, people(data, seen=seen))
    for text, pictures in shown.items():
        caught, lost = (
            probability_of(text, p, terms, MODELS.text.linear_probe(text)) > 0.5
            for p in (pictures, nobody if text == "people" else photos)
        )
        print(f"--without {text}: caught {share([caught])}; of other photos {share([lost])}")
    names = sets["depictions"]
    found = {
        name: probability_of(name, np.vstack(list(names.values())), terms, None).reshape(
            len(names), -1
        )
        > 0.5
        for name in names
    }
    print(
        "--without a thing: caught",
        share([f[n] for n, f in enumerate(found.values())]),
        "; others",
        share([np.delete(f, n, 0).ravel() for n, f in enumerate(found.values())]),
    )
    ordinary = np.vstack([photos, embed_files(sorted((data / "scenes/images").iterdir()))])
    leads = lead_over_vocabulary(_PROMPTS, ordinary, terms)
    print(f"called explicit: {share([leads > _LEAST_LEAD])}; highest lead {leads.max():.2f}")


if __name__ == "__main__":
    options = arguments(
        __doc__, seen={"action": "store_true", "help": "the half that was tuned on"}
    )
    data, seen = options.data, options.seen
    sets = {
        title: {name: embed_files(files) for name, files in names.items()}
        for title, names in named_photos(data, seen=seen).items()
    }
    junk = {name: embed_files(files) for name, files in clutter(data, seen=seen).items()}
    by_name = {name: pictures for names in sets.values() for name, pictures in names.items()}
    by_name["cat"] = embed_files(sorted((data / "scrape/cat").glob("*.jpg"))[:60])
    right_and_wrong(sets, junk, seen)
    hard_names(by_name, junk, seen)
    senses(by_name, seen)
    unknown_names(sets, junk)
    scenes(data, by_name, seen)
    filters(data, sets, seen)
