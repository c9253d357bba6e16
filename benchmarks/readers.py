"""Each reader's time and memory at a usual size, and at ten times that.

    python -m benchmarks.readers [READER...] [--layers 1000]

The model is a chain of dense layers with their weights; a file of weights alone has as many tensors. What is measured
is opening it and working out its totals: processor time as the best of three, and the peak of Python's allocations.
Needs the `test` extra. Exits 1 if any ratio is above 15.
"""

from __future__ import annotations

import argparse
import gc
import gzip
import json
import struct
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors.numpy
import yaml

import netloupe
from tests.acuity import builders as acuity
from tests.bigdl import builders as bigdl
from tests.caffe import builders as caffe
from tests.coreml import builders as coreml
from tests.coreml.program import builders as program
from tests.darknet import builders as darknet
from tests.dlc import builders as dlc
from tests.keras import builders as keras
from tests.mnn import builders as mnn
from tests.ncnn import builders as ncnn
from tests.onnx import builders as onnx
from tests.openvino import builders as openvino
from tests.paddle import builders as paddle
from tests.pnnx import builders as pnnx
from tests.robustness.exercise import written
from tests.robustness.samples import tarred, zipped
from tests.tensorflow import builders as tensorflow
from tests.tflite import builders as tflite
from tests.weights_only.builders import saved
from tests.wire.encoding import field

MATRIX = np.ones((8, 8), np.float32)
WORST_RATIO = 15

Files = dict[str, bytes]


def acuity_files(steps: range) -> Files:
    layers = {f"v{n + 1}": acuity.layer("fullconnect", f"v{n}", weights=8) for n in steps}
    encoding = {"qtype": "u8", "quantizer": "asymmetric_affine", "scale": 0.5, "zero_point": 3}
    return {
        "net.json": acuity.graph_file({"v0": acuity.layer("input", shape=[1, 8])} | layers),
        "net.data": acuity.data_file({key: {"weight": MATRIX.copy(), "bias": MATRIX[0]} for key in layers}),
        "net.quantize": yaml.safe_dump(
            {"quantize_parameters": {f"@{k}:out0": dict(encoding) for k in layers}}
        ).encode(),
    }


def bigdl_files(steps: range) -> Files:
    net = bigdl.module("Sequential", "net", *(bigdl.linear(f"fc{n}", 8, 8, storage=n + 1) for n in steps))
    return {"net.model": bigdl.with_storages(net, {n + 1: range(72) for n in steps})}


def caffe_binary(steps: range) -> Files:
    blobs, settings = [caffe.blob(8, 8), caffe.blob(8)], field(117, field(1, 8))
    layers = (caffe.stored_layer(f"v{n + 1}", "InnerProduct", f"v{n}", "", blobs, settings) for n in steps)
    return {"net.caffemodel": field(3, "v0") + field(4, 1, 8, 1, 1) + b"".join(layers)}


def caffe_text(steps: range) -> Files:
    layers = (
        caffe.layer(f"v{n + 1}", "InnerProduct", f"v{n}", body="inner_product_param { num_output: 8 }") for n in steps
    )
    return {"net.prototxt": (caffe.source("v0", 1, 8) + "".join(layers)).encode(), **caffe_binary(steps)}


def dlc_3(steps: range) -> Files:
    layers = [dlc.layer(f"v{n + 1}", "FullyConnected", [f"v{n}"], (1, 8)) for n in steps]
    weights = {f"v{n + 1}": [dlc.weight("weights_0", MATRIX)] for n in steps}
    return {"net.dlc": dlc.archive(dlc.v3_records([dlc.layer("v0", "Input", ["v0"], (1, 8)), *layers], weights))}


def dlc_4(steps: range) -> Files:
    net = dlc.V4()
    x = net.tensor("x", (1, 8), dlc.INPUT)
    for n in steps:
        x = net.op(f"fc{n}", "FullyConnected", [x, net.static(f"w{n}", MATRIX)], (1, 8))
    return {"net.dlc": dlc.archive(net.records())}


def coreml_network(steps: range) -> Files:
    settings = {"inputChannels": 8, "outputChannels": 8, "weight": MATRIX}
    layers = [coreml.layer("InnerProduct", [f"v{n}"], [f"v{n + 1}"], **settings) for n in steps]
    return {"net.mlmodel": coreml.network(layers, {"v0": (1, 8)}, [f"v{len(steps)}"])}


def coreml_program(steps: range) -> Files:
    main = program.Function()
    x = main.input("x", (1, 8))
    for n in steps:
        x = main.op("linear", program.tensor((1, 8)), x=x, weight=MATRIX + n)
    return main.give(x).files()


def darknet_files(steps: range) -> Files:
    cfg = darknet.net(8, 1, 1) + darknet.section("connected", output=8, activation="linear") * len(steps)
    return {"net.cfg": cfg.encode(), "net.weights": darknet.header() + darknet.floats(MATRIX[0], MATRIX) * len(steps)}


def mnn_files(steps: range) -> Files:
    net = mnn.Net()
    x = net.input((1, 8, 1, 1), "NC4HW4")
    for _ in steps:
        x = net.conv(x, MATRIX[:, :, None, None])
    return {"net.mnn": bytes(net.returns(x))}


def openvino_files(steps: range) -> Files:
    net = openvino.Net()
    x = net.input("x", (1, 8))
    for n in steps:
        x = net.op("MatMul", x, MATRIX + n, transpose_a=False, transpose_b=False)
    return net.files(x)


def paddle_binary(steps: range) -> Files:
    net = paddle.Binary()
    x = net.input("x", (1, 8))
    for n in steps:
        x = net.op("matmul_v2", {"X": x, "Y": net.weight(f"w{n}", MATRIX)}, f"v{n}")
    return net.returns(x).files()


def paddle_json(steps: range) -> Files:
    net = paddle.Json()
    x = net.input("x", (1, 8))
    for n in steps:
        x = net.op("matmul", x, net.weight(f"w{n}", MATRIX))
    return net.returns(x).files()


def keras_archive(steps: range) -> Files:
    layers = [keras.layer("Dense", f"fc{n}", units=8, use_bias=False) for n in steps]
    groups = {f"dense_{n}" if n else "dense": [MATRIX] for n in steps}
    return {"net.keras": keras.whole_3(keras.sequential(keras.input_3("x", 8), *layers), groups)}


def tensorflow_graph(steps: range) -> Files:
    weights = [tensorflow.const(f"w{n}", MATRIX) for n in steps]
    nodes = [tensorflow.node(f"v{n + 1}", "MatMul", f"v{n}", f"w{n}") for n in steps]
    return {"net.pb": tensorflow.graph(tensorflow.placeholder("v0", (1, 8)), *weights, *nodes)}


def ncnn_weights(steps: range) -> Files:
    return {"net.bin": ncnn.flagged(ncnn.FLOAT32, MATRIX.tobytes()) * len(steps)}


def ncnn_text(steps: range) -> Files:
    lines = (f"InnerProduct fc{n} 1 1 v{n} v{n + 1} 0=8 2=64" for n in steps)
    return {"net.param": ncnn.param("Input v0 0 1 v0 0=8", *lines), **ncnn_weights(steps)}


def ncnn_binary(steps: range) -> Files:
    start = ncnn.words(ncnn.MAGIC, len(steps) + 1, len(steps) + 1, 16, 0, 1, 0, 0, 8, -233)
    layers = (ncnn.words(15, 1, 1, n, n + 1, 0, 8, 2, 64, -233) for n in steps)
    return {"net.param.bin": start + b"".join(layers), **ncnn_weights(steps)}


def onnx_files(steps: range) -> Files:
    nodes = [onnx.node("MatMul", [f"v{n}", f"w{n}"], [f"v{n + 1}"]) for n in steps]
    weights = [onnx.tensor(f"w{n}", MATRIX) for n in steps]
    return {"net.onnx": onnx.model(nodes, {"v0": [1, 8]}, weights).SerializeToString()}


def pnnx_files(steps: range) -> Files:
    settings = "bias=False in_features=8 out_features=8 @weight=(8,8)f32"
    lines = (f"nn.Linear fc{n} 1 1 {n} {n + 1} {settings} #{n + 1}=(1,8)f32" for n in steps)
    return {
        "net.pnnx.param": ncnn.param("pnnx.Input in 0 1 0 #0=(1,8)f32", *lines),
        "net.pnnx.bin": pnnx.archive({f"fc{n}.weight": MATRIX for n in steps}),
    }


def tflite_files(steps: range) -> Files:
    net = tflite.File().main
    x = net.input("x", (1, 8))
    for _ in steps:
        x = net.op("FULLY_CONNECTED", [x, MATRIX], None, "FullyConnected")
    return {"net.tflite": bytes(net.returns(x))}


def tensors(steps: range) -> dict[str, np.ndarray]:
    return {f"layers.{n}.weight": MATRIX for n in steps}


def gguf_file(steps: range) -> Files:
    """The gguf package takes minutes to write this many tensors."""
    entries = (
        struct.pack(f"<Q{len(name)}sI2QIQ", len(name), name.encode(), 2, 8, 8, 0, n * MATRIX.nbytes)
        for n, name in enumerate(tensors(steps))
    )
    header = struct.pack("<4sIQQ", b"GGUF", 3, len(steps), 0) + b"".join(entries)
    return {"m.gguf": header + bytes(-len(header) % 32) + MATRIX.tobytes() * len(steps)}


def with_clutter(steps: range) -> Files:
    return ncnn_text(steps) | {f"images/{n}.jpg": b"\xff\xd8" for n in steps}


def shards(steps: range) -> Files:
    """Ten tensors in each."""
    names = list(tensors(steps))
    index = {name: f"m-{n // 10}.safetensors" for n, name in enumerate(names)}
    files = {index[names[n]]: safetensors.numpy.save(dict.fromkeys(names[n : n + 10], MATRIX)) for n in steps[::10]}
    return {"m.safetensors.index.json": json.dumps({"weight_map": index}).encode(), **files}


READERS: dict[str, Callable[[range], Files]] = {
    "acuity": acuity_files,
    "bigdl": bigdl_files,
    "caffe-text": caffe_text,
    "caffe-binary": caffe_binary,
    "coreml-network": coreml_network,
    "coreml-program": coreml_program,
    "darknet": darknet_files,
    "dlc-3": dlc_3,
    "dlc-4": dlc_4,
    "keras": keras_archive,
    "mnn": mnn_files,
    "ncnn-text": ncnn_text,
    "ncnn-binary": ncnn_binary,
    "onnx": onnx_files,
    "openvino": openvino_files,
    "paddle-binary": paddle_binary,
    "paddle-json": paddle_json,
    "pnnx": pnnx_files,
    "tensorflow": tensorflow_graph,
    "tensorflow-checkpoint": lambda steps: tensorflow.checkpoint("m", tensors(steps)),
    "tflite": tflite_files,
    "gguf": gguf_file,
    "npz": lambda steps: {"m.npz": saved(np.savez_compressed, **tensors(steps))},
    "safetensors": lambda steps: {"m.safetensors": safetensors.numpy.save(tensors(steps))},
    "shards": shards,
    "zip": lambda steps: {"net.zip": zipped(with_clutter(steps))},
    "tar.gz": lambda steps: {"net.tar.gz": gzip.compress(tarred(with_clutter(steps)))},
}


def read(path: Path, layers: int) -> None:
    model = netloupe.load(path)
    model.graph.analyse()
    with_values = sum(tensor.size for tensor in model.graph.weights if tensor.has_data)
    if with_values < layers * MATRIX.size or not model.parameters:
        raise SystemExit(f"{path.name}: its weights have not been found")


def measure(make: Callable[[range], Files], layers: int) -> tuple[float, float]:
    """Milliseconds and megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        path, times = written(Path(folder), make(range(layers))), []
        for _ in range(3):
            gc.collect()
            start = time.process_time()
            read(path, layers)
            times.append(time.process_time() - start)
        tracemalloc.start()
        read(path, layers)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return min(times) * 1e3, peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("readers", nargs="*", metavar="READER", help=f"by default all: {', '.join(READERS)}")
    parser.add_argument("--layers", type=int, default=1000, help="the usual size")
    options = parser.parse_args()
    sizes, worst = (options.layers, 10 * options.layers), 0.0
    print("| Reader | ms, {0:,} layers | ms, {1:,} | Ratio | MB, {0:,} | MB, {1:,} | Ratio |".format(*sizes))
    print("|---" + "|--:" * 6 + "|")
    for name in options.readers or READERS:
        (quick, small), (slow, large) = (measure(READERS[name], layers) for layers in sizes)
        times, memory = (
            f"{quick:.0f} | {slow:.0f} | {slow / quick:.1f}",
            f"{small:.1f} | {large:.1f} | {large / small:.1f}",
        )
        print(f"| {name} | {times} | {memory} |", flush=True)
        worst = max(worst, slow / quick, large / small)
    sys.exit(worst > WORST_RATIO)


if __name__ == "__main__":
    main()
