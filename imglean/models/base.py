"""What a set of models can do. Callers use these abilities, and never ask which set it is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cluster.errors import InputError
from cluster.progress import Progress
from processing.arrays import Floats, Pixels
from processing.weights import weights_digest

if TYPE_CHECKING:
    from cluster.engine import Engine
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

    def general_embeddings(self) -> Floats:
        """Embeddings that stand for pictures of all sorts. Only a model without text needs them."""
        return np.empty((0, 0), np.float32)

    def accelerated(
        self, engine: "Engine", progress: Progress
    ) -> AbstractContextManager["PictureEmbedder"]:
        """The same model for the length of a job, served from GPUs if it can be."""
        return nullcontext(self)


class TextEmbedder(Model):
    """Puts texts into the space of the pictures' embeddings. Both are unit vectors."""

    @abstractmethod
    def embed(self, texts: Sequence[str]) -> Floats:
        """One row for each text."""

    def vocabulary_embeddings(self) -> Floats | None:
        """Those of the prompts for the lexicon's vocabulary, if they are shipped."""
        return None

    def linear_probe(self, name: str) -> Floats | None:
        """Weights and then a bias, from a picture's embedding to the log odds of a preset."""
        return None


class StyleJudge(Model):
    reads_embeddings: bool  # Otherwise it reads pixels.

    @abstractmethod
    def drawing_probability(self, evidence: Pixels | Floats) -> float:
        """The probability that a picture is a drawing, from its pixels or its embedding."""

    def in_context(self, probabilities: Floats) -> Floats:
        """The probabilities of one name's pictures, in the light of each other."""
        return probabilities


class Segmenter(Model):
    seconds_each: float  # Roughly, on one core. It decides whether workers are worth starting.

    @abstractmethod
    def trace(self, data: bytes) -> "Tracing":
        """Outline the objects in an encoded image. Raises `Refusal`."""

    def precise(self) -> "Segmenter":
        """A slower segmenter with better masks. Raises `InputError` if there is none."""
        raise InputError("Precise outlines need the neural models.")


class InstanceEmbedder(Model):
    """Describes a picture in enough detail to tell one thing from another of its kind."""

    @abstractmethod
    def embed(self, rgb: Pixels) -> Floats:
        """A unit vector."""


class PatchEmbedder(Model):
    """Describes each part of a picture."""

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
    text: TextEmbedder | None = None
    patches: PatchEmbedder | None = None
    instances: InstanceEmbedder | None = None
