"""The odds that an image shows a name, from where the name occurs in the text around it.

The model has the form of Schroff, Criminisi and Zisserman's: context10, file name, alt and image
title jointly, and the other features independently. Its probabilities are set from experience and
not fitted, so it needs no labels.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from processing.text.words import name_stems, stem, words

# These four tend to agree, because one author wrote them about one picture. So they are independent
# only given whether that author was describing the name. Each is P(mention | was, was not).
_JOINT = {
    "context10": (0.6, 0.12),
    "file_name": (0.55, 0.03),
    "alt": (0.5, 0.02),
    "image_title": (0.15, 0.01),
}
_DESCRIBES_NAME = 0.75, 0.25
# Each is P(mention | the image shows the name, it does not).
_INDEPENDENT = {
    "file_dir": (0.15, 0.09),
    "page_title": (0.65, 0.45),
    "contextR": (0.5, 0.42),
    "tags": (0.4, 0.25),
}
# What a provider or a list says about an image stands in for the same words on a page.
_SUBSTITUTES = {"alt": "title", "context10": "caption"}


class Mentions:
    """Tells whether a text mentions the name, or one of the keywords searched for it."""

    def __init__(self, name: str, keywords: Iterable[str] = ()) -> None:
        phrases = (frozenset(name_stems(phrase)) for phrase in (name, *keywords))
        self._phrases = set(filter(None, phrases))
        self._run_together = "".join(name_stems(name))

    def __call__(self, text: str | None) -> bool:
        if not text:
            return False
        found = set(map(stem, words(text)))
        if any(phrase <= found for phrase in self._phrases):
            return True
        # "redpanda" and "armchair" count. Shorter names hide in too many words.
        joined = self._run_together
        return len(joined) >= 5 and any(word.endswith(joined) for word in found)


def text_log_odds(row: Mapping[str, Any], mentions: Mentions) -> float:
    """The log likelihood ratio of a row's text and search rank. Zero is no evidence."""

    def observed(feature: str) -> bool | None:
        texts = [row.get(feature), row.get(_SUBSTITUTES.get(feature, ""))]
        return any(map(mentions, texts)) if any(texts) else None

    def likelihood(table: Mapping[str, tuple[float, float]], case: int) -> float:
        return math.prod(
            probabilities[case] if seen[feature] else 1 - probabilities[case]
            for feature, probabilities in table.items()
            if seen[feature] is not None
        )

    seen = {feature: observed(feature) for feature in (*_JOINT, *_INDEPENDENT)}
    right, wrong = (
        (describes * likelihood(_JOINT, 0) + (1 - describes) * likelihood(_JOINT, 1))
        * likelihood(_INDEPENDENT, case)
        for case, describes in enumerate(_DESCRIBES_NAME)
    )
    # Precision falls slowly down a result list, and a result's neighbours were not ranked at all.
    rank = -0.2 * math.log(row["rank"] / 10) if row.get("rank") else 0.0
    return math.log(right / wrong) + rank - 0.5 * (row.get("mode") == "neighbour")
