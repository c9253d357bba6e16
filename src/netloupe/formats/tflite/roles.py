"""Which layers hold the weights, and which are mere bookkeeping."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from netloupe.formats.operands import describe_weights, name_image_axes, ported_inputs
from netloupe.formats.tflite.shapes.contents import EVALUATED
from netloupe.model import Node, Tensor, Value


def assign_roles(nodes: Sequence[Node], outputs: Sequence[Value], stored: Mapping[Tensor, list[Tensor]]) -> None:
    """`stored` has each weight with those that hold its scales."""
    results = set(outputs)
    for node in nodes:
        node.auxiliary = results.isdisjoint(node.outputs) and _forwards_weight(node)
    layers = [node for node in nodes if not node.auxiliary]
    for node in layers:
        tensors = [value.constant for value in node.inputs if value.constant in stored and value.constant]
        node.stored_weights = list(dict.fromkeys([*tensors, *(s for tensor in tensors for s in stored[tensor])]))
    for node in _shape_arithmetic(layers, results):
        node.auxiliary = True
        for tensor in node.stored_weights or ():
            tensor.role = "shape"
    describe_weights(layers, lambda value: value.constant)
    for node in layers:
        if node.subgraphs:
            node.stored_weights = list(dict.fromkeys([*(node.stored_weights or ()), *_learned_in_bodies(node)]))
        if node.kind == "matmul" and len(node.inputs) > 1 and (matrix := node.inputs[1].constant) and matrix.axes:
            matrix.axes = "oi" if node.get("adj_y") else "io"
    name_image_axes(layers, lambda node: node.inputs[1].contents if len(node.inputs) > 1 else None)


def _learned_in_bodies(node: Node) -> Iterator[Tensor]:
    layers = (layer for body in node.subgraphs.values() for layer in body.nodes)
    return (t for layer in layers for t in layer.stored_weights or () if t.role not in ("shape", "constant"))


def _forwards_weight(node: Node) -> bool:
    """A weight that is only widened or unpacked belongs to the layer that reads the result."""
    if node.kind not in ("dequantize", "densify") or len(node.inputs) != 1 or len(node.outputs) != 1:
        return False
    node.outputs[0].constant = node.inputs[0].constant
    return node.inputs[0].constant is not None


def _shape_arithmetic(nodes: Sequence[Node], results: set[Value]) -> list[Node]:
    """The layers that compute on sizes alone, and whose results serve only as sizes."""
    sizes: set[Value] = set()
    candidates = set()
    for node in nodes:
        computed = [value for value in node.inputs if value.contents is None]
        if node.kind == "shape" or (node.kind in EVALUATED and computed and sizes.issuperset(computed)):
            candidates.add(node)
            sizes.update(node.outputs)
    data, found = set(results), []
    for node in reversed(nodes):
        if node in candidates and data.isdisjoint(node.outputs):
            found.append(node)
        elif sizes:
            as_sizes = {value for port, value in ported_inputs(node) if port.role == "shape"}
            data.update(value for value in node.inputs if value not in as_sizes)
    return found
