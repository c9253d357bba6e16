"""Finding which layers hold the weights, the role of each weight, and which layers are auxiliary."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.catalog import Port, Role, kinds
from netloupe.formats.operands import learned_in_bodies, name_image_axes
from netloupe.formats.paddle.quantization import describe_codes
from netloupe.model import Node, Tensor, Value
from netloupe.model.dtypes import is_float

_KEEPS_LAYOUT = frozenset(("cast", "dequantize", "fake_quantize", "identity", "quantize"))
_KEEPS_ROLE = _KEEPS_LAYOUT | kinds.RESHAPES | {"permute"}
_ARITHMETIC = (
    _KEEPS_ROLE
    | kinds.UNARY
    | kinds.BINARY
    | kinds.REDUCTIONS
    | {"clip", "concat", "expand", "fill", "gather", "range", "slice", "split", "stack", "tile", "unstack"}
)
_BY_KIND: Mapping[str, Role] = {"add": "bias", "mul": "scale"}


def assign_roles(nodes: Sequence[Node], outputs: Sequence[Value]) -> None:
    """Set `auxiliary` and the weights of the layers, which are in execution order, and describe those weights."""
    results = set(outputs)
    prepared = _mark_auxiliary(nodes, results)
    for node in nodes:
        if not (node.outputs and node.outputs[0] in prepared):
            _take_weights(node, prepared)
        elif len(node.inputs) > 1:
            _take_weights(node, prepared, first=1)
    _mark_masks(nodes)
    describe_codes(nodes)
    _name_axes(nodes)


def _mark_auxiliary(nodes: Sequence[Node], results: set[Value]) -> dict[Value, tuple[Tensor, bool]]:
    """Mark the auxiliary layers.

    Returns the values that are a weight in another form, each with that weight and whether its axes are unchanged.
    """
    read = {value for node in nodes for value in node.inputs}
    prepared: dict[Value, tuple[Tensor, bool]] = {}
    fixed: set[Value] = set()
    """The values that follow from sizes and settings alone."""
    for node in nodes:
        if not node.outputs or not results.isdisjoint(node.outputs) or read.isdisjoint(node.outputs):
            continue
        kind, first = node.kind, node.inputs[0] if node.inputs else None
        weight = first and ((first.constant, True) if first.constant else prepared.get(first))
        if weight and kind in _KEEPS_ROLE and read.isdisjoint(node.outputs[1:]):
            node.auxiliary = True
            prepared[node.outputs[0]] = weight[0], weight[1] and kind in _KEEPS_LAYOUT
        elif kind in ("shape", "size", "constant") or (
            kind in _ARITHMETIC and all(value in fixed or value.absent for value in node.inputs)
        ):
            node.auxiliary = True
            fixed.update(node.outputs)
    return prepared


def _take_weights(node: Node, prepared: Mapping[Value, tuple[Tensor, bool]], first: int = 0) -> None:
    """Give a layer its weights. A weight that is only preprocessed belongs to the layer that reads the result."""
    tensors = []
    for index, value in enumerate(node.inputs[first:], first):
        if weight := (value.constant, True) if value.constant else prepared.get(value):
            tensors.append(weight[0])
            if weight[0].role == "constant":
                _describe(*weight, node, node.operator.input_port(index) if node.operator else None)
    if node.kind in kinds.RECURRENT:
        _describe_recurrent([tensor for tensor in tensors if tensor.label == "weight_list"])
    if node.subgraphs:
        tensors += learned_in_bodies(node)
    if tensors:
        node.stored_weights = list(dict.fromkeys(tensors))


def _describe(tensor: Tensor, keeps_layout: bool, node: Node, port: Port | None) -> None:
    """Set a tensor's role from its first use. Paddle stores only what a module holds, so floats count as learned."""
    if port and port.role:
        tensor.label, tensor.role = "weight" if port.name == "y" else port.name, port.role
        is_transposed = node.attributes.get("transpose_y") or node.attributes.get("transpose_weight")
        axes = port.axes[::-1] if is_transposed else port.axes
        is_grouped = node.kind == "deconvolution" and node.attributes.get("groups", 1) != 1
        tensor.axes = axes if keeps_layout and not is_grouped and len(axes) == len(tensor.shape or ()) else ""
    elif (is_float(tensor.dtype) or tensor.dtype == "int8") and node.category != "Loss":  # not an optimiser's state
        is_vector = sum(size != 1 for size in tensor.shape or ()) <= 1
        tensor.label = tensor.role = _BY_KIND.get(node.kind, "weight") if is_vector else "weight"


def _mark_masks(nodes: Sequence[Node]) -> None:
    """Mark stored matrices that are added to a softmax's input as attention masks, which may hold infinities."""
    scores = {node.inputs[0] for node in nodes if node.kind == "softmax" and node.inputs}
    for node in reversed(nodes) if scores else ():
        if node.outputs and node.outputs[0] in scores:
            if node.kind in kinds.RESHAPES:
                scores.update(node.inputs[:1])
            for tensor in (node.stored_weights or ()) if node.kind == "add" else ():
                if tensor.role == "weight":
                    tensor.label, tensor.role = "mask", "constant"


def _describe_recurrent(tensors: Sequence[Tensor]) -> None:
    """Label a recurrent layer's weights: two matrices for each layer and direction, and then their biases."""
    for index, tensor in enumerate(tensors):
        is_bias, side = len(tensor.shape or ()) == 1, "hh" if index % 2 else "ih"
        tensor.role, tensor.axes = ("bias", "o") if is_bias else ("weight", "oi" * (len(tensor.shape or ()) == 2))
        tensor.label = f"{tensor.role}_{side}"


def _name_axes(nodes: Sequence[Node]) -> None:
    """Name the axes of images. The catalogue's ports have the channels first, which `data_format` may change."""
    plain = []
    for node in nodes:
        stated = node.attributes.get("data_format")
        if stated not in ("NHWC", "NDHWC"):
            plain.append(node)
        elif node.inputs and len(node.inputs[0].stored_shape or ()) == len(stated):
            node.inputs[0].stored_axes = stated.lower()
    name_image_axes(plain, lambda node: None)
