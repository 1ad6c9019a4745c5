"""Open ONNX Runtime sessions, and read the weights that graphs are built from."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from processing.arrays import Floats, Pixels

if TYPE_CHECKING:
    from processing.networks.graphs import Affine


@cache
def open_session(graph: Path | bytes) -> Any:
    """Load a graph, once in each process.

    It takes as many threads as OpenMP would, which in a worker is one.
    """
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(
        os.environ.get("OMP_NUM_THREADS", "0").partition(",")[0] or 0
    )
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@cache
def integer_weight_type() -> str:
    """int8, the quicker, unless this processor's sums of it saturate, as those of AVX2 do."""
    from processing.networks.graphs import saturation_probe

    [sums] = open_session(saturation_probe()).run(None, {"x": np.full((64, 64), 255, np.float32)})
    return "int8" if (sums == 64 * 255 * 127).all() else "uint8"


class Checkpoint:
    """The tensors of a folder's `model.safetensors`, read as they are asked for."""

    def __init__(self, folder: Path) -> None:
        from safetensors import safe_open

        self._file: Any = safe_open(folder / "model.safetensors", "np")

    def __getitem__(self, name: str) -> Floats:
        return np.asarray(self._file.get_tensor(name), np.float32)

    def row(self, name: str, number: int) -> Floats:
        return np.asarray(self._file.get_slice(name)[number : number + 1][0], np.float32)

    def layer(self, *names: str) -> "Affine":
        """A layer norm, a convolution or a linear layer, or several of these side by side."""
        from processing.networks.graphs import Affine

        weight = np.concatenate([self[f"{name}.weight"] for name in names])
        if weight.ndim == 4:  # In the order of `as_patches`.
            weight = weight.transpose(0, 2, 3, 1).reshape(len(weight), -1)
        return Affine(weight.T, np.concatenate([self[f"{name}.bias"] for name in names]))


def as_patches(values: Floats | Pixels, side: int) -> Floats:
    """From height x width x 3 to 1 x patches x (side * side * 3), row by row."""
    rows, columns = len(values) // side, values.shape[1] // side
    cells = values.reshape(rows, side, columns, side * 3).swapaxes(1, 2)
    return cells.reshape(1, rows * columns, -1).astype(np.float32)
