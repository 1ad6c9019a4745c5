"""The models that find objects in a picture."""

from typing import TYPE_CHECKING

from cluster.progress import Progress
from imglean.models.base import (
    Segmenter,
)
from imglean.models.dino import Dino
from processing.weights import weights_digest

if TYPE_CHECKING:
    from processing.shapes.tracing import Tracing


class UNetSegmenter(Segmenter):
    seconds_each = 0.02

    @property
    def fingerprint(self) -> str:
        return f"U-Net 1 {weights_digest('objects')}"

    def trace(self, data: bytes) -> "Tracing":
        from processing.shapes.tracing import trace

        return trace(data)


class HintedSegmenter(Segmenter):
    seconds_each = 0.06

    @property
    def fingerprint(self) -> str:
        return (
            f"{Dino().fingerprint} {weights_digest('objects')} {weights_digest('hinted_objects')}"
        )

    def fetch(self, progress: Progress) -> None:
        Dino().fetch(progress)

    def trace(self, data: bytes) -> "Tracing":
        from processing.segmentation.hints import improved_log_odds
        from processing.shapes.tracing import trace

        return trace(data, improved_log_odds)
