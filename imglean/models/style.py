"""Tell drawings from photos by a picture's embedding."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from cluster.progress import Progress
from imglean.models.base import StyleJudge, TextEmbedder
from processing.arrays import Floats
from processing.numeric import logistic, logit
from processing.weights import load_weights, weights_digest

PHOTO_PROMPTS = ("a photo", "a photograph", "a product photo", "a snapshot", "a stock photo")
DRAWING_PROMPTS = (
    *("a drawing", "a cartoon", "a painting", "a sketch", "clip art", "a vector illustration"),
    *("a diagram", "a map"),
)
_PSEUDO_COUNTS = (2.0, 6.0)  # Of drawings and of photos, before a name's pictures are seen.


class _EmbeddingStyleJudge(StyleJudge):
    reads_embeddings = True

    def in_context(self, probabilities: Floats) -> Floats:
        """A doubtful picture counts as a photo among photos, and as a drawing among drawings."""
        from processing.ranking.relevance import estimated_shares

        evidence = logit(probabilities)
        drawings, photos = estimated_shares(np.c_[evidence, 0 * evidence], _PSEUDO_COUNTS)
        return logistic(evidence + np.log(drawings / photos))


@dataclass(frozen=True)
class LinearStyleJudge(_EmbeddingStyleJudge):
    """A logistic regression, from a file of shipped weights."""

    weights: str

    @property
    def fingerprint(self) -> str:
        return f"linear style {weights_digest(self.weights)}"

    def drawing_probability(self, evidence: Floats) -> float:
        probe = load_weights(self.weights)["drawing"]
        return float(logistic(evidence @ probe[:-1] + probe[-1]))


@dataclass(frozen=True)
class ZeroShotStyleJudge(_EmbeddingStyleJudge):
    """Compares prompts for photos with prompts for drawings, so it needs no training."""

    text: TextEmbedder

    @property
    def fingerprint(self) -> str:
        return f"zero-shot style {self.text.fingerprint}"

    def fetch(self, progress: Progress) -> None:
        self.text.fetch(progress)

    def drawing_probability(self, evidence: Floats) -> float:
        # CLIP-style models are trained with a temperature of about a hundredth.
        photo, drawing = (np.logaddexp.reduce(100 * p @ evidence) for p in _prompts(self.text))
        return float(logistic(drawing - photo - 1))


@cache
def _prompts(text: TextEmbedder) -> tuple[Floats, Floats]:
    return text.embed(PHOTO_PROMPTS), text.embed(DRAWING_PROMPTS)
