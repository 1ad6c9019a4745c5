"""The default: SigLIP 2 for what pictures and names mean, and DINOv2 for fine appearance."""

from collections.abc import Sequence
from functools import partial
from itertools import compress

from cluster.progress import Progress
from imglean.models.base import Models, TextEmbedder
from imglean.models.dino import Dino
from imglean.models.fetching import build_graph, fetch_release
from imglean.models.gpu import Servable, SquareEmbedder
from imglean.models.instances import JointEmbedder
from imglean.models.segmenters import InstanceSegmenter
from imglean.models.style import LinearStyleJudge
from processing.arrays import Floats, Pixels
from processing.networks import siglip
from processing.networks.releases import SIGLIP
from processing.networks.runtime import integer_weight_type, open_session
from processing.numeric import unit
from processing.weights import load_weights, weights_digest

_QUICK_SIDE, _FULL_SIDE = 160, 224  # The first is half the work.
# A picture that no familiar word fits by this many standard deviations is embedded at both sizes.
_CLEAR_FIT = 4.6


class SiglipPictures(Servable):
    side = 224

    @property
    def fingerprint(self) -> str:
        return f"{SIGLIP.fingerprint}-{_QUICK_SIDE}-{_CLEAR_FIT}-{weights_digest('vocabulary')}"

    def fetch(self, progress: Progress) -> None:
        for side in (_QUICK_SIDE, _FULL_SIDE):
            build = partial(siglip.picture_graph, side=side, weight_type=integer_weight_type())
            build_graph(SIGLIP, siglip.picture_variant(side), build, progress)

    def embed(self, pictures: Sequence[Pixels]) -> Floats:
        return self.embed_by(_on_this_processor, pictures)

    def embed_by(self, network: SquareEmbedder, pictures: Sequence[Pixels]) -> Floats:
        embeddings = network(siglip.squeezed(pictures, _QUICK_SIDE)).copy()
        cosines = embeddings @ load_weights("vocabulary")["embeddings"].T
        is_doubtful = cosines.max(axis=1) < cosines.mean(axis=1) + _CLEAR_FIT * cosines.std(axis=1)
        if doubtful := list(compress(pictures, is_doubtful)):
            embeddings[is_doubtful] += 2 * network(siglip.squeezed(doubtful, _FULL_SIDE))
        return unit(embeddings)

    def on_device(self, device: str) -> SquareEmbedder:
        from processing.networks.torch_models import TorchModel

        model = TorchModel(fetch_release(SIGLIP, Progress()), device)

        def network(squares: Pixels) -> Floats:
            model.keep_positions(siglip.nearest_positions(squares.shape[1]))
            return model.embed_squares(squares, mean=[0.5] * 3, spread=[0.5] * 3)

        return network


def _on_this_processor(squares: Pixels) -> Floats:
    session = open_session(SIGLIP.graph_file(siglip.picture_variant(squares.shape[1])))
    return siglip.embed_squares(session, squares)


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
    return Models(
        "neural",
        SiglipPictures(),
        style,
        InstanceSegmenter(),
        SiglipTexts(),
        Dino(),
        JointEmbedder(),
    )
