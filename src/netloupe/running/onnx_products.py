"""Keeps ONNX Runtime's integer products exact.

On x86 processors without VNNI, ONNX Runtime adds pairs of uint8 × int8 products in 16 bits and saturates, so a result
can be off by half. Its uint8 × uint8 kernels are exact. So 128 is added to each int8 weight and to its zero point,
which does not change their meaning.
"""

from __future__ import annotations

from collections.abc import Iterable

from onnx import GraphProto, NodeProto, TensorProto, helper

from netloupe.convert.deferred import subgraphs, with_inner_nodes
from netloupe.convert.names import Names
from netloupe.model import Node

_ZERO_POINT_OF_WEIGHT = {
    "MatMulInteger": {1: 3},
    "QLinearMatMul": {3: 5},
    "QLinearConv": {3: 5},
    "QGemm": {3: 5},
    "MatMulIntegerToFloat": {1: 5},
    "DynamicQuantizeMatMul": {1: 3},
    "DynamicQuantizeLSTM": {1: 9, 2: 11},
    "QAttention": {1: 7},
}
"""For each operator, maps the input index of each weight to the input index of its zero point."""


def make_weights_unsigned(graph: GraphProto, layers: Iterable[Node]) -> None:
    """Rewrites int8 weights of integer products as uint8. `layers`, including those of bodies, supply the types."""
    signed = {
        (layer.op, layer.inputs[0].name, layer.inputs[position].name)
        for layer in layers
        for position in _ZERO_POINT_OF_WEIGHT.get(layer.op, ())
        if position < len(layer.inputs) and layer.inputs[position].dtype == "int8"
        if layer.inputs[0].dtype in ("uint8", "float32")
    }
    if not signed:
        return
    nodes = with_inner_nodes(graph.node)
    names = Names(name for node in nodes for name in (*node.input, *node.output))
    for each in [graph, *(body for node in nodes for body in subgraphs(node))]:
        for index, node in reversed(list(enumerate(each.node))):
            added: list[NodeProto] = []
            for weight, zero_point in _ZERO_POINT_OF_WEIGHT.get(node.op_type, {}).items():
                if weight < len(node.input) and (node.op_type, node.input[0], node.input[weight]) in signed:
                    node.input.extend([""] * (zero_point + 1 - len(node.input)))
                    for position in (weight, zero_point):
                        added += _plus_128(node.input[position], names)
                        node.input[position] = added[-1].output[0]
            for new in reversed(added):
                each.node.insert(index, new)


def _plus_128(signed: str, names: Names) -> list[NodeProto]:
    """Nodes that convert an int8 value to uint8; the last writes the result. An omitted zero point counts as 0."""
    offset, wide, total, result = (names.invent(f"{signed}/unsigned") for _ in range(4))
    nodes = [helper.make_node("Constant", [], [offset], value=helper.make_tensor(offset, TensorProto.INT32, [], [128]))]
    if signed:
        nodes.append(helper.make_node("Cast", [signed], [wide], to=TensorProto.INT32))
        nodes.append(helper.make_node("Add", [wide, offset], [total]))
    return [*nodes, helper.make_node("Cast", nodes[-1].output, [result], to=TensorProto.UINT8)]
