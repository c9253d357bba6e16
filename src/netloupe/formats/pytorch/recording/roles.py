"""Finding which layers hold the weights, the roles of those weights, and which layers are auxiliary."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from netloupe.catalog import kinds
from netloupe.formats.operands import ported_inputs
from netloupe.model import Node, Tensor, Value

_LEARNED = ("weight", "bias", "scale", "slope")
_REARRANGE = kinds.RESHAPES | {"permute", "cast", "identity", "expand", "quantize", "dequantize", "fake_quantize"}
_READ_ONLY_SHAPE = frozenset(("shape", "size", "rank"))
_TAKE_SHAPE_OF_OTHER = frozenset(("type_as", "reshape_as", "view_as", "expand_as"))


def assign_roles(nodes: Sequence[Node], is_parameter: Mapping[Tensor, bool | None]) -> None:
    """Give each weight the role of the first port that has one, even if it is transposed or cast on its way there."""
    for tensor, is_learned in is_parameter.items():
        tensor.role = "weight" if is_learned else "constant"
        tensor.label = tensor.name.rpartition(".")[2] or tensor.name
    rearranged: dict[Value, Tensor] = {}
    described: set[Tensor] = set()
    for node in nodes:
        node.stored_weights = list(dict.fromkeys(value.constant for value in node.inputs if value.constant))
        first = node.inputs[0] if node.inputs else None
        if first and node.kind in _REARRANGE and node.outputs and (source := first.constant or rearranged.get(first)):
            rearranged[node.outputs[0]] = source
        for port, value in ported_inputs(node):
            weight = value.constant or rearranged.get(value)
            if weight is None or weight in described or port.role in (None, "constant"):
                continue
            described.add(weight)
            weight.label = port.name
            if is_parameter.get(weight) in (None, port.role in _LEARNED):
                weight.role = port.role
            if value.constant:
                weight.axes = _axes(node, port.axes, len(weight.shape or ()))


def _axes(node: Node, of_port: str, rank: int) -> str:
    """A weight's axis letters. One operator covers convolutions of any rank, and transposed ones too."""
    if of_port == "oihw" and 3 <= rank <= 5:
        return ("io" if node.kind == "deconvolution" else "oi") + "dhw"[5 - rank :]
    return of_port if len(of_port) == rank else ""


def mark_auxiliary(nodes: Sequence[Node], inputs: Iterable[Value], outputs: Iterable[Value]) -> None:
    """Mark as auxiliary the layers that depend on neither data nor learned weights: sizes, grids, masks, positions.

    Plain copies are auxiliary too, as is a layer that only transposes or casts a weight. That weight then belongs to
    the next layer.
    """
    data, results = set(inputs), set(outputs)
    forwarded: dict[Value, Node] = {}
    for node in nodes:
        read = _contents_read(node)
        is_learned = any(value.constant and value.constant.role in _LEARNED for value in read)
        is_plain = node.operator is not None and node.category != "Control" and results.isdisjoint(node.outputs)
        if is_learned or not is_plain or not data.isdisjoint(read):
            data.update(node.outputs)
            node.auxiliary = is_plain and node.kind in _REARRANGE and len(node.outputs) == 1 and is_learned
            if node.auxiliary and not node.outputs[0].constant:
                forwarded[node.outputs[0]] = node
            node.auxiliary |= is_plain and _is_mere_copy(node)
        else:
            node.auxiliary = True
    for node in nodes:
        for source in (forwarded[value] for value in node.inputs if value in forwarded):
            node.stored_weights = list(dict.fromkeys([*(node.stored_weights or ()), *_constants(source)]))
            source.stored_weights = []


def _is_mere_copy(node: Node) -> bool:
    if node.kind == "cast" and node.inputs and node.outputs:
        return node.inputs[0].stored_dtype == node.outputs[0].stored_dtype is not None
    return node.kind == "identity"


def _constants(node: Node) -> list[Tensor]:
    return [value.constant for value in node.inputs if value.constant]


def _contents_read(node: Node) -> Sequence[Value]:
    return [value for index, value in enumerate(node.inputs) if reads_contents(node, index)]


def reads_contents(node: Node, index: int) -> bool:
    """Whether a layer reads the elements of an input, and not only its shape and type."""
    if node.operator is None:
        return True
    if node.kind in _READ_ONLY_SHAPE and node.op not in ("item", "Int", "Float", "Bool", "_local_scalar_dense"):
        return False
    if node.op in _TAKE_SHAPE_OF_OTHER:
        return index == 0
    if index == 0 and (node.op.endswith("_like") or node.op.startswith("new_")):
        return False
    port = node.operator.input_port(index)
    return port is None or port.name != "dtype"
