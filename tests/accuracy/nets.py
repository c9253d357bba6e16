"""A small dense network as ONNX files in several types, and the same network in NumPy."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import netloupe

WIDTH = 32
LAYERS = ("net/first", "net/second", "net/third")
_RANDOM = np.random.default_rng(5)
WEIGHTS = {name: (_RANDOM.standard_normal((WIDTH, WIDTH)) / WIDTH**0.5).astype(np.float32) for name in LAYERS}
DATA = _RANDOM.standard_normal((6, 8, WIDTH)).astype(np.float32)
"""Six samples."""


def value_of(layer):
    return f"{layer}:0"


def computed(x, weights=WEIGHTS):
    """The input and each layer's output, by name."""
    values = {"x": x}
    for name in LAYERS:
        x = values[value_of(name)] = x @ weights[name]
    return values


def fitting_scales(data=DATA):
    return {name: np.abs(array).max() / 127 for name, array in computed(data).items()}


def net(path, weights=WEIGHTS, *, scales=None, half=False, end=None):
    """With `scales`, each value is rounded to int8. `end` is a further last layer."""
    nodes, constants = [], {"zero": np.int8(0)}

    def add(op, inputs, name, output=None, **attributes):
        nodes.append(helper.make_node(op, inputs, [output or name], name, **attributes))
        return output or name

    def rounded(value):
        if not scales:
            return value
        constants[f"{value}/scale"] = np.float32(scales[value])
        codes = add("QuantizeLinear", [value, f"{value}/scale", "zero"], f"{value}/codes")
        return add("DequantizeLinear", [codes, f"{value}/scale", "zero"], f"{value}/rounded")

    x = add("Cast", ["x"], "to_half", to=TensorProto.FLOAT16) if half else rounded("x")
    for name in LAYERS:
        constants[f"{name}/weight"] = weights[name].astype(np.float16 if half else np.float32)
        x = rounded(add("MatMul", [x, f"{name}/weight"], name, value_of(name)))
    x = add("Cast", [x], "to_float", to=TensorProto.FLOAT) if half else x
    x = add(end, [x], "end", axis=1) if end else x
    output = helper.make_tensor_value_info(x, TensorProto.INT64 if end == "ArgMax" else TensorProto.FLOAT, None)
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, DATA.shape[1:])],
        [output],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return netloupe.load(path)


def snr(left, right):
    left, right = np.asarray(left, np.float64), np.asarray(right, np.float64)
    return 10 * np.log10((left**2).sum() / ((left - right) ** 2).sum())


def accuracies(result):
    """By the name of the left's value."""
    return {match.accuracy.left_value: match.accuracy for match in result.matches if match.accuracy}


def suspects(result):
    return [match.accuracy.left_value for match in result.run.ranking if match.accuracy.is_suspect]
