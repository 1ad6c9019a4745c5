"""DINOv2 for appearance, and SigLIP for agreement with a name."""

from collections.abc import Sequence

from cluster.progress import Progress
from imglean.models.base import (
    Models,
    NameScorer,
    StyleJudge,
)
from imglean.models.dino import Dino, _fetch
from imglean.models.segmenters import HintedSegmenter
from processing.arrays import Floats, Pixels
from processing.networks.names import SIGLIP
from processing.numeric import logistic
from processing.weights import load_weights, weights_digest


class Siglip(NameScorer):
    fingerprint = SIGLIP

    def fetch(self, progress: Progress) -> None:
        _fetch(SIGLIP)

    def log_odds(self, pictures: Sequence[Pixels], name: str) -> Floats:
        from processing.networks.dino import agreement

        return agreement(pictures, name)


class LinearStyleJudge(StyleJudge):
    reads_embeddings = True

    @property
    def fingerprint(self) -> str:
        return weights_digest("neural")

    def drawing_probability(self, evidence: Floats) -> float:
        weights = load_weights("neural")
        return float(logistic(evidence @ weights["drawing_weights"] + weights["drawing_bias"]))


def build() -> Models:
    return Models("neural", Dino(), LinearStyleJudge(), HintedSegmenter(), Siglip(), Dino())
