"""Copies of real models in which one layer is spoilt."""

import numpy as np
import pytest


def spoil_weight(node, path, copy, random):
    """Shuffle the numbers of a layer's largest weight, wherever the file keeps its bytes."""
    weight = max((tensor for tensor in node.weights if tensor.role == "weight"), key=lambda tensor: tensor.size)
    numbers, content = weight.numpy().reshape(-1), path.read_bytes()
    assert content.count(numbers.tobytes()) == 1
    copy.write_bytes(content.replace(numbers.tobytes(), random.permutation(numbers).tobytes()))


def spoil_tflite_scale(value, path, copy, factor):
    """Multiply the scale of a computed value, and of the biases whose scales have to follow it."""
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    content = bytearray(path.read_bytes())
    graph = schema.Model.GetRootAs(content).Subgraphs(0)
    tensors = {graph.Tensors(index).Name().decode(): graph.Tensors(index) for index in range(graph.TensorsLength())}
    biases = [reader.inputs[2].name for reader in value.consumers if reader.kind == "convolution"]
    for name in (value.name, *biases):
        tensors[name].Quantization().ScaleAsNumpy()[:] *= np.float32(factor)
    copy.write_bytes(content)


def convolutions(model):
    return [node for node in model.graph.nodes if node.kind == "convolution"]
