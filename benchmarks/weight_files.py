"""Large models of one square matrix, repeated, and the time and memory that a command takes on them."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper

WIDTH = 1600
MATRIX_BYTES = 4 * WIDTH * WIDTH

# A child's peak starts at its parent's size, so a small process stands between the benchmark and the command.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-m", "netloupe", *sys.argv[1:]], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - start, peak / 1e6)
"""


class Measured(NamedTuple):
    lines: list[str]
    seconds: float
    megabytes: float


def measure(*arguments: object, source: Path | None = None) -> Measured:
    """Run a command of the netloupe in `source`, or else of the installed one. Needs Linux or macOS."""
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    command = [sys.executable, "-c", MEASURE, *map(str, arguments)]
    done = subprocess.run(command, check=False, capture_output=True, encoding="utf-8", env=environment)
    if done.returncode:
        raise SystemExit(f"netloupe {' '.join(map(str, arguments))} has failed:\n{done.stderr}")
    *lines, figures = done.stdout.splitlines()
    return Measured(lines, *map(float, figures.split()))


def random_matrix(dtype: object = np.float32) -> bytes:
    return np.random.default_rng(0).normal(0, 0.02, WIDTH * WIDTH).astype(dtype).tobytes()


def write_data(path: Path, head: bytes, layers: int, matrix: bytes | None) -> None:
    """Without a matrix the file is sparse: it holds float32 zeros, and takes no room."""
    with path.open("wb") as file:
        file.write(head)
        if matrix is None:
            file.truncate(len(head) + layers * MATRIX_BYTES)
        else:
            file.writelines(matrix for _ in range(layers))


def write_safetensors(folder: Path, layers: int, matrix: bytes | None = None) -> Path:
    entries = {
        f"layers.{i}.weight": {
            "dtype": "F32",
            "shape": [WIDTH, WIDTH],
            "data_offsets": [i * MATRIX_BYTES, (i + 1) * MATRIX_BYTES],
        }
        for i in range(layers)
    }
    return _write_with_header(folder, entries, layers, matrix)


def write_one_tensor(folder: Path, layers: int, matrix: bytes, dtype: str) -> Path:
    """The matrices are stacked. `dtype` is safetensors' name for theirs."""
    entry = {"dtype": dtype, "shape": [layers * WIDTH, WIDTH], "data_offsets": [0, layers * len(matrix)]}
    return _write_with_header(folder, {"embedding.weight": entry}, layers, matrix)


def _write_with_header(folder: Path, entries: dict[str, object], layers: int, matrix: bytes | None) -> Path:
    header, path = json.dumps(entries).encode(), folder / "model.safetensors"
    write_data(path, len(header).to_bytes(8, "little") + header, layers, matrix)
    return path


def _external_matrix(index: int) -> onnx.TensorProto:
    tensor = onnx.TensorProto(name=f"w{index}", data_type=onnx.TensorProto.FLOAT, dims=[WIDTH, WIDTH])
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": "model.data", "offset": index * MATRIX_BYTES, "length": MATRIX_BYTES}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def write_onnx(folder: Path, layers: int, matrix: bytes | None = None) -> Path:
    nodes = [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(layers)]
    first, last = (helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, [1, WIDTH]) for i in (0, layers))
    graph = helper.make_graph(nodes, "chain", [first], [last], list(map(_external_matrix, range(layers))))
    path = folder / "model.onnx"
    path.write_bytes(helper.make_model(graph).SerializeToString())
    write_data(folder / "model.data", b"", layers, matrix)
    return path


def write_ncnn(folder: Path, layers: int, matrix: bytes) -> Path:
    lines = [f"InnerProduct fc{i} 1 1 x{i} x{i + 1} 0={WIDTH} 2={WIDTH * WIDTH}" for i in range(layers)]
    path = folder / "model.param"
    path.write_text("\n".join(["7767517", f"{layers + 1} {layers + 1}", f"Input in 0 1 x0 0={WIDTH}", *lines, ""]))
    write_data(folder / "model.bin", b"", layers, bytes(4) + matrix)  # a flag of 0 announces float32
    return path
