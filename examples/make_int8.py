"""Writes the models of the guides "Find where int8 loses accuracy" and "Gate a model in CI" into the current folder.

float.onnx is a small MobileNet-like classifier with random weights and one planted weakness. int8.onnx is what ONNX
Runtime's quantiser makes of it. samples.npy holds synthetic pictures that were not used for calibration.
"""

import argparse
import logging
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, quantize_static  # type: ignore[import-untyped]

SIZE = 32
CLASSES = 10
random = np.random.RandomState(0)


def float_model() -> onnx.ModelProto:
    nodes: list[onnx.NodeProto] = []
    weights: dict[str, np.ndarray] = {}

    def add(op: str, name: str, shape: tuple[int, ...] = (), **attributes: Any) -> None:
        """Appends a layer, which gets a weight and a bias if `shape` is given."""
        inputs = [nodes[-1].name if nodes else "image"]
        if shape:
            weights[f"{name}.weight"] = random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
            weights[f"{name}.bias"] = random.normal(0, 0.05, shape[0])
            inputs += [f"{name}.weight", f"{name}.bias"]
        nodes.append(helper.make_node(op, inputs, [name], name, **attributes))

    add("Conv", "stem", (16, 3, 3, 3), pads=[1] * 4, strides=[2, 2])
    add("Relu", "stem_relu")
    for block, (inputs, outputs) in {"block1": (16, 24), "block2": (24, 32), "block3": (32, 64)}.items():
        add("Conv", f"{block}_dw", (inputs, 1, 3, 3), pads=[1] * 4, group=inputs)
        add("Relu", f"{block}_dw_relu")
        add("Conv", f"{block}_pw", (outputs, inputs, 1, 1))
        add("Relu", f"{block}_pw_relu")
    add("GlobalAveragePool", "pool")
    add("Flatten", "flatten")
    add("Gemm", "logits", (CLASSES, 64), transB=1)

    # The planted weakness. One channel never fires, so its variance is nearly zero. Folding a batch norm divides by
    # the root of that variance, which makes the channel's depthwise kernel huge. In float this does no harm.
    weights["block1_pw.weight"][5] *= 0.1
    weights["block1_pw.bias"][5] = -1
    weights["block2_dw.weight"][5] *= 150

    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, SIZE, SIZE])
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, CLASSES])
    stored = [numpy_helper.from_array(values.astype(np.float32), name) for name, values in weights.items()]
    graph = helper.make_graph(nodes, "classifier", [image], [logits], stored)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def pictures(count: int) -> np.ndarray:
    """Patches of random colours, with values from 0 to 1."""
    patches = random.uniform(0, 1, (count, 3, SIZE // 4, SIZE // 4))
    return patches.repeat(4, axis=2).repeat(4, axis=3).astype(np.float32)


class Calibration(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self) -> None:
        self.feeds = ({"image": picture[None]} for picture in pictures(32))

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--per-channel", action="store_true", help="give each channel of a weight its own scale")
    options = parser.parse_args()
    # The quantiser would advise a preprocessing step, which this model does not need.
    logging.getLogger().addFilter(lambda record: "pre-processing" not in record.getMessage())
    onnx.save(float_model(), "float.onnx")
    quantize_static("float.onnx", "int8.onnx", Calibration(), per_channel=options.per_channel)
    np.save("samples.npy", pictures(8))
    print("Wrote float.onnx, int8.onnx and samples.npy")
