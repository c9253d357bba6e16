"""Layers that give the same elements another shape or order."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.ncnn.expressions import evaluate_sizes
from netloupe.formats.ncnn.rules.blobs import AXES, axes_of, differs, seen_as, size_of
from netloupe.formats.ncnn.settings import UNSET
from netloupe.model import Dim, Node, Shape, format_shape
from netloupe.rules import Outcome, Rule, ShapeError, UnknownShapeError
from netloupe.rules.dims import axis_index, input_shape, input_shapes, per_group, product, quotient
from netloupe.rules.reshape import permute, permute_axes, reshape, reshape_copying_zeros, unsqueeze

_NO_BATCH_AXIS = 233

# For each rank and order_type: the input axes that become the output's, innermost first.
_ORDERS = {
    2: "wh hw",
    3: "whc hwc wch cwh hcw chw",
    4: "whdc hwdc wdhc dwhc hdwc dhwc whcd hwcd wchd cwhd hcwd chwd "
    "wdch dwch wcdh cwdh dcwh cdwh hdcw dhcw hcdw chdw dchw cdhw",
}


def permutation(order_type: int, rank: int) -> list[int]:
    """Output axis i is input axis `permutation[i]`."""
    if rank == 1:
        return [0]
    orders = _ORDERS.get(rank, "").split()
    if not 0 <= order_type < len(orders):
        raise ShapeError(f"an input with {rank} axes has no order_type {order_type}")
    return [AXES[rank].index(axis) for axis in reversed(orders[order_type])]


def _permute(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([None])
    order = permutation(node.get("order_type"), len(shape))
    return Outcome([permute(shape, order)], axes=permute_axes(node.inputs[0].current_axes, order))


def _reshape(node: Node) -> Outcome:
    shape, target = input_shape(node), _target(node)
    if node.get("input_batch_axis") != _NO_BATCH_AXIS or node.get("output_batch_axis") != _NO_BATCH_AXIS:
        return Outcome([_reshape_with_batch(node, shape, target)])
    names = axes_of(tuple(target))
    zeros = [axis for axis, size in zip(names, target, strict=True) if size == 0]
    sizes = [size_of(shape, axis) if axis in zeros else size for axis, size in zip(names, target, strict=True)]
    present = axes_of(shape) if shape else ""
    return Outcome([reshape(shape, sizes, [present.index(axis) for axis in zeros if axis in present])])


def _target(node: Node) -> Sequence[Dim]:
    if expression := node.get("shape_expr"):
        return evaluate_sizes(expression, input_shapes(node))[::-1]
    rank = next((rank for rank, axis in enumerate("whcd") if node.get(axis) == UNSET), 4)
    if not rank:
        raise ShapeError("states no shape", "invalid-attribute")
    return [node.get(axis) for axis in AXES[rank]]


def _reshape_with_batch(node: Node, shape: Shape | None, target: Sequence[Dim]) -> Shape:
    if node.get("input_batch_axis") != _NO_BATCH_AXIS:
        shape = unsqueeze(shape, [node.get("input_batch_axis")])
    result = reshape_copying_zeros(shape, target)
    if node.get("output_batch_axis") == _NO_BATCH_AXIS:
        return result
    batch = axis_index(node.get("output_batch_axis"), len(result))
    if differs(result[batch], 1):
        raise UnknownShapeError(f"it makes a batch of {result[batch]}, which an ncnn shape does not show")
    return result[:batch] + result[batch + 1 :] or (1,)


def _flatten(node: Node) -> Outcome:
    shape = input_shape(node)
    return Outcome([(None if shape is None else product(shape),)])


def _squeeze(node: Node) -> Outcome:
    """An axis that is not 1, or not there, is left alone."""
    shape = input_shape(node)
    if shape is None:
        return Outcome([None])
    named = {axis + len(shape) if axis < 0 else axis for axis in node.get("axes")} or {
        position for position, axis in enumerate(axes_of(shape)) if node.get(f"squeeze_{axis}")
    }
    if any(not isinstance(size, int) for position, size in enumerate(shape) if position in named):
        return Outcome([None])
    return Outcome([tuple(size for position, size in enumerate(shape) if position not in named or size != 1) or (1,)])


def _expand_dims(node: Node) -> Outcome:
    shape = input_shape(node)
    if not node.get("axes") and any(node.get(f"expand_{axis}") for axis in "whdc"):
        raise UnknownShapeError("runtimes before and since September 2025 differ on its flags")
    expanded = unsqueeze(shape, node.get("axes")[:4])
    if expanded:
        axes_of(expanded)
    return Outcome([expanded])


def _pixel_shuffle(node: Node) -> Outcome:
    factor = node.get("upscale_factor")
    channels, height, width = seen_as(input_shape(node), 3)
    shape = per_group(channels, factor * factor, "channels"), product((height, factor)), product((width, factor))
    return Outcome([shape], axes="chw")


def _reorg(node: Node) -> Outcome:
    stride = node.get("stride")
    channels, height, width = seen = seen_as(input_shape(node), 3)
    shape = product((channels, stride, stride)), quotient(height, stride), quotient(width, stride)
    if 0 in shape:
        raise ShapeError(f"a block of {stride} does not fit {format_shape(seen)}", "window-too-large")
    return Outcome([shape], axes="chw")


RULES: dict[str, Rule] = {
    "permute": _permute,
    "reshape": _reshape,
    "flatten": _flatten,
    "squeeze": _squeeze,
    "expand_dims": _expand_dims,
    "pixel_shuffle": _pixel_shuffle,
    "reorg": _reorg,
}
