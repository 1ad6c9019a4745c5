"""SigLIP 2 (Tschannen et al., 2025), which puts pictures and texts into one space."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from processing.arrays import Floats, Integers, Pixels
from processing.networks.runtime import Checkpoint, as_patches, integer_weight_type
from processing.numeric import unit

if TYPE_CHECKING:
    from processing.networks.graphs import Block

WIDTH, PATCH_SIDE = 768, 16
_HEADS, _BLOCKS, _TRAINED_GRID = 12, 12, 14
_TEXT_LENGTH, _PAD, _END = 64, 0, 1


def nearest_positions(side: int) -> Integers:
    """For each patch of a smaller picture, the nearest of the positions that were trained.

    Interpolating them gives positions that the network has never seen, and loses far more.
    """
    grid = side // PATCH_SIDE
    nearest = ((np.arange(grid) + 0.5) * _TRAINED_GRID / grid).astype(int)
    return (nearest[:, None] * _TRAINED_GRID + nearest).ravel()


def picture_variant(side: int) -> str:
    """The name, in the cache, of the 8-bit graph for pictures of that side."""
    return f"pictures-{side}-{integer_weight_type()}"


def picture_graph(folder: Path, side: int, weight_type: str) -> bytes:
    """A graph from the patches of a square picture, with values from 0 to 255, to its embedding."""
    from processing.networks.graphs import Affine, Graph

    weights, graph = Checkpoint(folder), Graph(WIDTH, _HEADS, "FastGelu", weight_type)
    positions = weights["vision_model.embeddings.position_embedding.weight"][
        nearest_positions(side)
    ]
    patch = weights.layer("vision_model.embeddings.patch_embedding")
    patch = Affine(patch.weight / 127.5, patch.bias - patch.weight.sum(axis=0) + positions)
    stream = graph.into_stream(graph.affine(graph.input("patches"), patch))
    for number in range(_BLOCKS):
        stream, _ = graph.block(stream, _block(weights, f"vision_model.encoder.layers.{number}"))

    head = "vision_model.head"
    weight = weights[f"{head}.attention.in_proj_weight"].T
    bias = weights[f"{head}.attention.in_proj_bias"]
    query = graph.add("Identity", weights[f"{head}.probe"] @ weight[:, :WIDTH] + bias[:WIDTH])
    pairs = Affine(weight[:, WIDTH:], bias[WIDTH:]).after(
        weights.layer("vision_model.post_layernorm")
    )
    keys, values = graph.add("Split", graph.read(stream, pairs), outputs=2, axis=2, num_outputs=2)
    pooled = graph.attention(query, keys, values)
    pooled = graph.affine(pooled, weights.layer(f"{head}.attention.out_proj"))
    norm = weights.layer(f"{head}.layernorm")
    hidden = graph.add("LayerNormalization", pooled, norm.weight, norm.bias, epsilon=1e-6)
    hidden = graph.add("FastGelu", graph.affine(hidden, weights.layer(f"{head}.mlp.fc1")))
    update = graph.affine(hidden, weights.layer(f"{head}.mlp.fc2"))
    return graph.serialised([graph.add("Add", pooled, update)])


def squeezed(pictures: Sequence[Pixels], side: int) -> Pixels:
    """RGB pictures of any shape as squares, the way that the network was trained."""
    from PIL import Image

    images = map(Image.fromarray, pictures)
    return np.array([image.resize((side, side), Image.Resampling.BILINEAR) for image in images])


def embed_squares(session: Any, squares: Pixels) -> Floats:
    """Unit vectors."""
    inputs = ({"patches": as_patches(square, PATCH_SIDE)} for square in squares)
    return unit(np.array([session.run(None, patches)[0].ravel() for patches in inputs]))


def text_graph(folder: Path, weight_type: str) -> bytes:
    """A graph from the embedded tokens of texts, as batch x 64 x width, to their embeddings."""
    from processing.networks.graphs import Graph

    weights, graph = Checkpoint(folder), Graph(WIDTH, _HEADS, "FastGelu", weight_type)
    positions = weights["text_model.embeddings.position_embedding.weight"]
    stream = graph.into_stream(graph.add("Add", graph.input("tokens"), positions))
    for number in range(_BLOCKS):
        stream, _ = graph.block(stream, _block(weights, f"text_model.encoder.layers.{number}"))
    head = weights.layer("text_model.head").after(weights.layer("text_model.final_layer_norm"))
    return graph.serialised([graph.read(graph.add("Gather", stream, np.array([-1]), axis=1), head)])


def embed_texts(session: Any, folder: Path, texts: Sequence[str]) -> Floats:
    """Unit vectors. As in training, a text is in lower case, and is cut or padded to 64 tokens."""
    weights = Checkpoint(folder)

    @cache  # The table has 786 MB, so only the rows that are needed are read.
    def embedded(token: int) -> Floats:
        return weights.row("text_model.embeddings.token_embedding.weight", token)

    embeddings = np.empty((len(texts), WIDTH), np.float32)
    for number, text in enumerate(texts):
        tokens = [*_tokenizer(folder).encode(text.lower())[: _TEXT_LENGTH - 1], _END]
        tokens += [_PAD] * (_TEXT_LENGTH - len(tokens))
        [output] = session.run(None, {"tokens": np.array([[embedded(token) for token in tokens]])})
        embeddings[number] = output.ravel()
    return unit(embeddings)


@cache
def _tokenizer(folder: Path) -> Any:
    from sentencepiece import SentencePieceProcessor

    return SentencePieceProcessor(model_proto=(folder / "tokenizer.model").read_bytes())


def _block(weights: Checkpoint, name: str) -> "Block":
    from processing.networks.graphs import Block

    qkv = weights.layer(*(f"{name}.self_attn.{part}_proj" for part in "qkv"))
    return Block(
        qkv.after(weights.layer(f"{name}.layer_norm1")),
        weights.layer(f"{name}.self_attn.out_proj"),
        weights.layer(f"{name}.mlp.fc1").after(weights.layer(f"{name}.layer_norm2")),
        weights.layer(f"{name}.mlp.fc2"),
    )
