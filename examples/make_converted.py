"""Writes the models of the guide "Find what a converter broke" into the current folder.

trained.onnx is a small classifier with random weights. converted.param and converted.bin are the same network for
ncnn, with the batch norms folded in, as a converter would write it. Two bugs are planted in the conversion, unless you
pass --fixed.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

EPSILON = 1e-5
CLASSES = 10
# Name, input channels, output channels, kernel, stride, groups, padding before and after, activation.
CONVOLUTIONS = [
    ("stem", 3, 16, 3, 2, 1, (1, 1), "Relu"),
    ("depthwise", 16, 16, 3, 2, 16, (0, 1), "Relu"),
    ("pointwise", 16, 32, 1, 1, 1, (0, 0), "Relu"),
    ("head", 32, 64, 1, 1, 1, (0, 0), "HardSwish"),
]


def random_weights() -> dict[str, np.ndarray]:
    random = np.random.RandomState(0)
    weights = {"classify.weight": random.normal(0, 0.2, (CLASSES, 64)), "classify.bias": random.normal(0, 0.1, CLASSES)}
    for name, inputs, outputs, kernel, _, groups, _, _ in CONVOLUTIONS:
        shape = (outputs, inputs // groups, kernel, kernel)
        weights[f"{name}.weight"] = random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
        weights[f"{name}.scale"], weights[f"{name}.variance"] = random.uniform(0.5, 1.5, (2, outputs))
        weights[f"{name}.shift"], weights[f"{name}.mean"] = random.normal(0, 0.1, (2, outputs))
    return {name: values.astype(np.float32) for name, values in weights.items()}


def write_onnx(weights: dict[str, np.ndarray]) -> None:
    nodes: list[onnx.NodeProto] = []

    def add(op: str, name: str, *stored: str, **attributes: Any) -> None:
        source = nodes[-1].name if nodes else "image"
        nodes.append(helper.make_node(op, [source, *stored], [name], name, **attributes))

    for name, _, _, _, stride, groups, (before, after), activation in CONVOLUTIONS:
        add("Conv", name, f"{name}.weight", strides=[stride] * 2, group=groups, pads=[before, before, after, after])
        statistics = [f"{name}.{part}" for part in ("scale", "shift", "mean", "variance")]
        add("BatchNormalization", f"{name}_bn", *statistics, epsilon=EPSILON)
        add(activation, f"{name}_act")
    add("GlobalAveragePool", "pool")
    add("Flatten", "flatten")
    add("Gemm", "logits", "classify.weight", "classify.bias", transB=1)

    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 64, 64])
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, CLASSES])
    stored = [numpy_helper.from_array(values, name) for name, values in weights.items()]
    graph = helper.make_graph(nodes, "classifier", [image], [logits], stored)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), "trained.onnx")


def write_ncnn(weights: dict[str, np.ndarray], has_bugs: bool) -> None:
    lines, blobs = ["Input image 0 1 image 0=64 1=64 2=3"], []

    def add(op: str, prefix: str, settings: str, *stored: np.ndarray) -> None:
        source, name = lines[-1].split()[1], f"{prefix}_{len(lines)}"
        lines.append(f"{op} {name} 1 1 {source} {name} {settings}".rstrip())
        if stored:  # four zero bytes say that the kernel is float32
            blobs.extend([bytes(4), *(values.astype("<f4").tobytes() for values in stored)])

    for name, _, outputs, kernel, stride, groups, (before, after), activation in CONVOLUTIONS:
        factor = weights[f"{name}.scale"] / np.sqrt(weights[f"{name}.variance"] + EPSILON)
        weight = weights[f"{name}.weight"] * factor[:, None, None, None]
        bias = weights[f"{name}.shift"] - weights[f"{name}.mean"] * factor
        # Planted bug 1: the converter assumes that both sides have the same padding.
        padding = f"4={after}" if has_bugs else f"4={before} 15={after} 16={after}"
        settings = f"0={outputs} 1={kernel} 3={stride} {padding} 5=1 6={weight.size} 9={int(activation == 'Relu')}"
        if groups > 1:
            add("ConvolutionDepthWise", "convdw", f"{settings} 7={groups}", weight, bias)
        else:
            add("Convolution", "conv", settings, weight, bias)
        if activation == "HardSwish":
            # Planted bug 2: the converter leaves the slope at ncnn's default of 0.2, where ONNX has 1/6.
            add("HardSwish", "hswish", "" if has_bugs else "0=0.16666667")
    add("Pooling", "gap", "0=1 4=1")
    weight, bias = weights["classify.weight"], weights["classify.bias"]
    add("InnerProduct", "linear", f"0={CLASSES} 1=1 2={weight.size}", weight, bias)

    header = ["7767517", f"{len(lines)} {len(lines)}"]
    Path("converted.param").write_text("\n".join([*header, *lines, ""]), encoding="ascii")
    Path("converted.bin").write_bytes(b"".join(blobs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fixed", action="store_true", help="convert without the planted bugs")
    options = parser.parse_args()
    trained = random_weights()
    write_onnx(trained)
    write_ncnn(trained, has_bugs=not options.fixed)
    print("Wrote trained.onnx, converted.param and converted.bin")
