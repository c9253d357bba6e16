"""Layers that keep their input's shape, or combine inputs element by element."""

from __future__ import annotations

from netloupe.formats.ncnn.rules.blobs import differs, wrong_weights
from netloupe.model import Node, Shape, format_shape
from netloupe.model.shape import conflicts, element_count
from netloupe.rules import Outcome, Rule, ShapeError
from netloupe.rules.dims import axis_index, input_shape, input_shapes, per_group
from netloupe.rules.elementwise import broadcast, equal_shapes


def _along_axis(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is not None and len(shape) > 1:  # with one axis, the runtime does not look at the parameter
        axis_index(node.get("axis"), len(shape))
    return Outcome([shape])


def _by_channel(node: Node) -> Outcome:
    """Weights hold one number for each index of the outermost axis. A lone slope serves them all."""
    shape, weights = input_shape(node), node.stored_weights
    size = weights[0].size if weights else node.get("channels") or None
    if len(node.inputs) > 1:
        size = element_count(input_shape(node, 1))
    if node.get("group") is not None:
        per_group(size, node.get("group"), "channels")
    if shape is None or (size == 1 and node.kind == "prelu") or not differs(shape[0], size):
        return Outcome([shape])
    if weights:
        return Outcome([shape], problem=wrong_weights(shape[0], size, "channels"))
    if len(node.inputs) > 1 or node.get("group") is not None:
        raise ShapeError(f"is set up for {size} channels, but its input has {shape[0]}")
    return Outcome([shape])


def _layer_norm(node: Node) -> Outcome:
    shape, size = input_shape(node), node.get("affine_size")
    if shape is None or not node.get("affine"):
        return Outcome([shape])
    spans = [element_count(shape[start:]) for start in range(min(1, len(shape) - 1), len(shape))]
    fits = size in spans or None in spans
    return Outcome([shape], problem=None if fits else wrong_weights(shape[-1], size, "features"))


def _binary(node: Node) -> Outcome:
    if node.get("with_scalar"):
        return Outcome([input_shape(node)])
    a, b = input_shape(node), input_shape(node, 1)
    if a is None or b is None:
        return Outcome([None])
    low, high = sorted((a, b), key=len)
    ones = (1,) * (len(high) - len(low))
    if len(low) > 1 or not ones or (low[0] == high[0] and low[0] is not None):
        return Outcome([broadcast([high, low + ones])])
    if differs(low[0], high[0]):
        return Outcome([broadcast([high, ones + low])])
    # A vector goes with the outermost axis if it is as long, else with the innermost: here either may be so.
    inner = None if high[-1] == 1 and low[0] != 1 else high[-1]
    return Outcome([(*high[:-1], inner)])


def _eltwise(node: Node) -> Outcome:
    shapes = input_shapes(node)
    first = shapes[0]
    if first and all(shape and not conflicts(_without_ones(first), _without_ones(shape)) for shape in shapes):
        return Outcome([equal_shapes([shape for shape in shapes if not conflicts(first, shape)])])
    return Outcome([equal_shapes(shapes)])


def _without_ones(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def _noop(node: Node) -> Outcome:
    return Outcome([value.current_shape for value in node.inputs])


def _memory_data(node: Node) -> Outcome:
    weights = node.stored_weights
    return Outcome([weights[0].shape if weights else (1,)])


def _shuffle_channel(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is not None and len(shape) > 2:
        per_group(shape[0], node.get("group"), "channels")
    elif shape is not None and node.get("group") != 1:
        raise ShapeError(f"needs an input with channels, but gets {format_shape(shape)}")
    return Outcome([shape])


def _cast(node: Node) -> Outcome:
    return Outcome([input_shape(node)], dtypes=[str(node.label("type_to"))] if 1 <= node.get("type_to") <= 4 else ())


RULES: dict[str, Rule] = {
    "along_axis": _along_axis,
    "by_channel": _by_channel,
    "layer_norm": _layer_norm,
    "binary": _binary,
    "eltwise": _eltwise,
    "noop": _noop,
    "memory_data": _memory_data,
    "shuffle_channel": _shuffle_channel,
    "cast": _cast,
    "to_int8": lambda node: Outcome([input_shape(node)], dtypes=["int8"]),
    "to_float": lambda node: Outcome([input_shape(node)], dtypes=["float32"]),
}
