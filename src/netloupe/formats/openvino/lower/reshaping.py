"""Operators that give the same elements another shape, or make tensors from sizes."""

from __future__ import annotations

from netloupe.dialects.tensorflow.operands import expanded, integers_at, listed, sizes_at, with_computed_sizes
from netloupe.formats.openvino.lower.settings import stated_dtype
from netloupe.model import Details, Fact, format_shape
from netloupe.model.dtypes import is_float
from netloupe.model.shape import conflicts, element_count
from netloupe.ops import (
    Builder,
    Expand,
    Layer,
    OnnxOp,
    Range,
    Reshape,
    ShapeError,
    ShapeOf,
    Slot,
    Squeeze,
    Transpose,
    Unsqueeze,
)
from netloupe.ops.compose import cast, positions, reshape
from netloupe.ops.dims import differs
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.shapes import axis_indices, broadcast
from netloupe.rules import Lowerings

lowers = Lowerings()

_BROADCASTS = {name: name for name in ("numpy", "bidirectional", "explicit")} | {"none": "explicit"}


@lowers("reshape")
def reshape_(layer: Layer, graph: Builder) -> Slot:
    x, target, copies_zeros = layer.input(0), layer.input(1), layer.flag("special_zero")
    sizes = listed(target)
    if sizes is not None and None not in sizes:
        return graph.add(Reshape(() if target.shape == () and sizes == (1,) else sizes, copies_zeros), x)
    shape = None if sizes is None else Reshape(sizes, copies_zeros).infer(x.fact).outputs[0].shape
    attributes = () if copies_zeros else (("allowzero", 1),)
    op = OnnxOp("Reshape", (Fact(shape, x.dtype),), attributes, since=14 if attributes else 5)
    return graph.add(op, x, cast(graph, target, "int64"))


@lowers("squeeze")
def squeeze(layer: Layer, graph: Builder) -> Slot:
    """Squeeze. A listed axis that is known to be longer than 1 stays."""
    x, may_skip = layer.input(0), layer.flag("allow_axis_skip")
    axes = integers_at(layer, 1) if layer.input_count > 1 else ()
    if not axes or x.shape is None:
        return graph.add(Squeeze(axes or None), x)
    if not x.shape:
        return x
    axes = tuple(axis for axis in axis_indices(axes, x.rank) if not differs(x.shape[axis], 1))
    if may_skip and any(x.shape[axis] != 1 for axis in axes):
        return graph.opaque("its rank depends on a size that is free", [x], Fact(None, x.dtype))[0]
    return graph.add(Squeeze(axes), x) if axes else x


@lowers("unsqueeze")
def unsqueeze(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Unsqueeze(tuple(dict.fromkeys(integers_at(layer, 1)))), layer.input(0))


@lowers("transpose")
def transpose(layer: Layer, graph: Builder) -> Slot:
    """Transpose, which reverses the axes if it is given no order."""
    x = layer.input(0)
    return graph.add(Transpose(integers_at(layer, 1) or tuple(reversed(range(x.rank)))), x)


@lowers("expand")
def expand(layer: Layer, graph: Builder) -> Slot:
    x, target, mode = layer.input(0), layer.input(1), layer.choice("mode", _BROADCASTS)
    sizes = listed(target)
    if mode == "explicit":
        rank = len(sizes_at(layer, 1))
        kept = axis_indices(integers_at(layer, 2), rank)
        x = graph.add(Unsqueeze(tuple(axis for axis in range(rank) if axis not in kept)), x) if len(kept) < rank else x
    layer.optional_input(2)  # the other modes ignore this input
    if sizes is None or x.shape is None:
        return with_computed_sizes(graph, "Expand", None if mode == "bidirectional" else sizes, x, target)
    if mode == "bidirectional":
        # -1 keeps a size, as in PyTorch
        sizes = tuple(1 if size == -1 else size for size in sizes)
        if None in sizes:
            return with_computed_sizes(graph, "Expand", broadcast([x.shape, sizes]), x, target)
        return graph.add(Expand(sizes), x)
    if conflicts(broadcast([x.shape, sizes]), sizes):
        details: Details = {"shape": x.shape, "other_shape": sizes}
        raise ShapeError(f"can't broadcast {format_shape(x.shape)} to {format_shape(sizes)}", details=details)
    return expanded(graph, x, target)


@lowers("shape_of")
def shape_of(layer: Layer, graph: Builder) -> Slot:
    return cast(graph, graph.add(ShapeOf(), layer.input()), stated_dtype(layer, "output_type"))


@lowers("range")
def range_(layer: Layer, graph: Builder) -> Slot:
    """Range. The bounds are cast to the result's type first."""
    bounds = list(map(layer.input, range(3)))
    dtype = stated_dtype(layer, "output_type") if layer.states("output_type") else bounds[0].dtype
    exact = dtype if dtype in ("int32", "float64") else "float32" if is_float(dtype) else "int64"
    singles = [reshape(graph, each, ()) if element_count(each.shape) == 1 else each for each in bounds]
    return cast(graph, graph.add(Range(), *(cast(graph, each, exact) for each in singles)), dtype)


@lowers("eye")
def eye(layer: Layer, graph: Builder) -> Slot:
    (rows,), (columns,) = sizes_at(layer, 0, 1), sizes_at(layer, 1, 1)
    batch = sizes_at(layer, 3) if layer.input_count > 3 else ()
    if None in (rows, columns, *batch):
        graph.inexact(COMPUTED_SIZES)
    shifted = graph.binary("add", positions(graph, rows), reshape(graph, cast(graph, layer.input(2), "int64"), (1,)))
    ones = graph.binary("equal", graph.add(Unsqueeze((1,)), shifted), positions(graph, columns))
    return graph.add(Expand((*batch, rows, columns)), cast(graph, ones, stated_dtype(layer, "output_type")))
