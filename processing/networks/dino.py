"""DINOv2 (Oquab et al., 2023), whose tokens describe appearance in detail.

The functions read graphs from the cache, where `imglean.models.dino.Dino.fetch` puts them.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.networks.releases import DINO
from processing.networks.runtime import Checkpoint, as_patches, integer_weight_type, open_session

if TYPE_CHECKING:
    from processing.networks.graphs import Block

PATCH_GRID, PATCH_SIDE = 16, 14
_WIDTH, _HEADS, _BLOCKS, _TRAINED_GRID = 384, 6, 12, 37
_MEAN, _SPREAD = np.array([0.485, 0.456, 0.406], "f4"), np.array([0.229, 0.224, 0.225], "f4")


def dino_graph(folder: Path, weight_type: str) -> bytes:
    """A graph from one picture's patches and grid size to what `dino_outputs` gives."""
    from onnx import TensorProto

    from processing.networks.graphs import Graph

    weights, graph = Checkpoint(folder), Graph(_WIDTH, _HEADS, "Gelu", weight_type)
    positions = weights["embeddings.position_embeddings"][0]
    trained = positions[1:].T.reshape(1, _WIDTH, _TRAINED_GRID, _TRAINED_GRID)
    grid = graph.add("Cast", graph.input("grid", [2]), to=TensorProto.INT64)
    size = graph.add("Concat", np.array([1, _WIDTH]), grid, axis=0)
    resized = graph.add("Resize", trained, "", "", size, mode="cubic")
    resized = graph.add("Reshape", resized, np.array([1, _WIDTH, -1]))
    patch = weights.layer("embeddings.patch_embeddings.projection")
    tokens = graph.affine(graph.input("patches"), patch)
    tokens = graph.add("Add", tokens, graph.add("Transpose", resized, perm=[0, 2, 1]))
    tokens = graph.add("Concat", weights["embeddings.cls_token"] + positions[0], tokens, axis=1)

    stream, middle, attention = graph.into_stream(tokens), [], []
    by_head = np.repeat(np.eye(_HEADS, dtype="f4"), _WIDTH // _HEADS, axis=0)
    for number in range(_BLOCKS):
        stream, (queries, keys, _) = graph.block(stream, _block(weights, f"encoder.layer.{number}"))
        products = graph.add("Mul", keys, graph.add("Gather", queries, np.array([0]), axis=1))
        logits = graph.add("MatMul", products, by_head / (_WIDTH // _HEADS) ** 0.5)
        attention.append(graph.add("Softmax", logits, axis=1))
        if number + 1 in (7, 9):
            middle.append(graph.out_of_stream(stream))
    norm = weights.layer("layernorm")
    last = graph.out_of_stream(stream)
    last = graph.add("LayerNormalization", last, norm.weight, norm.bias, epsilon=1e-6)
    return graph.serialised([last, *middle, graph.add("Concat", *attention, axis=2)])


def dino_outputs(rgb: Pixels, rows: int, columns: int, *, int8: bool = False) -> list[Floats]:
    """Run the network on a picture that is scaled to a grid of patches.

    Gives the last tokens, those after seven and after nine blocks, and the attention that each
    block's heads pay from the class token. Each has a row for that token, and then one for each
    patch. `int8` is twice as quick, and takes the mean out of each of the middle tokens.
    """
    size = columns * PATCH_SIDE, rows * PATCH_SIDE
    values = (
        cv2.resize(rgb, size, interpolation=cv2.INTER_AREA) / np.float32(255) - _MEAN
    ) / _SPREAD
    session = open_session(DINO.graph_file(integer_weight_type() if int8 else "float32"))
    inputs = {"patches": as_patches(values, PATCH_SIDE), "grid": np.array([rows, columns], "f4")}
    return [output[0] for output in session.run(None, inputs)]


def dino_grids(pictures: Sequence[Pixels], side: int, *, int8: bool = False) -> Floats:
    """The last token of each patch, for pictures of one shape, with `side` as their longer side."""
    size = np.array(pictures[0].shape[:2])
    rows, columns = np.maximum(np.rint(size / size.max() * side / PATCH_SIDE), 2).astype(int)
    tokens = [dino_outputs(rgb, rows, columns, int8=int8)[0][1:] for rgb in pictures]
    return np.reshape(tokens, (len(pictures), rows, columns, -1))


def _block(weights: Checkpoint, name: str) -> "Block":
    from processing.networks.graphs import Block

    qkv = weights.layer(
        *(f"{name}.attention.attention.{part}" for part in ("query", "key", "value"))
    )
    return Block(
        qkv.after(weights.layer(f"{name}.norm1")),
        weights.layer(f"{name}.attention.output.dense").scaled(
            weights[f"{name}.layer_scale1.lambda1"]
        ),
        weights.layer(f"{name}.mlp.fc1").after(weights.layer(f"{name}.norm2")),
        weights.layer(f"{name}.mlp.fc2").scaled(weights[f"{name}.layer_scale2.lambda1"]),
    )
