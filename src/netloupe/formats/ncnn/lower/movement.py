"""Layers that concatenate, pad, repeat or mirror."""

from __future__ import annotations

from typing import Any, Literal

from netloupe import ops
from netloupe.formats.ncnn.blobs import AXES, axes_of
from netloupe.formats.ncnn.lower.operands import float_input, keeps_shape, optional_weight, seen_as
from netloupe.model import Details, Fact
from netloupe.ops import Builder, Layer, ShapeError, Slot, UnknownShapeError
from netloupe.ops.compose import align, diagonal_mask, filled, flip
from netloupe.ops.dims import differs
from netloupe.ops.shapes import axis_indices, replace_dim
from netloupe.rules import Lowerings

lowers = Lowerings()

PAD_MODES: dict[Any, Literal["constant", "edge", "reflect"]] = {0: "constant", 1: "edge", 2: "reflect"}


@lowers("concat")
def concat(layer: Layer, graph: Builder) -> Slot:
    inputs = layer.inputs()
    if len({x.dtype for x in inputs} - {None}) > 1:
        graph.inexact("its inputs have different element types")
    return graph.add(ops.Concat(layer.integer("axis")), *inputs)


@lowers("padding")
def padding(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    if x.shape is None:
        return graph.unknown(x)
    if layer.input_count > 1:
        raise UnknownShapeError("the values of its second input decide the size")
    sides = {"w": ("left", "right"), "h": ("top", "bottom"), "d" if x.rank == 4 else "c": ("front", "behind")}
    stated = {axis: (layer.integer(before, 0), layer.integer(after, 0)) for axis, (before, after) in sides.items()}
    amounts = tuple(stated.get(axis, (0, 0)) for axis in axes_of(x.shape))
    mode, value = layer.choice("type", PAD_MODES, "constant"), layer.real("value", 0)
    for size, pair in zip(x.shape, amounts, strict=True):
        if min(pair) < 0 or (mode == "reflect" and isinstance(size, int) and max(pair) >= size):
            graph.inexact("it reaches outside its input, which the runtime does not check")
    fills = optional_weight(layer, "per_channel_pad", "per_channel_pad_data_size")
    if fills is None or mode != "constant" or x.rank < 3:
        return graph.add(ops.Pad(amounts, mode, value if mode == "constant" else 0), x)
    padded = graph.add(ops.Pad(amounts), x)
    if differs(fills.known_shape[0], padded.known_shape[0]) or x.dtype != "float32":
        graph.inexact("it does not have one value to pad with for each channel")
        return padded
    border = graph.add(ops.Pad(amounts, value=1), filled(graph, x.shape, 0, x.dtype))
    return graph.add(ops.Where(), graph.binary("greater", border, 0), align(graph, fills, x.rank, 0), padded)


@lowers("tile")
def tile(layer: Layer, graph: Builder) -> Slot:
    x, repeats, axis, count = (
        layer.input(),
        layer.integers("repeats"),
        layer.integer("axis", 0),
        layer.integer("tiles", 1),
    )
    if x.shape is None:
        return graph.unknown(x)
    if not repeats:
        if axis < 0:
            graph.inexact("its axis is negative, which the runtime does not expect")
        return graph.add(ops.Tile(replace_dim((1,) * x.rank, axis, count)), x)
    if len(repeats) not in AXES:
        details: Details = {"value": len(repeats), "limit": 4, "unit": "axes"}
        raise ShapeError(f"repeats {len(repeats)} axes, but a blob has at most 4", "invalid-attribute", details=details)
    x = seen_as(graph, x, max(x.rank, len(repeats)))
    return graph.add(ops.Tile((1,) * (x.rank - len(repeats)) + repeats), x)


@lowers("flip")
@keeps_shape
def mirror(layer: Layer, graph: Builder) -> Slot:
    x, axes = layer.input(), layer.integers("axes")
    return flip(graph, x, axis_indices(axes, x.rank)) if axes else graph.add(ops.Identity(), x)


@lowers("diag")
def diag(layer: Layer, graph: Builder) -> Slot:
    """Puts a vector on a diagonal of a matrix, or takes one from there."""
    x, offset = float_input(layer, graph), layer.integer("diagonal")
    row, column = max(-offset, 0), max(offset, 0)
    if x.shape is None:
        return graph.unknown(x)
    if x.rank == 1:
        square = graph.add(ops.Where(), diagonal_mask(graph, x.shape[0], x.shape[0]), x, graph.scalar(0, x.dtype))
        return graph.add(ops.Pad(((row, column), (column, row))), square)
    x = seen_as(graph, x, 2)
    height, width = x.known_shape
    if not isinstance(height, int) or not isinstance(width, int):
        return graph.opaque("the length of its diagonal depends on a size that is free", [x], Fact((None,), x.dtype))[0]
    length, start = min(height - row, width - column), row * width + column
    if length < 0:
        details: Details = {"shape": (height, width), "value": offset}
        raise ShapeError(f"a matrix of {height}×{width} has no diagonal {offset}", details=details)
    span = ops.Span(0, start, start + length * (width + 1), width + 1)
    return graph.add(ops.Slice((span,)), graph.add(ops.Flatten(), x))
