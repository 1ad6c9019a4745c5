"""DINOv2, whose patch tokens describe appearance in detail."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cluster.errors import ImgleanError
from cluster.progress import Progress
from imglean.models.base import (
    PatchEmbedder,
    PictureEmbedder,
)
from processing.arrays import Floats, Pixels
from processing.networks.names import DINO, NETWORKS
from processing.weights import load_weights

if TYPE_CHECKING:
    pass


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
        from processing.networks.dino import dino_features, dino_input

        return dino_features([dino_input(rgb) for rgb in pictures])

    def patch_grids(self, pictures: Sequence[Pixels], side: int) -> Floats:
        from processing.networks.dino import dino_grids

        return dino_grids(pictures, side)

    def general_embeddings(self) -> Floats:
        return load_weights("neural")["negatives"]
