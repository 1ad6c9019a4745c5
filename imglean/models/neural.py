"""The default: SigLIP 2 for what pictures and names mean, and DINOv2 for fine appearance."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial

from cluster.progress import Progress
from imglean.models.base import Models, PictureEmbedder, TextEmbedder
from imglean.models.dino import Dino
from imglean.models.fetching import build_graph, fetch_release
from imglean.models.gpu import SquareEmbedder, served_from_gpus
from imglean.models.segmenters import HintedSegmenter
from imglean.models.style import LinearStyleJudge
from processing.arrays import Floats, Pixels
from processing.networks import siglip
from processing.networks.releases import SIGLIP
from processing.networks.runtime import integer_weight_type, open_session
from processing.weights import load_weights, weights_digest

_INPUT_SIDE = 160  # Half the work of the 224 px that it was trained at.


class SiglipPictures(PictureEmbedder):
    side = 224

    @property
    def fingerprint(self) -> str:
        return f"{SIGLIP.fingerprint}-{_INPUT_SIDE}"

    def fetch(self, progress: Progress) -> None:
        build = partial(siglip.picture_graph, side=_INPUT_SIDE, weight_type=integer_weight_type())
        build_graph(SIGLIP, self._variant(), build, progress)

    def embed(self, pictures: Sequence[Pixels]) -> Floats:
        session = open_session(SIGLIP.graph_file(self._variant()))
        return siglip.embed_squares(session, self.squares(pictures))

    def squares(self, pictures: Sequence[Pixels]) -> Pixels:
        return siglip.squeezed(pictures, _INPUT_SIDE)

    def accelerated(self) -> AbstractContextManager[PictureEmbedder]:
        return served_from_gpus(self)

    def on_device(self, device: str) -> SquareEmbedder:
        from processing.networks.torch_models import TorchModel

        model = TorchModel(fetch_release(SIGLIP, Progress()), device)
        model.keep_positions(siglip.nearest_positions(_INPUT_SIDE))
        return partial(model.embed_squares, mean=[0.5] * 3, spread=[0.5] * 3)

    def _variant(self) -> str:
        return f"pictures-{_INPUT_SIDE}-{integer_weight_type()}"


class SiglipTexts(TextEmbedder):
    @property
    def fingerprint(self) -> str:
        return f"{SIGLIP.fingerprint}-{weights_digest('vocabulary')}"

    def fetch(self, progress: Progress) -> None:
        fetch_release(SIGLIP, progress)  # The tokens' embeddings are read from it.
        build = partial(siglip.text_graph, weight_type=integer_weight_type())
        build_graph(SIGLIP, self._variant(), build, progress)

    def embed(self, texts: Sequence[str]) -> Floats:
        session = open_session(SIGLIP.graph_file(self._variant()))
        return siglip.embed_texts(session, fetch_release(SIGLIP, Progress()), texts)

    def vocabulary_embeddings(self) -> Floats:
        return load_weights("vocabulary")["embeddings"]

    def linear_probe(self, name: str) -> Floats | None:
        return load_weights("probes").get(name)

    def _variant(self) -> str:
        return f"texts-{integer_weight_type()}"


def build() -> Models:
    style = LinearStyleJudge("probes")
    return Models("neural", SiglipPictures(), style, HintedSegmenter(), SiglipTexts(), Dino())
