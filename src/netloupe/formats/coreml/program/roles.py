"""Which layers hold the weights, what those are for, and which layers only work out sizes."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence

from netloupe import limits
from netloupe.catalog import Port, kinds
from netloupe.formats.operands import learned_in_bodies, name_image_axes
from netloupe.model import Node, Tensor, Value
from netloupe.model.dtypes import is_float

_REARRANGES = kinds.RESHAPES | {"cast", "permute"}
_ARITHMETIC = (
    _REARRANGES
    | kinds.UNARY
    | kinds.BINARY
    | kinds.REDUCTIONS
    | {"clip", "concat", "gather", "identity", "slice", "split", "stack"}
)
"""The kinds of layer with which programs compute sizes."""


def assign_roles(nodes: Sequence[Node], outputs: Sequence[Value]) -> None:
    results = set(outputs)
    rearranged: dict[Value, Tensor] = {}
    for node in nodes:
        held = [value.constant or rearranged.get(value) for value in node.inputs]
        own = [*(node.stored_weights or ()), *filter(None, held), *learned_in_bodies(node)]
        node.stored_weights = list(dict.fromkeys(own))
        if node.kind in _REARRANGES and len(held) == len(node.outputs) == 1 and held[0]:
            # A compressed weight is not folded with the layers that transpose or widen it.
            node.auxiliary = node.outputs[0] not in results
            rearranged[node.outputs[0]] = held[0]
            continue
        for index, (value, tensor) in enumerate(zip(node.inputs, held, strict=True)):
            if tensor and tensor.role == "constant":
                _describe(tensor, value, node, node.operator.input_port(index) if node.operator else None)
    for node in _size_arithmetic(nodes, results):
        node.auxiliary = True
        for tensor in node.stored_weights or () if node.kind != "shape" else ():
            tensor.role = "shape"
    name_image_axes(nodes, _permutation)


def _describe(tensor: Tensor, value: Value, node: Node, port: Port | None) -> None:
    """Set a tensor's label, role and axes from one use of it. The first use that gives it a role wins."""
    rank = len(tensor.shape or ())
    if port is None:
        tensor.role = "weight" if rank > 1 else "constant"
        return
    tensor.label = port.name
    # Arithmetic takes any constant. Only several real numbers count as a bias, a scale or a table.
    is_general = port.role != "shape" and node.kind in _ARITHMETIC
    if port.role and (not is_general or (is_float(value.stored_dtype) and (tensor.size or 0) > 1)):
        tensor.role = port.role
        tensor.axes = _axes(node, port, rank) if value.constant else ""


def _axes(node: Node, port: Port, rank: int) -> str:
    if port.axes.endswith("hw"):
        return port.axes[:2] + "dhw"[5 - rank :] if 3 <= rank <= 5 else ""
    if node.kind == "matmul" and rank > 1:
        return (port.axes[::-1] if node.get(f"transpose_{port.name}") else port.axes).rjust(rank, ".")
    return port.axes if len(port.axes) == rank else ""


def _permutation(node: Node) -> list[int] | None:
    order = node.attributes.get("perm")
    is_stated = isinstance(order, list) and all(isinstance(axis, int) for axis in order)
    return [axis % len(order) for axis in order] if order and is_stated else None


def _size_arithmetic(nodes: Sequence[Node], results: Container[Value]) -> Iterator[Node]:
    """The layers that compute on the results of `shape` and on small constants alone."""
    sizes: set[Value] = set()
    for node in nodes:
        computed = [value for value in node.inputs if not value.absent and not _is_small_constant(value)]
        reads_sizes = node.kind == "shape" or (node.kind in _ARITHMETIC and sizes.issuperset(computed))
        if computed and reads_sizes and not any(value in results for value in node.outputs):
            sizes.update(node.outputs)
            yield node


def _is_small_constant(value: Value) -> bool:
    return value.constant is not None and (value.constant.size or 0) <= limits.RANK.most
