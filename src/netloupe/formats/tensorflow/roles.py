"""Finding which layers hold the weights, the role of each weight, and which layers are auxiliary."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from netloupe.catalog import Port, Role, kinds
from netloupe.formats.operands import name_image_axes
from netloupe.formats.tensorflow.catalog import OperatorExtra
from netloupe.formats.weights_only import role_by_label
from netloupe.model import Node, Tensor, Value
from netloupe.model.dtypes import is_float, is_integer

_KEEPS_LAYOUT = frozenset(("cast", "dequantize", "fake_quantize", "identity"))
_KEEPS_ROLE = _KEEPS_LAYOUT | kinds.RESHAPES | {"permute"}
_ARITHMETIC = (
    _KEEPS_ROLE
    | kinds.UNARY
    | kinds.BINARY
    | kinds.REDUCTIONS
    | {"concat", "fill", "gather", "range", "slice", "split", "stack", "unstack"}
)
_GIVES_SIZES = ("shape", "size", "rank")
_FORWARDS = ("identity", "read_variable", "switch")
_PLAIN_COPIES = ("Identity", "IdentityN", "StopGradient", "Snapshot")
_BY_KIND: Mapping[str, Role] = {"add": "bias", "mul": "scale"}
_NOT_LEARNED = ("constant", "shape", "quantization", "mean", "variance")
_SETTINGS = ("constant", "shape")
_MAX_SETTING_ELEMENTS = 64
_MAX_COMBINED = 8


def assign_roles(nodes: Sequence[Node], outputs: Sequence[Value]) -> None:
    """Set `auxiliary` and the weights of the layers, which are in execution order, and describe those weights."""
    results = set(outputs)
    fixed, sizes = _mark_auxiliary(nodes, results)
    _describe_batch_norms(nodes, fixed)
    _describe_by_ports(nodes, fixed, sizes)
    _assign_weights(nodes, fixed)
    _name_axes(nodes)


def _mark_auxiliary(nodes: Sequence[Node], results: set[Value]) -> tuple[dict[Value, Node], set[Value]]:
    """Mark the auxiliary layers.

    Returns the values computed from constants alone, with their producers, and the values computed from sizes.
    """
    read = {value for node in nodes for value in node.inputs}
    fixed: dict[Value, Node] = {}
    sizes: set[Value] = set()
    for node in nodes:
        kind = node.kind
        # A Switch of a condition on itself only marks the two branches, for nodes that wait on them.
        node.auxiliary = node.op in _PLAIN_COPIES or (kind == "switch" and len(set(node.inputs)) == 1)
        if not node.inputs or not results.isdisjoint(node.outputs) or node.op == "PlaceholderWithDefault":
            continue
        if kind in _FORWARDS and node.inputs[0].constant and node.op != "IdentityN":
            node.auxiliary = True
            for value in node.outputs:
                value.constant = node.inputs[0].constant
            continue
        computed = [value for value in node.inputs if not value.constant and value not in fixed]
        if kind in _GIVES_SIZES or (kind in _ARITHMETIC and computed and _reads_only_sizes(node, computed, sizes)):
            node.auxiliary = True
            sizes.update(node.outputs)
        elif kind in _ARITHMETIC and not computed and not read.isdisjoint(node.outputs):
            node.auxiliary = True
            fixed.update(dict.fromkeys(node.outputs, node))
    return fixed, sizes


def _reads_only_sizes(node: Node, computed: Sequence[Value], sizes: set[Value]) -> bool:
    constants = (value.constant for value in node.inputs if value.constant)
    return sizes.issuperset(computed) and all(_is_setting(tensor) for tensor in constants)


def _is_setting(tensor: Tensor) -> bool:
    return (tensor.size or 0) <= (_MAX_SETTING_ELEMENTS if is_integer(tensor.dtype) and not tensor.quantization else 2)


def _stored(value: Value, fixed: Mapping[Value, Node]) -> Tensor | None:
    """The weight that a value is, perhaps in another type or with more axes."""
    for _ in range(_MAX_COMBINED):
        writer = None if value.constant else fixed.get(value)
        if writer is None or writer.kind not in _KEEPS_ROLE:
            break
        value = writer.inputs[0]
    return value.constant


def _describe(tensor: Tensor | None, label: str, role: Role, axes: str = "") -> None:
    """Set a tensor's label, role and axes, unless an earlier use has already given it a role."""
    if tensor and tensor.role == "constant":
        tensor.label, tensor.role = label, role
        tensor.axes = axes if len(axes) == len(tensor.shape or ()) else ""


def _describe_batch_norms(nodes: Sequence[Node], fixed: Mapping[Value, Node]) -> None:
    """Give roles to the weights of unfused batch norms.

    The pattern is x × factor + (offset - mean × factor), with factor = rsqrt(variance + ε) × scale.
    """
    factors: set[Value] = set()
    shifts: set[Value] = set()
    applied = {value for node in nodes if not node.auxiliary and node.kind == "mul" for value in node.inputs}
    for node in nodes:
        if not node.outputs or node.outputs[0] not in fixed:
            continue
        kind, result = node.kind, node.outputs[0]
        if kind == "rsqrt" and (total := fixed.get(node.inputs[0])) and total.kind == "add":
            _describe(_stored(total.inputs[0], fixed), "variance", "variance", "o")
            factors.add(result)
        elif kind == "mul" and not factors.isdisjoint(node.inputs):
            other = next((_stored(value, fixed) for value in node.inputs if value not in factors), None)
            role: Role = "scale" if result in applied else "mean"
            _describe(other, role, role, "o")
            (factors if role == "scale" else shifts).add(result)
        elif kind == "sub" and node.inputs[-1] in shifts:
            _describe(_stored(node.inputs[0], fixed), "offset", "bias", "o")


def _ports(node: Node) -> Iterator[tuple[Value, Port | None]]:
    last = OperatorExtra.of(node.operator).last_input
    for index, value in enumerate(node.inputs):
        is_last = last and index == len(node.inputs) - 1
        yield value, last if is_last else node.operator.input_port(index) if node.operator else None


def _describe_by_ports(nodes: Sequence[Node], fixed: Mapping[Value, Node], sizes: set[Value]) -> None:
    for node in nodes:
        is_sizing = bool(node.outputs) and node.outputs[0] in sizes and node.kind not in _GIVES_SIZES
        for value, port in _ports(node):
            tensor = _stored(value, fixed)
            if tensor is None or tensor.role != "constant":
                continue
            is_real = (is_float(tensor.dtype) or tensor.quantization is not None) and (tensor.size or 0) > 1
            if is_sizing:
                _describe(tensor, port.name if port else "constant", "shape")
            elif port and port.role and (port.role != "weight" or is_real or node.kind in kinds.PRODUCTS):
                writer = fixed.get(value)
                keeps_layout = writer is None or (writer.kind in _KEEPS_LAYOUT and writer.inputs[0].constant)
                _describe(tensor, port.name, port.role, _axes(node, port) if keeps_layout else "")
            elif is_real and node.kind in _BY_KIND and not node.auxiliary:
                _describe(tensor, _BY_KIND[node.kind], _BY_KIND[node.kind])
            elif is_real and node.operator is None and len(tensor.shape or ()) > 1:
                _describe(tensor, "weight", "weight")
            elif port and tensor.label == tensor.name:
                tensor.label = port.name


def _axes(node: Node, port: Port) -> str:
    is_transposed = node.attributes.get("transpose_b") or node.attributes.get("adj_y")
    return port.axes[::-1] if is_transposed else port.axes


def _assign_weights(nodes: Sequence[Node], fixed: Mapping[Value, Node]) -> None:
    """Give each layer its weights. A weight that is only preprocessed belongs to the layer that reads the result."""
    carried: dict[Value, list[Tensor]] = {}
    assigned: set[Tensor] = set()
    for node in nodes:
        if node.outputs and node.outputs[0].constant:
            continue
        tensors = [value.constant for value in node.inputs if value.constant]
        for brought in filter(None, map(carried.get, node.inputs)):
            tensors += brought if len(brought) == 1 else [tensor for tensor in brought if tensor not in assigned]
        layers = (layer for body in node.subgraphs.values() for layer in body.nodes)
        tensors += (tensor for layer in layers for tensor in layer.stored_weights or () if not _is_setting(tensor))
        tensors = list(dict.fromkeys(tensors))
        if node.outputs and node.outputs[0] in fixed:
            passed = [tensor for tensor in tensors if tensor.role not in _SETTINGS or not _is_setting(tensor)]
            if len(passed) <= _MAX_COMBINED:
                carried.update(dict.fromkeys(node.outputs, passed))
                tensors = [tensor for tensor in tensors if tensor not in passed]
        assigned.update(tensors)
        node.stored_weights = tensors


def _name_axes(nodes: Sequence[Node]) -> None:
    """Name the axes of images. The catalogue's ports have the channels last, which `data_format` may change."""
    for node in nodes:
        stated = node.attributes.get("data_format")
        if stated in ("NCHW", "NCDHW") and node.inputs and len(node.inputs[0].stored_shape or ()) == len(stated):
            node.inputs[0].stored_axes = stated.lower()
    name_image_axes([node for node in nodes if not str(node.attributes.get("data_format")).startswith("NC")], _order)


def _order(permutation: Node) -> list[int] | None:
    tensor = permutation.inputs[-1].constant
    if tensor is None or tensor.data is None or not is_integer(tensor.dtype) or not _is_setting(tensor):
        return None
    return list(map(int, tensor.data.numbers(tensor.size or 0)))


def mark_learned(variables: Mapping[Tensor, bool], constants: Iterable[Tensor]) -> None:
    """Make the trainable variables, and only those, count as learned, whichever ports the tensors are used at."""
    for tensor, is_trainable in variables.items():
        label = tensor.name.rpartition("/")[2]
        named = role_by_label(label)
        if "/" in tensor.name or tensor.role == "constant":
            tensor.label = label
        if is_trainable and tensor.role in _NOT_LEARNED:
            tensor.role = named if named and named not in _NOT_LEARNED else "weight"
        elif not is_trainable and (tensor.role == "constant" or tensor.role not in _NOT_LEARNED):
            tensor.role = named if named in ("mean", "variance") else "constant"
    for tensor in constants:
        if tensor not in variables and tensor.role not in _NOT_LEARNED:
            tensor.role = "constant"
