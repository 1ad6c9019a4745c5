"""DINOv2 for appearance, and SigLIP for agreement with a name."""

from collections.abc import Sequence

from imglean.models.base import (
    Models,
    NameScorer,
    PictureEmbedder,
    StyleJudge,
)
from imglean.models.dino import Dino
from imglean.models.segmenters import HintedSegmenter
from processing.arrays import Floats, Pixels
from processing.numeric import logistic
from processing.weights import load_weights, weights_digest


class DinoPictures(Dino, PictureEmbedder):
    side = 224

    def general_embeddings(self) -> Floats:
        return load_weights("neural")["negatives"]


class Siglip(NameScorer):
    fingerprint = "siglip"

    def log_odds(self, pictures: Sequence[Pixels], name: str) -> Floats:
        from processing.networks.siglip1 import agreement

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
    return Models("neural", DinoPictures(), LinearStyleJudge(), HintedSegmenter(), Siglip(), Dino())
