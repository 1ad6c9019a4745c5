"""The embedding that tells one thing from another of its kind. The confidence is fitted to it."""

from functools import partial

import numpy as np

from cluster.progress import Progress
from imglean.models.base import InstanceEmbedder
from imglean.models.dino import Dino
from imglean.models.fetching import build_graph
from processing.arrays import Floats, Pixels
from processing.networks import siglip
from processing.networks.releases import DINO, SIGLIP
from processing.networks.runtime import integer_weight_type, open_session
from processing.numeric import unit

# Ranking embeds some pictures at a second size, which would make two views of one thing differ.
_SIGLIP_SIDE = 160
_SIGLIP_WEIGHT = 2**0.5  # Its cosines spread about half as widely as DINOv2's.


class JointEmbedder(InstanceEmbedder):
    """DINOv2's class token and SigLIP 2's embedding, side by side."""

    @property
    def fingerprint(self) -> str:
        return f"{DINO.fingerprint} {SIGLIP.fingerprint}-{_SIGLIP_SIDE}"

    def fetch(self, progress: Progress) -> None:
        Dino().fetch(progress)
        build = partial(siglip.picture_graph, side=_SIGLIP_SIDE, weight_type=integer_weight_type())
        build_graph(SIGLIP, siglip.picture_variant(_SIGLIP_SIDE), build, progress)

    def embed(self, rgb: Pixels) -> Floats:
        """A unit vector. For DINOv2 the picture keeps its proportions, on about 256 patches."""
        from processing.networks.dino import PATCH_GRID, dino_outputs  # It loads OpenCV.

        height, width = rgb.shape[:2]
        rows = round(PATCH_GRID * float(np.clip((height / width) ** 0.5, 0.5, 2)))
        token = dino_outputs(rgb, rows, round(PATCH_GRID**2 / rows), int8=True)[0][0]
        session = open_session(SIGLIP.graph_file(siglip.picture_variant(_SIGLIP_SIDE)))
        [meaning] = siglip.embed_squares(session, siglip.squeezed([rgb], _SIGLIP_SIDE))
        return unit(np.concatenate([unit(token), _SIGLIP_WEIGHT * meaning]))
