"""DINOv2, whose patch tokens describe appearance in detail."""

from collections.abc import Sequence
from functools import partial

from cluster.progress import Progress
from imglean.models.base import PatchEmbedder
from imglean.models.fetching import build_graph
from processing.arrays import Floats, Pixels
from processing.networks.releases import DINO


class Dino(PatchEmbedder):
    @property
    def fingerprint(self) -> str:
        return DINO.fingerprint

    def fetch(self, progress: Progress) -> None:
        from processing.networks.dino import dino_graph
        from processing.networks.runtime import integer_weight_type

        for weight_type in ("float32", integer_weight_type()):
            build_graph(DINO, weight_type, partial(dino_graph, weight_type=weight_type), progress)

    def patch_grids(self, pictures: Sequence[Pixels], side: int) -> Floats:
        from processing.networks.dino import dino_grids

        return dino_grids(pictures, side)
