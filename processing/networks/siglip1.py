"""The two networks, from Hugging Face's cache. They run on a GPU if there is one."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import cv2
import numpy as np
import torch
import transformers

from processing.arrays import Floats, Pixels

SIGLIP = "google/siglip-base-patch16-224"

PATCH_GRID = 16
_PATCH_SIDE = 14
_DINO_SIDE, _SIGLIP_SIDE = 112, 224
_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def agreement(pictures: Sequence[Pixels], name: str) -> Floats:
    """SigLIP's log odds that "a photo of a NAME" is each picture's caption."""
    network = _network(SIGLIP)
    squares = [
        cv2.resize(it, (_SIGLIP_SIDE, _SIGLIP_SIDE), interpolation=cv2.INTER_CUBIC)
        for it in pictures
    ]
    images = network.vision_model(_tensor(squares, (0.5,) * 3, (0.5,) * 3)).pooler_output
    cosines = torch.nn.functional.normalize(images, dim=1) @ _caption(name)
    return (cosines * network.logit_scale.exp() + network.logit_bias).cpu().numpy()


@lru_cache(maxsize=1)
def _caption(name: str) -> Any:
    text = f"a photo of a {name.replace('_', ' ')}."
    # The network was trained on captions padded to their full length.
    tokens = _tokenizer()(
        text, padding="max_length", truncation=True, return_tensors="pt"
    ).input_ids
    embedding = _network(SIGLIP).text_model(tokens.to(_device())).pooler_output[0]
    return embedding / embedding.norm()


@cache
def _tokenizer() -> Any:
    return transformers.AutoTokenizer.from_pretrained(SIGLIP, local_files_only=True)


@cache
def _network(name: str) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    network = transformers.AutoModel.from_pretrained(
        name, use_safetensors=True, local_files_only=True
    )
    return network.eval().requires_grad_(False).to(_device())


def _device() -> str:
    return (
        "cuda"
        if torch.cuda.is_available()
        else "mps"
        if torch.backends.mps.is_available()
        else "cpu"
    )


def _tensor(images: Sequence[Pixels], mean: Sequence[float], spread: Sequence[float]) -> Any:
    values = (np.stack(images) / np.float32(255) - np.array(mean, "f4")) / np.array(spread, "f4")
    return torch.from_numpy(values).permute(0, 3, 1, 2).to(_device())
