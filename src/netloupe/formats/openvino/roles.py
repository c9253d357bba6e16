"""What each constant is for, which layer shows it, and which layers only prepare weights or work out sizes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from netloupe.catalog import Port, kinds
from netloupe.formats.operands import learned_in_bodies, name_image_axes
from netloupe.model import Graph, Node, Tensor, Value
from netloupe.model.dtypes import is_float, is_integer
from netloupe.model.shape import element_count

_MAX_SIZES = 64
_MAX_CARRIED = 8
_KEEP_LAYOUT = frozenset({"cast", "identity", "fake_quantize"})
_KEEP_ROLE = _KEEP_LAYOUT | kinds.RESHAPES | {"permute", "expand", "tile"}
_NEVER_FIXED = kinds.PRODUCTS | {"input", "output", "custom", "read_variable", "assign_variable", "random_uniform"}
_TAKE_ANY_NUMBERS = kinds.BINARY | {"gather", "prelu"}
_DECODE = ("mul", "gather")
_SETTINGS = ("shape", "constant")
_SIZES = Port("sizes", role="shape")


class _Use(NamedTuple):
    node: Node
    port: Port
    keeps_layout: bool
    """Whether the value reaches the port with its axes as they are."""
    is_decoded: bool = False
    """Whether it is scaled or looked up on the way, so that even integers stand for real numbers."""


class Roles:
    def __init__(self, codes: Collection[Tensor]) -> None:
        """`codes` are the tensors of integers that stand for real numbers."""
        self._codes = codes
        self._uses: dict[Value, _Use] = {}

    def assign(self, graph: Graph) -> None:
        """Assign the roles in one graph. Its subgraphs must have been assigned first."""
        fixed, sizing = _mark_auxiliary(graph)
        for node in reversed(graph.nodes):
            inner = _body_parameters(node)
            for index, value in enumerate(node.inputs):
                use = self._uses.get(inner[index]) if index in inner else self._use(node, index, node in sizing)
                if use and (use.port.role or value not in self._uses) and (value in fixed or value.producer is None):
                    self._uses[value] = use
                if use and value.constant:
                    self._describe(value.constant, use, value.constant.shape == value.stored_shape)
        _assign_weights(graph, fixed)
        name_image_axes(graph.nodes, _order)
        _name_beam_axes(graph)

    def _use(self, node: Node, index: int, is_sizing: bool) -> _Use | None:
        port = node.operator.input_port(index) if node.operator else None
        if is_sizing:
            return _Use(node, Port(port.name, role="shape") if port else _SIZES, True)
        if index == 0 and node.outputs and (node.kind in _KEEP_ROLE or node.outputs[0].constant):
            # A weight that is cast or reshaped on the way takes its role from the layer that finally uses it.
            later = self._uses.get(node.outputs[0])
            keeps_layout = node.kind in _KEEP_LAYOUT or node.outputs[0].stored_shape == node.inputs[0].stored_shape
            return later and later._replace(keeps_layout=later.keeps_layout and keeps_layout and node.kind != "permute")
        later = self._uses.get(node.outputs[0]) if node.auxiliary and node.kind in _DECODE and node.outputs else None
        if later and later.port.role in ("weight", "quantization") and port and port.name != "axis":
            # A weight with a codebook, or with scales that have scales, is the largest operand of its decoding.
            largest = max(node.inputs[:2], key=lambda value: element_count(value.stored_shape) or 0)
            if largest is node.inputs[index] and node.inputs[index].stored_shape == node.outputs[0].stored_shape:
                return later._replace(is_decoded=True)
            if largest.stored_shape == node.outputs[0].stored_shape:
                return _Use(node, Port("codebook" if node.kind == "gather" else "scale", role="quantization"), False)
        if port is None and len(node.inputs[index].stored_shape or ()) > 1 and node.operator is None:
            port = Port("weight", role="weight")
        return _Use(node, port, True) if port else None

    def _describe(self, tensor: Tensor, use: _Use, has_own_shape: bool) -> None:
        node, port, keeps_layout, is_decoded = use
        if tensor.role != "constant":
            return
        tensor.label = port.name
        if port.role not in (None, "shape", "quantization") and node.kind in _TAKE_ANY_NUMBERS:
            # Arithmetic takes any constant. Only several real numbers count as a bias, a scale or a table.
            is_real = is_float(tensor.dtype) or is_decoded or tensor in self._codes
            if not is_real or ((tensor.size or 0) <= 1 and not _is_single_bias(node, tensor)):
                return
        tensor.role = port.role or "constant"
        if tensor.role in ("bias", "scale") and node.kind in kinds.BINARY:
            tensor.label = tensor.role
        tensor.axes = _axes(node, port, tensor) if keeps_layout and has_own_shape else ""


def _body_parameters(node: Node) -> dict[int, Value]:
    """For each input that a layer passes to a body, the corresponding value inside that body."""
    found: dict[int, Value] = {}
    for name, body in node.subgraphs.items():
        ports = node.attributes.get(f"{name}_inputs")
        found.update(zip(reversed(ports), reversed(body.inputs), strict=False) if isinstance(ports, list) else ())
    return found


def _is_short(value: Value) -> bool:
    shape = value.stored_shape or ()
    return len(shape) <= 2 and (count := element_count(shape)) is not None and count <= _MAX_SIZES


def _mark_auxiliary(graph: Graph) -> tuple[set[Value], set[Node]]:
    """Mark the auxiliary layers.

    Returns the values that follow from constants and sizes alone, and the layers that compute with sizes.
    """
    results, fixed, sizes, sizing = set(graph.outputs), set[Value](), set[Value](), set[Node]()
    for node in graph.nodes:
        kind = node.kind
        if kind in _NEVER_FIXED or node.subgraphs or not node.outputs or not results.isdisjoint(node.outputs):
            continue
        if kind != "shape" and not all(value.constant or value in fixed for value in node.inputs):
            continue
        has_sizes = not sizes.isdisjoint(node.inputs)
        if kind == "shape" or (has_sizes and all(map(_is_short, node.outputs)) and kind not in ("expand", "reshape")):
            sizing.update(() if kind == "shape" else [node])
            sizes.update(node.outputs)
        elif has_sizes and node.inputs[0] in sizes and all(map(_is_short, node.outputs)):
            sizes.update(node.outputs)
        elif has_sizes and not (kind in _KEEP_ROLE and node.inputs[0] not in sizes):
            continue
        node.auxiliary = True
        fixed.update(node.outputs)
    return fixed, sizing


def _is_single_bias(node: Node, tensor: Tensor) -> bool:
    """Whether a tensor is a single number added to a product with one output channel, which makes it the bias."""
    product = node.inputs[0].producer if node.kind == "add" and tensor.shape else None
    if product is None or product.kind not in ("convolution", "deconvolution", "matmul") or len(product.inputs) < 2:
        return False
    shape = node.inputs[0].stored_shape or ()
    return product.inputs[1].constant is not None and (shape[-1:] if product.kind == "matmul" else shape[1:2]) == (1,)


def _axes(node: Node, port: Port, tensor: Tensor) -> str:
    """A weight's axis letters: the catalogue's, which describe the most common form, adapted to this tensor."""
    axes, rank = port.axes if port.role else "", len(tensor.shape or ())
    if axes.endswith("hw"):
        channels, spatial = axes[:-2], rank - len(axes) + 2
        if channels.startswith("g") and (tensor.shape or ())[channels.index("o") :][:1] == (1,):
            channels = channels.replace("o", ".").replace("g", "o")  # each group is one output channel
        return channels + "dhw"[3 - spatial :] if 1 <= spatial <= 3 else ""
    if node.attributes.get("transpose_b" if axes == "io" else "transpose_a") is True:
        axes = axes[::-1]
    return axes.rjust(rank, ".") if axes and rank >= len(axes) else ""


def _assign_weights(graph: Graph, fixed: Collection[Value]) -> None:
    """Give each layer its weights. A weight that is only preprocessed belongs to the layer that reads the result."""
    carried: dict[Value, Sequence[Tensor]] = {}
    for node in graph.nodes:
        tensors = [value.constant for value in node.inputs if value.constant]
        for value in node.inputs:
            tensors += carried.get(value, ())
        if node.subgraphs:
            tensors += learned_in_bodies(node)
        tensors = list(dict.fromkeys([*tensors, *(node.stored_weights or ())]))
        if tensors and node.outputs and (result := node.outputs[0]) in fixed and result.consumers:
            passed = [tensor for tensor in tensors if tensor.role not in (*_SETTINGS, "quantization")]
            passed = [result.constant] if result.constant else passed if len(passed) <= _MAX_CARRIED else []
            carried[result] = passed
            is_decoder = node.operator is not None and node.operator.rule == "decompressed"  # its lowering reads it
            tensors = [tensor for tensor in tensors if is_decoder or tensor not in passed]
        node.stored_weights = tensors


def _name_beam_axes(graph: Graph) -> None:
    """Name the axis of a stateful language model's beam input, which gives each sample's index into the cache."""
    for value in graph.inputs:
        tables = (node.inputs[0].producer for node in value.consumers if node.kind == "gather")
        if value.stored_shape == (None,) and any(table and table.kind == "read_variable" for table in tables):
            value.stored_axes = "n"


def _order(transpose: Node) -> list[int] | None:
    tensor = transpose.inputs[-1].constant
    if tensor is None or tensor.data is None or not is_integer(tensor.dtype) or (tensor.size or 0) > _MAX_SIZES:
        return None
    return list(map(int, tensor.data.numbers(tensor.size or 0)))
