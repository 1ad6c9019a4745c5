"""What a set of models can do. Callers use these abilities, and never ask which set it is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cluster.progress import Progress
from processing.arrays import Floats, Pixels
from processing.weights import weights_digest

if TYPE_CHECKING:
    from processing.shapes.tracing import Tracing


class Model(ABC):
    """A small description that is sent to workers. Its weights are loaded on first use."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Changes whenever the model's output would. It is part of the key of what uses it."""

    def fetch(self, progress: Progress) -> None:  # noqa: B027
        """Get the weights onto this machine, or raise `ImgleanError`."""


@dataclass(frozen=True)
class ShippedWeights(Model):
    """A file in `processing/weights/`."""

    name: str

    @property
    def fingerprint(self) -> str:
        return f"{self.name} {weights_digest(self.name)}"


class PictureEmbedder(Model):
    side: int  # The longer side, in pixels, at which to decode a picture for it.

    @abstractmethod
    def embed(self, pictures: Sequence[Pixels]) -> Floats:
        """One row for each RGB picture."""

    @abstractmethod
    def general_embeddings(self) -> Floats:
        """Embeddings that stand for pictures of all sorts, to serve as negatives."""


class NameScorer(Model):
    @abstractmethod
    def log_odds(self, pictures: Sequence[Pixels], name: str) -> Floats:
        """The log odds that the name is each picture's caption."""


class StyleJudge(Model):
    reads_embeddings: bool  # Otherwise it reads pixels.

    @abstractmethod
    def drawing_probability(self, evidence: Pixels | Floats) -> float:
        """The probability that a picture is a drawing, from its pixels or its embedding."""


class Segmenter(Model):
    seconds_each: float  # Roughly, on one core. It decides whether workers are worth starting.

    @abstractmethod
    def trace(self, data: bytes) -> "Tracing":
        """Outline the objects in an encoded image. Raises `Refusal`."""


class PatchEmbedder(Model):
    """Describes appearance in enough detail to tell one thing from another of its kind."""

    @abstractmethod
    def embed(self, pictures: Sequence[Pixels]) -> Floats:
        """One row for each RGB picture."""

    @abstractmethod
    def patch_grids(self, pictures: Sequence[Pixels], side: int) -> Floats:
        """Pictures x rows x columns x width, for pictures of one shape scaled to `side`."""


@dataclass(frozen=True)
class Models:
    """The models of a run. An ability that the set lacks is None."""

    name: str
    pictures: PictureEmbedder
    style: StyleJudge
    segmenter: Segmenter
    text: NameScorer | None = None
    patches: PatchEmbedder | None = None
