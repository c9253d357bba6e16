"""Finding the role of each constant, and the layers that only compute shapes."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from netloupe.catalog import Port, kinds
from netloupe.formats.onnx.rescaling import INTEGER_RULES, find_rescaling
from netloupe.formats.onnx.wiring import Wiring
from netloupe.model import Node, Tensor, Value
from netloupe.model.dtypes import is_float

_ARITHMETIC = (
    kinds.UNARY
    | kinds.BINARY
    | kinds.RESHAPES
    | kinds.REDUCTIONS
    | {"cast", "clip", "concat", "gather", "identity", "permute", "slice", "split"}
)
_KEEPS_LAYOUT = frozenset({"cast", "dequantize", "identity", "quantize"})
_KEEPS_ROLE = _KEEPS_LAYOUT | kinds.RESHAPES | {"permute"}
_PRODUCTS = frozenset({"convolution", "dense", "matmul"})
_MAX_SETTING_ELEMENTS = 64
_SHAPE_PORT = Port("shape", role="shape")


class _Use(NamedTuple):
    node: Node
    port: Port
    keeps_layout: bool
    """Whether the value reaches the port with its axes as they are."""


def assign_roles(nodes: Sequence[Node], outputs: Sequence[Value], codes: Container[Tensor]) -> None:
    """Set each layer's `auxiliary` and weights, and the roles of those weights. `nodes` are in execution order.

    `codes` are the integer tensors that stand for real numbers.
    """
    results = set(outputs)
    forwarders = {node for node in nodes if node.inputs and node.inputs[0].constant and _forward_weight(node, results)}
    _mark_shape_arithmetic(nodes, results)
    converted = {node.outputs[0] for node in nodes if node.outputs and _kind(node) in _KEEPS_ROLE}
    uses: dict[Value, _Use] = {}
    for node in reversed(nodes):
        constants = []
        for index, value in enumerate(node.inputs):
            if value.constant is None and value not in converted:
                continue
            is_arithmetic = node.auxiliary and node not in forwarders and _kind(node) != "shape"
            use = _Use(node, _SHAPE_PORT, True) if is_arithmetic else _use(node, index, uses)
            if use and use.port.role:
                uses[value] = use
            if value.constant:
                tensor = value.constant
                if tensor.base and tensor.quantization is None:  # the raw bytes of a weight that has been unpacked
                    tensor = tensor.base
                _describe(tensor, node, use, tensor in codes)
                constants.append(tensor)
        if constants:
            node.stored_weights = list(dict.fromkeys([*constants, *(node.stored_weights or ())]))
    _mark_single_biases(nodes)


def _use(node: Node, index: int, uses: Mapping[Value, _Use]) -> _Use | None:
    if index == 0 and _kind(node) in _KEEPS_ROLE and node.outputs:
        # A weight that is cast or reshaped on the way takes its role from the layer that finally uses it.
        later = uses.get(node.outputs[0])
        return later and later._replace(keeps_layout=later.keeps_layout and _kind(node) in _KEEPS_LAYOUT)
    port = node.operator.input_port(index) if node.operator else None
    return _Use(node, port, True) if port else None


def _kind(node: Node) -> str:
    return node.operator.kind if node.operator else "custom"


def _forward_weight(node: Node, results: set[Value]) -> bool:
    """Pass a weight through an Identity or DequantizeLinear to its consumers.

    Returns whether the layer is auxiliary.
    """
    tensor = node.inputs[0].constant if len(node.outputs) == 1 else None
    if tensor is None or node.outputs[0] in results or node.outputs[0].absent:
        return False
    if node.outputs[0].constant:  # packed codes, already passed on in the form that their consumer decodes
        return node.auxiliary
    if _kind(node) == "identity" or (_kind(node) == "dequantize" and _has_own_scale(node, tensor)):
        node.outputs[0].constant, node.auxiliary = tensor, True
    return node.auxiliary


def _has_own_scale(node: Node, tensor: Tensor) -> bool:
    return tensor.quantization is not None and tensor.quantization is node.inputs[0].quantization


def _mark_shape_arithmetic(nodes: Sequence[Node], results: set[Value]) -> None:
    """Mark as auxiliary the arithmetic on results of Shape, and data-independent layers that only produce shapes."""
    sizes: set[Value] = set()
    fixed: set[Value] = set()
    candidates: list[Node] = []
    for node in nodes:
        kind = _kind(node)
        if kind != "shape" and not _is_fixed(node, fixed):
            continue
        fixed.update(node.outputs)
        if not results.isdisjoint(node.outputs):
            continue
        candidates.append(node)
        if kind == "shape" or (kind in _ARITHMETIC and _reads_only_sizes(node, sizes)):
            node.auxiliary = True
            sizes.update(node.outputs)
    _mark_shape_makers(nodes, set(candidates), fixed)


def _is_fixed(node: Node, fixed: set[Value]) -> bool:
    for value in node.inputs:
        if not (value in fixed or value.constant or value.absent):
            return False
    return node.operator is not None and not node.subgraphs


def _mark_shape_makers(nodes: Sequence[Node], candidates: set[Node], fixed: set[Value]) -> None:
    data: set[Value] = set()
    shapes: set[Value] = set()
    for node in reversed(nodes):
        if node in candidates and data.isdisjoint(node.outputs) and not shapes.isdisjoint(node.outputs):
            node.auxiliary = True
        for index, value in enumerate(node.inputs):
            if value in fixed:
                is_arithmetic = node.auxiliary and not (node.outputs and node.outputs[0].constant)
                port = node.operator and node.operator.input_port(index)
                (shapes if is_arithmetic or (port and port.role == "shape") else data).add(value)


def _reads_only_sizes(node: Node, sizes: set[Value]) -> bool:
    others = [value for value in node.inputs if value not in sizes]
    return len(others) < len(node.inputs) and all(
        value.absent or (value.constant and (value.constant.size or 0) <= _MAX_SETTING_ELEMENTS) for value in others
    )


def _describe(tensor: Tensor, holder: Node, use: _Use | None, is_codes: bool) -> None:
    """Set a tensor's label, role and axes from one use of it. The first use that gives it a role wins."""
    if tensor.role != "constant":
        return
    if use is None:
        if holder.operator is None and len(tensor.shape or ()) > 1:
            tensor.role = "weight"
        return
    node, port, keeps_layout = use
    tensor.label = port.name
    # Arithmetic takes any constant. Only several real numbers count as a bias, a scale or a table.
    is_general = port.role not in ("shape", "quantization") and _kind(node) in _ARITHMETIC
    is_real = is_float(tensor.dtype) or tensor.quantization is not None or is_codes
    if port.role and (not is_general or (is_real and (tensor.size or 0) > 1)):
        tensor.role = port.role
        tensor.axes = _axes(node, port.axes, tensor) if keeps_layout and port.axes else ""


def _mark_single_biases(nodes: Sequence[Node]) -> None:
    """Mark a single number that is added to a layer with one output channel as its bias, as inside a Gemm or Conv."""
    wiring = Wiring(nodes)
    for node in nodes:
        if node.operator is None or node.operator.kind not in _PRODUCTS or not _has_one_channel(node):
            continue
        rescaling = find_rescaling(node, wiring) if node.operator.rule in INTEGER_RULES else None
        after = wiring.only_reader(rescaling.last if rescaling else node)
        for value in after.inputs if after and _kind(after) == "add" else ():
            added = wiring.stored(value)
            if added and added.shape and added.tensor.role == "constant" and is_float(added.tensor.dtype):
                added.tensor.role = "bias"


def _has_one_channel(node: Node) -> bool:
    """Whether the layer has a kernel with one output channel, and no bias yet."""
    weights = node.stored_weights or ()
    sizes = (dict(zip(tensor.axes, tensor.shape or (), strict=False)).get("o") for tensor in weights)
    return 1 in sizes and not any(tensor.role == "bias" for tensor in weights)


def _axes(node: Node, axes: str, tensor: Tensor) -> str:
    """A weight's axis letters: the catalogue's, which describe the most common form, adapted to this tensor."""
    shape = tensor.shape or ()
    if axes.endswith("hw"):
        channels, groups = axes[:2], node.attributes.get("group", 1)
        if channels == "io" and groups != 1:
            # The first axis of a grouped deconvolution's kernel covers both groups and inputs.
            channels = "oi" if shape[:2] == (groups, 1) else ""
        return channels + "dhw"[5 - len(shape) :] if channels and 3 <= len(shape) <= 5 else ""
    if node.attributes.get("transB" if axes == "io" else "transA"):
        axes = axes[::-1]
    return axes.rjust(len(shape), ".") if len(shape) >= len(axes) else ""
