"""Finding which layers hold the weights, and which are auxiliary."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe import limits
from netloupe.formats.operands import describe_weights, learned_in_bodies, name_image_axes, ported_inputs
from netloupe.model import Node, RawData, Tensor, Value
from netloupe.model.dtypes import is_integer

# fmt: off
_ARITHMETIC = frozenset((
    "add", "cast", "ceil", "concat", "div", "floor", "floor_div", "gather", "max", "min", "mod", "mul", "neg",
    "reduce_max", "reduce_min", "reduce_prod", "reduce_sum", "reshape", "round", "slice", "squeeze", "stack", "sub",
    "unsqueeze", "unstack",
))
# fmt: on
"""The kinds of layer with which models compute sizes."""
_MAX_SETTINGS = {"int32": 2 * limits.RANK.most, "int64": 2 * limits.RANK.most, "float32": 8}
"""By type, the most elements of a constant that may be a size, an axis or a factor rather than a weight."""


def assign_roles(nodes: Sequence[Node], outputs: Sequence[Value], stored: Mapping[Tensor, list[Tensor]]) -> None:
    """Set each layer's weights and `auxiliary`. `stored` maps each weight to the tensors that hold its scales."""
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
            node.stored_weights = list(dict.fromkeys([*(node.stored_weights or ()), *learned_in_bodies(node)]))
        if node.kind == "matmul" and len(node.inputs) > 1 and (matrix := node.inputs[1].constant) and matrix.axes:
            matrix.axes = "oi" if node.get("adj_y") else "io"
    name_image_axes(layers, _stored_order)


def _is_setting(tensor: Tensor | None) -> bool:
    if tensor is None or (size := tensor.size) is None:
        return False
    return size == 0 or (isinstance(tensor.data, RawData) and size <= _MAX_SETTINGS.get(tensor.dtype or "", 0))


def _stored_order(permutation: Node) -> list[int] | None:
    tensor = permutation.inputs[1].constant if len(permutation.inputs) > 1 else None
    if tensor is None or tensor.data is None or not _is_setting(tensor) or not is_integer(tensor.dtype):
        return None
    return list(map(int, tensor.data.numbers(tensor.size or 0)))


def _forwards_weight(node: Node) -> bool:
    """Pass a weight through a layer that only widens or unpacks it. Returns whether the layer was one of those."""
    if node.kind not in ("dequantize", "densify") or len(node.inputs) != 1 or len(node.outputs) != 1:
        return False
    node.outputs[0].constant = node.inputs[0].constant
    return node.inputs[0].constant is not None


def _shape_arithmetic(nodes: Sequence[Node], results: set[Value]) -> list[Node]:
    """The layers that compute on sizes alone, and whose results serve only as sizes."""
    sizes: set[Value] = set()
    candidates = set()
    for node in nodes:
        computed = [value for value in node.inputs if not _is_setting(value.constant)]
        if node.kind == "shape" or (node.kind in _ARITHMETIC and computed and sizes.issuperset(computed)):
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
