"""Build ONNX graphs of pre-norm transformers, in float32 or with 8-bit matrix products.

Plain 8-bit activations ruin these networks, because a few channels and tokens hold huge values. As
in QuaRot (Ashkboos et al., 2024), the residual stream is therefore centred and turned by a random
orthogonal matrix, which is folded into the weights and spreads those channels out. The other
activations get a scale for each token. No result depends on what else is in a batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from processing.arrays import Floats

_RUNTIME_OPERATORS = {"FastGelu", "Gelu", "MatMulIntegerToFloat", "MultiHeadAttention"}
_NORMALISED_RANGE = 4.5  # Standard deviations. A turned, normalised token is nearly Gaussian.


@dataclass(frozen=True)
class Affine:
    """The map `x @ weight + bias`. A layer norm's weight is a vector, and scales each channel."""

    weight: Floats
    bias: Floats

    def after(self, norm: "Affine") -> "Affine":
        """This map with a layer norm's scale and shift folded in."""
        return Affine(norm.weight[:, None] * self.weight, norm.bias @ self.weight + self.bias)

    def scaled(self, factors: Floats) -> "Affine":
        return Affine(self.weight * factors, self.bias * factors)


@dataclass(frozen=True)
class Block:
    """One transformer block, with its layer norms folded into `qkv` and `expand`."""

    qkv: Affine
    project: Affine
    expand: Affine
    contract: Affine


class Graph:
    """Collects nodes. Values are known by their names, and arrays become constants."""

    def __init__(self, width: int, heads: int, activation: str, weight_type: str) -> None:
        """`weight_type` is float32, or int8 or uint8, which give the same results."""
        self._width, self._heads, self._activation = width, heads, activation
        self._weight_type, self._numbers = weight_type, count()
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._turn: Floats | None = None
        if weight_type != "float32":
            gaussian = np.random.default_rng(0).standard_normal((width, width))
            turn = np.linalg.qr(gaussian)[0]
            self._turn = (turn - turn.mean(axis=0)).astype(np.float32)  # It centres, too.

    def input(self, name: str, shape: Sequence[int] | None = None) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def add(self, operator: str, *inputs: str | Floats, outputs: int = 1, **options: Any) -> Any:
        """Add a node, and give the name of its output, or a list of them."""
        names = [f"v{next(self._numbers)}" for _ in range(outputs)]
        domain = "com.microsoft" if operator in _RUNTIME_OPERATORS else None
        sources = [self._named(value) for value in inputs]
        self._nodes.append(helper.make_node(operator, sources, names, domain=domain, **options))
        return names[0] if outputs == 1 else names

    def affine(self, values: str, layer: Affine) -> str:
        """In float32."""
        return str(self.add("Add", self.add("MatMul", values, layer.weight), layer.bias))

    def into_stream(self, tokens: str) -> str:
        """Start the residual stream from tokens of shape batch x length x width."""
        return tokens if self._turn is None else str(self.add("MatMul", tokens, self._turn))

    def out_of_stream(self, stream: str) -> str:
        """The tokens in their own basis. An 8-bit graph has taken each one's mean out."""
        return stream if self._turn is None else str(self.add("MatMul", stream, self._turn.T))

    def read(self, stream: str, layer: Affine) -> str:
        """Normalise the stream's tokens, and apply a map that has its layer norm folded in."""
        ones = np.ones(self._width, np.float32)
        if self._turn is None:
            return self.affine(self.add("LayerNormalization", stream, ones, epsilon=1e-6), layer)
        normalised = self.add("RMSNormalization", stream, ones, epsilon=1e-6)
        step, zero = np.array(_NORMALISED_RANGE / 127, np.float32), np.array(128, np.uint8)
        levels = self.add("QuantizeLinear", normalised, step, zero)
        return self._integer_product(levels, step, zero, self._turn.T @ layer.weight, layer.bias)

    def block(self, stream: str, block: Block) -> tuple[str, list[str]]:
        """Gives the stream after the block, and the block's queries, keys and values."""
        qkv = self.add("Split", self.read(stream, block.qkv), outputs=3, axis=2, num_outputs=3)
        attended = self.attention(*qkv)
        stream = self._written(stream, attended, block.project, zero_level=128)
        hidden = self.add(self._activation, self.read(stream, block.expand))
        # GELU is barely ever negative, so most of the levels go to the positive side.
        return self._written(stream, hidden, block.contract, zero_level=24), qkv

    def attention(self, queries: str, keys: str, values: str) -> str:
        return str(self.add("MultiHeadAttention", queries, keys, values, num_heads=self._heads))

    def serialised(self, outputs: Sequence[str]) -> bytes:
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "network", self._inputs, results, self._constants)
        return _serialised(graph)

    def _written(self, stream: str, values: str, layer: Affine, zero_level: int) -> str:
        """The stream with a map of `values` added to it."""
        if self._turn is None:
            return str(self.add("Add", stream, self.affine(values, layer)))
        last = np.array([-1])
        above = self.add("Div", self.add("ReduceMax", values, last), _float(255 - zero_level))
        below = self.add("Div", self.add("ReduceMin", values, last), _float(-zero_level))
        steps, zero = self.add("Max", above, below, _float(1e-8)), np.array(zero_level, np.uint8)
        levels = self.add("QuantizeLinear", self.add("Div", values, steps), _float(1), zero)
        product = self._integer_product(levels, _float(1), zero, layer.weight @ self._turn)
        update = self.add("Add", self.add("Mul", product, steps), layer.bias @ self._turn)
        return str(self.add("Add", stream, update))

    def _integer_product(
        self, levels: str, step: Floats, zero: Floats, weight: Floats, *bias: Floats
    ) -> str:
        steps = np.abs(weight).max(axis=0) / 127 + 1e-12
        offset = np.array(128 * (self._weight_type == "uint8"), self._weight_type)
        rounded = (np.rint(weight / steps) + offset).astype(self._weight_type)
        inputs = levels, rounded, step, steps, zero, offset, *bias
        return str(self.add("MatMulIntegerToFloat", *inputs))

    def _named(self, value: str | Floats) -> str:
        if isinstance(value, str):
            return value
        self._constants.append(numpy_helper.from_array(value, f"c{next(self._numbers)}"))
        return str(self._constants[-1].name)


def saturation_probe() -> bytes:
    """A graph that sums the products of 64 values `x` with signed weights of 127."""
    graph = Graph(64, 1, "", "float32")
    levels = graph.add("Cast", graph.input("x"), to=TensorProto.UINT8)
    product = graph.add("MatMulInteger", levels, np.full((64, 64), 127, np.int8))
    return graph.serialised([graph.add("Cast", product, to=TensorProto.FLOAT)])


@cache
def integer_product(weight_type: str) -> bytes:
    """A graph that multiplies unsigned `levels` by `weights` less their `zero`, in 32 bits."""
    weights = getattr(TensorProto, weight_type.upper())
    kinds = {"levels": TensorProto.UINT8, "weights": weights, "zero": weights}
    inputs = [helper.make_tensor_value_info(name, kind, None) for name, kind in kinds.items()]
    node = helper.make_node("MatMulInteger", ["levels", "weights", "", "zero"], ["product"])
    result = helper.make_tensor_value_info("product", TensorProto.INT32, None)
    return _serialised(helper.make_graph([node], "product", inputs, [result]))


def _serialised(graph: Any) -> bytes:
    versions = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=versions, ir_version=11)
    return bytes(model.SerializeToString())


def _float(value: float) -> Floats:
    return np.array(value, np.float32)
