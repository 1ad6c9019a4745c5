"""A user's own CLIP-style model, from a folder or from Hugging Face. It needs the `torch` extra."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cluster.errors import InputError
from cluster.progress import Progress
from imglean.models.base import Model, Models, TextEmbedder
from imglean.models.fetching import fetch_snapshot
from imglean.models.gpu import Servable, SquareEmbedder
from imglean.models.style import ZeroShotStyleJudge
from processing.arrays import Floats, Pixels

if TYPE_CHECKING:
    from processing.networks.torch_models import TorchModel

_SAMPLED_BLOCKS, _BLOCK_BYTES = 256, 4096


@dataclass(frozen=True)
class _Source(Model):
    model: str  # A folder, or a repository with `@` and its revision.
    digest: str

    @property
    def fingerprint(self) -> str:
        return f"custom {self.digest}"

    def fetch(self, progress: Progress) -> None:
        _folder_of(self.model, progress)

    def _loaded(self) -> "TorchModel":
        return _load(_folder_of(self.model, Progress()), "cpu")


@dataclass(frozen=True)
class CustomPictures(_Source, Servable):
    side: int
    input_side: int
    crops: bool  # As CLIP does. Otherwise the picture is squeezed, as SigLIP does.
    mean: tuple[float, ...]
    spread: tuple[float, ...]

    def embed(self, pictures: Sequence[Pixels]) -> Floats:
        return self.embed_by(self.on_device("cpu"), pictures)

    def embed_by(self, network: SquareEmbedder, pictures: Sequence[Pixels]) -> Floats:
        from PIL import Image, ImageOps

        scale: Any = ImageOps.fit if self.crops else Image.Image.resize
        return network(
            np.array([scale(Image.fromarray(rgb), (self.input_side,) * 2) for rgb in pictures])
        )

    def on_device(self, device: str) -> SquareEmbedder:
        model = _load(_folder_of(self.model, Progress()), device)
        return partial(model.embed_squares, mean=self.mean, spread=self.spread)


@dataclass(frozen=True)
class CustomTexts(_Source, TextEmbedder):
    def embed(self, texts: Sequence[str]) -> Floats:
        # One at a time, so that a text's embedding does not depend on its batch.
        return np.vstack([self._loaded().embed_texts([text]) for text in texts])


def with_custom_model(models: Models, model: str, progress: Progress) -> Models:
    """The models with another image-text model in the place of their own."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError("--model needs the torch extra: pip install '.[torch]'.")
    folder = _folder_of(model, progress)
    if not Path(model).expanduser().is_dir():
        model = f"{model.partition('@')[0]}@{folder.name}"  # Every node gets the same revision.
    try:
        config, inputs = (
            json.loads((folder / f"{name}.json").read_bytes())
            for name in ("config", "preprocessor_config")
        )
        size = inputs.get("crop_size") or inputs["size"]
        side = size if isinstance(size, int) else size.get("height") or size["shortest_edge"]
        mean, spread = tuple(inputs["image_mean"]), tuple(inputs["image_std"])
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{model} is not an image-text model for transformers: {error}.") from None
    if not {"text_config", "vision_config"} <= config.keys():
        raise InputError(f"{model} is not a CLIP-style model: it lacks a text or a vision tower.")
    if not any(folder.glob("*.safetensors")):
        raise InputError(f"{model} has no safetensors file. Pickled weights are never read.")
    text = CustomTexts(model, digest := _digest(folder))
    crops = bool(inputs.get("do_center_crop"))
    pictures = CustomPictures(model, digest, side * 3 // 2, side, crops, mean, spread)
    return replace(models, pictures=pictures, text=text, style=ZeroShotStyleJudge(text))


def _folder_of(model: str, progress: Progress) -> Path:
    if (folder := Path(model).expanduser()).is_dir():
        return folder
    if model.startswith((".", "/", "~")) or model.count("/") != 1:
        raise InputError(f"--model {model} is neither a folder nor an ID such as owner/model.")
    repository, _, revision = model.partition("@")
    return fetch_snapshot(repository, revision or None, progress)


def _digest(folder: Path) -> str:
    """Of blocks from all over each file, which any training changes. Reading all would be slow."""
    digest = hashlib.sha256()
    for path in sorted([*folder.glob("*.safetensors"), *folder.glob("*.json")]):
        with path.open("rb") as file:
            step = max(path.stat().st_size // _SAMPLED_BLOCKS, _BLOCK_BYTES)
            for start in range(0, path.stat().st_size, step):
                file.seek(start)
                digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()[:24]


@cache
def _load(folder: Path, device: str) -> "TorchModel":
    from processing.networks.torch_models import TorchModel

    try:
        return TorchModel(folder, device)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the model in {folder}: {error}") from None
