"""A CLIP-style model from a folder, run by transformers. It needs the `torch` extra."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from processing.arrays import Floats, Integers, Pixels
from processing.numeric import unit


def gpu_devices() -> list[str]:
    if torch.cuda.is_available():
        return [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    return ["mps"] if torch.backends.mps.is_available() else []


class TorchModel:
    def __init__(self, folder: Path, device: str) -> None:
        """Only safetensors are read, and no code from the folder is run."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._folder, self._device = folder, device
        self._dtype = torch.float32 if device == "cpu" else torch.float16
        network = transformers.AutoModel.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, dtype=self._dtype
        )
        self._network = network.eval().requires_grad_(False).to(device)

    def keep_positions(self, positions: Integers) -> None:
        """Make a SigLIP take smaller pictures, whose patches have these trained positions."""
        embeddings = self._network.vision_model.embeddings
        embeddings.position_ids = torch.from_numpy(positions[None]).to(self._device)

    def embed_squares(
        self, squares: Pixels, mean: Sequence[float], spread: Sequence[float]
    ) -> Floats:
        """Unit vectors, for a batch of RGB pictures of the network's size."""
        values = torch.tensor(squares, device=self._device).to(self._dtype) / 255
        values = (values - values.new_tensor(mean)) / values.new_tensor(spread)
        return _vectors(self._network.get_image_features(pixel_values=values.permute(0, 3, 1, 2)))

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """Unit vectors. SigLIP reads its last token, so texts are padded to their full length."""
        length = min(self._network.config.text_config.max_position_embeddings, 77)
        is_siglip = self._network.config.model_type.startswith("siglip")
        tokens = self._tokenizer(
            [text.lower() for text in texts],
            padding="max_length" if is_siglip else True,
            max_length=length,
            truncation=True,
            return_attention_mask=not is_siglip,
            return_tensors="pt",
        )
        return _vectors(self._network.get_text_features(**tokens.to(self._device)))

    @cached_property
    def _tokenizer(self) -> Any:
        return transformers.AutoTokenizer.from_pretrained(self._folder, trust_remote_code=False)


def _vectors(output: Any) -> Floats:
    return unit(np.asarray(output.pooler_output.float().cpu()))
