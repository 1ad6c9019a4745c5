"""The two networks, from Hugging Face's cache. They run on a GPU if there is one."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import cv2
import numpy as np
import torch
import transformers

from processing.arrays import Floats, Pixels
from processing.networks.names import DINO, SIGLIP

PATCH_GRID = 16
_PATCH_SIDE = 14
_DINO_SIDE, _SIGLIP_SIDE = 112, 224
_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def dino_input(rgb: Pixels) -> Pixels:
    return cv2.resize(rgb, (_DINO_SIDE, _DINO_SIDE), interpolation=cv2.INTER_AREA)


def dino_features(inputs: Sequence[Pixels]) -> Floats:
    """The class token and the mean patch token of each `dino_input`, side by side."""
    tokens = _network(DINO)(_tensor(inputs, _IMAGENET_MEAN, _IMAGENET_SPREAD)).last_hidden_state
    parts = [
        torch.nn.functional.normalize(it, dim=1) for it in (tokens[:, 0], tokens[:, 1:].mean(1))
    ]
    return torch.cat([parts[0], 0.5 * parts[1]], dim=1).cpu().numpy()


def dino_grids(pictures: Sequence[Pixels], side: int) -> Floats:
    """The last token of each patch, for pictures of one shape, with `side` as their longer side."""
    size = np.array(pictures[0].shape[1::-1])
    columns, rows = np.maximum(np.rint(size / size.max() * side / _PATCH_SIDE), 2).astype(int)
    scaled = [
        cv2.resize(it, (columns * _PATCH_SIDE, rows * _PATCH_SIDE), interpolation=cv2.INTER_AREA)
        for it in pictures
    ]
    tokens = _network(DINO)(_tensor(scaled, _IMAGENET_MEAN, _IMAGENET_SPREAD)).last_hidden_state
    return tokens[:, 1:].unflatten(1, (rows, columns)).cpu().numpy()


def dino_patches(rgb: Pixels) -> tuple[Floats, Floats, Floats]:
    """For each patch of the picture, squeezed into a square, row by row: its last token, its tokens
    after seven and nine blocks, and the attention that each head pays it from the class token."""
    side = PATCH_GRID * _PATCH_SIDE
    square = cv2.resize(rgb, (side, side), interpolation=cv2.INTER_AREA)
    network = _network(DINO)
    network.set_attn_implementation("eager")  # The fused kind gives no attention maps.
    output = network(
        _tensor([square], _IMAGENET_MEAN, _IMAGENET_SPREAD),
        output_attentions=True,
        output_hidden_states=True,
    )
    network.set_attn_implementation("sdpa")
    attention = torch.cat([it[0, :, 0] for it in output.attentions]).T
    tokens = [torch.nn.functional.normalize(output.hidden_states[it][0], dim=1) for it in (7, 9)]
    last, middle, attention = (
        it[1:].cpu().numpy()
        for it in (output.last_hidden_state[0], torch.cat(tokens, 1), attention)
    )
    return last, middle, attention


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
