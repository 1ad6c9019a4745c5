"""The models that find objects in a picture."""

from functools import cache, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from cluster.errors import ImgleanError
from cluster.progress import Progress
from imglean.models.base import Segmenter
from imglean.models.dino import Dino
from imglean.models.fetching import check_files, fetch_release
from processing.networks.releases import Release
from processing.weights import weights_digest

if TYPE_CHECKING:
    from processing.shapes.tracing import Tracing

SAM = Release(
    "facebook/sam2.1-hiera-tiny",
    "de431c4043854a71d8101e17995dfe596bf101a5",
    {
        "model.safetensors": "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
        "config.json": "860aff9751b139d83a4ad7df1e5535416fded533e0ead02625edbefcb9953cce",
    },
    156,
)
_WEIGHTS = ("objects", "instances.onnx", "edges.onnx", "mask_confidence")
_check_sam = cache(partial(check_files, SAM))  # Once for each process.


class UNetSegmenter(Segmenter):
    """A threshold on plain backdrops and a small U-Net in clutter. Touching objects stay one."""

    seconds_each = 0.02

    @property
    def fingerprint(self) -> str:
        return f"U-Net 2 {weights_digest('objects')}"

    def trace(self, data: bytes) -> "Tracing":
        from processing.shapes.tracing import trace

        return trace(data)


class InstanceSegmenter(Segmenter):
    """A head on DINOv2's patches that tells instances apart, and a U-Net for their edges."""

    seconds_each = 0.15

    @property
    def fingerprint(self) -> str:
        return " ".join(["instances 2", Dino().fingerprint, *map(weights_digest, _WEIGHTS)])

    def fetch(self, progress: Progress) -> None:
        Dino().fetch(progress)

    def trace(self, data: bytes) -> "Tracing":
        from processing.shapes.instance_tracing import trace_instances

        return trace_instances(data)

    def precise(self) -> Segmenter:
        return SamSegmenter()


class SamSegmenter(InstanceSegmenter):
    """The same instances, with masks that SAM 2.1 has improved."""

    seconds_each = 1.0

    @property
    def fingerprint(self) -> str:
        return f"{super().fingerprint} {SAM.fingerprint}"

    def fetch(self, progress: Progress) -> None:
        if not (find_spec("torch") and find_spec("transformers")):
            raise ImgleanError("Precise outlines need the extra: pip install '.[torch]'.")
        super().fetch(progress)
        _check_sam(fetch_release(SAM, progress))

    def trace(self, data: bytes) -> "Tracing":
        from processing.segmentation.sam import improve_with_sam
        from processing.shapes.instance_tracing import trace_instances

        return trace_instances(
            data, partial(improve_with_sam, folder=fetch_release(SAM, Progress()))
        )
