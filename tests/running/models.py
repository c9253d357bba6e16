"""Small ONNX and ncnn models for running."""

import numpy as np
from onnx import helper, numpy_helper

import netloupe
from tests.ncnn.builders import flagged, open_files, param, raw

node = helper.make_node
WEIGHT = np.arange(6, dtype=np.float32).reshape(2, 3) - 2


def onnx_proto(nodes, inputs, outputs=("y",), weights=None, opset=17, domains=()):
    """`inputs` has the element type and the shape of each, by name."""
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        for name, (dtype, shape) in inputs.items()
    ]
    stored = [numpy_helper.from_array(np.asarray(array), name) for name, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "net", ports, map(helper.make_empty_tensor_value_info, outputs), stored)
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(domain, 1) for domain in domains)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def onnx_model(*arguments, **options):
    return netloupe.load(onnx_proto(*arguments, **options))


def dense_proto(batch=1):
    """y = relu(x × WEIGHTᵀ)"""
    nodes = [node("MatMul", ["x", "w"], ["/fc/product"], "fc"), node("Relu", ["/fc/product"], ["y"], "relu")]
    return onnx_proto(nodes, {"x": ("float32", [batch, 3])}, weights={"w": WEIGHT.T})


def endless_proto():
    """A loop of 2⁶² rounds."""
    ports = [
        [helper.make_tensor_value_info(name, dtype, []) for name, dtype in side]
        for side in ([("i", 7), ("go", 9), ("a", 1)], [("again", 9), ("b", 1)])
    ]
    body = helper.make_graph([node("Identity", ["go"], ["again"]), node("Neg", ["a"], ["b"])], "body", *ports)
    nodes = [node("Abs", ["x"], ["size"]), node("Loop", ["rounds", "", "size"], ["y"], body=body)]
    return onnx_proto(nodes, {"x": ("float32", [])}, weights={"rounds": np.int64(2**62)})


def ncnn_model(folder, *lines, weights=b"", **options):
    return open_files(folder, {"net.param": param(*lines), "net.bin": weights}, **options)


def ncnn_convolution(folder, size=""):
    """A 1×1 convolution with WEIGHT, and a ReLU."""
    lines = f"Input x 0 1 x {size}", "Convolution conv 1 1 x conv 0=2 1=1 6=6", "ReLU relu 1 1 conv y"
    return ncnn_model(folder, *lines, weights=flagged(0, raw(WEIGHT)))
