"""Operations that give the same elements another shape, or that make tensors from sizes."""

from __future__ import annotations

from netloupe.dialects.tensorflow.operands import with_computed_sizes
from netloupe.formats.coreml.program.lower.operands import for_each_axis, operand, optional, sizes
from netloupe.model import Dim
from netloupe.ops import (
    Builder,
    Expand,
    Layer,
    Range,
    Reshape,
    ShapeOf,
    Slot,
    Squeeze,
    Transpose,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import cast, reshape
from netloupe.ops.dims import product
from netloupe.ops.shapes import axis_index, axis_indices
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("reshape")
def reshape_(layer: Layer, graph: Builder) -> Slot:
    """Reshape. A 0 copies the input's size at that position from the end, or is 1 if the input has no such axis."""
    x, target = layer.input(), sizes(layer, "shape")
    rank = len(target.values)
    if 0 not in target.values and target.is_known:
        return graph.add(Reshape(target.values), x)
    copied = ((1,) * rank + x.known_shape)[x.rank :]
    shape = tuple(own if size == 0 else size for size, own in zip(target.values, copied, strict=True))
    if target.is_known:
        return graph.add(Reshape(target.values, copies_zeros=True) if rank == x.rank else Reshape(shape), x)
    listed = target.vector(graph)
    if rank != x.rank and None not in copied:
        listed = graph.add(Where(), graph.binary("equal", listed, 0), graph.constant(copied, "int64"), listed)
    return with_computed_sizes(graph, "Reshape", tuple(None if size == -1 else size for size in shape), x, listed)


@lowers("reshape_like")
def reshape_like(layer: Layer, graph: Builder) -> Slot:
    x, *references = layer.inputs()
    bounds = (for_each_axis(layer, name, len(references)) for name in ("begins", "ends", "end_masks"))
    shape: list[Dim] = []
    for reference, begin, end, is_open in zip(references, *bounds, strict=True):
        shape += reference.known_shape[begin : None if is_open else end]
    return graph.add(Reshape(tuple(shape)), x)


@lowers("flatten2d")
def flatten2d(layer: Layer, graph: Builder) -> Slot:
    x, axis = layer.input(), layer.integer("axis")
    axis = axis if axis == x.rank else axis_index(axis, x.rank)
    return graph.add(Reshape((product(x.known_shape[:axis]), product(x.known_shape[axis:]))), x)


@lowers("squeeze")
def squeeze(layer: Layer, graph: Builder) -> Slot:
    """Squeeze. As in PyTorch, a listed axis stays unless its size is 1. An axis with a free size is removed."""
    x = layer.input()
    if not layer.states("axes"):
        return graph.add(Squeeze(), x)
    axes = axis_indices(layer.integers("axes"), x.rank)
    kept = [axis for axis in axes if isinstance(size := x.known_shape[axis], int) and size != 1]
    return graph.add(Squeeze(tuple(axis for axis in axes if axis not in kept)), x) if kept != axes else x


@lowers("expand_dims")
def expand_dims(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Unsqueeze(layer.integers("axes")), layer.input())


@lowers("transpose")
def transpose(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Transpose(layer.integers("perm")), layer.input())


@lowers("shape")
def shape(layer: Layer, graph: Builder) -> Slot:
    return cast(graph, graph.add(ShapeOf(), layer.input()), "int32")


def _fill_value(layer: Layer, graph: Builder) -> Slot:
    value = optional(layer, "value")
    return reshape(graph, value, ()) if value else graph.scalar(0, layer.stored_output().dtype or "float32")


@lowers("fill")
def fill(layer: Layer, graph: Builder) -> Slot:
    value, target = _fill_value(layer, graph), sizes(layer, "shape")
    if target.is_known:
        return graph.add(Expand(target.values), value)
    return with_computed_sizes(graph, "Expand", target.values, value, target.vector(graph))


@lowers("fill_like")
def fill_like(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Expand(layer.input().known_shape), _fill_value(layer, graph))


@lowers("range_1d")
def range_1d(layer: Layer, graph: Builder) -> Slot:
    """A range. ONNX has none of float16, so that is computed in float32."""
    bounds = [operand(layer, name) for name in ("start", "end", "step")]
    wide = [cast(graph, each, "float32") if each.dtype == "float16" else each for each in bounds]
    graph.explain("its bounds are computed while it runs")
    return cast(graph, graph.add(Range(), *wide), bounds[0].dtype)
