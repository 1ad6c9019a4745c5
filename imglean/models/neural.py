"""DINOv2 for appearance, and SigLIP for agreement with a name."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cluster.errors import ImgleanError
from cluster.progress import Progress
from imglean.models.base import (
    Models,
    NameScorer,
    PatchEmbedder,
    PictureEmbedder,
    Segmenter,
    StyleJudge,
)
from processing.arrays import Floats, Pixels
from processing.networks.names import DINO, NETWORKS, SIGLIP
from processing.numeric import logistic
from processing.weights import load_weights, weights_digest

if TYPE_CHECKING:
    from processing.shapes.tracing import Tracing


def _fetch(network: str) -> None:
    from importlib.util import find_spec

    if not find_spec("torch"):
        raise ImgleanError(
            "The neural models need the extra: pip install '.[neural]'. Or use --models classic."
        )
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for file in NETWORKS[network]:
        if not isinstance(try_to_load_from_cache(network, file), str):
            hf_hub_download(network, file)


class Dino(PictureEmbedder, PatchEmbedder):
    side = 224
    fingerprint = DINO

    def fetch(self, progress: Progress) -> None:
        _fetch(DINO)

    def embed(self, pictures: Sequence[Pixels]) -> Floats:
        from processing.networks.encoders import dino_features, dino_input

        return dino_features([dino_input(rgb) for rgb in pictures])

    def patch_grids(self, pictures: Sequence[Pixels], side: int) -> Floats:
        from processing.networks.encoders import dino_grids

        return dino_grids(pictures, side)

    def general_embeddings(self) -> Floats:
        return load_weights("neural")["negatives"]


class Siglip(NameScorer):
    fingerprint = SIGLIP

    def fetch(self, progress: Progress) -> None:
        _fetch(SIGLIP)

    def log_odds(self, pictures: Sequence[Pixels], name: str) -> Floats:
        from processing.networks.encoders import agreement

        return agreement(pictures, name)


class LinearStyleJudge(StyleJudge):
    reads_embeddings = True

    @property
    def fingerprint(self) -> str:
        return weights_digest("neural")

    def drawing_probability(self, evidence: Floats) -> float:
        weights = load_weights("neural")
        return float(logistic(evidence @ weights["drawing_weights"] + weights["drawing_bias"]))


class HintedSegmenter(Segmenter):
    seconds_each = 0.06

    @property
    def fingerprint(self) -> str:
        return f"{DINO} {weights_digest('objects')} {weights_digest('hinted_objects')}"

    def fetch(self, progress: Progress) -> None:
        _fetch(DINO)

    def trace(self, data: bytes) -> "Tracing":
        from processing.networks.objects import improved_log_odds
        from processing.shapes.tracing import trace

        return trace(data, improved_log_odds)


def build() -> Models:
    return Models("neural", Dino(), LinearStyleJudge(), HintedSegmenter(), Siglip(), Dino())
