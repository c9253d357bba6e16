"""Operators that reshape, join or cut."""

from __future__ import annotations

from netloupe.dialects.tensorflow.lower.reshaping import reshaped
from netloupe.dialects.tensorflow.lower.slices import clamped_starts, element_at
from netloupe.ops import Builder, Concat, Gather, Layer, Reshape, ShapeError, ShapeOf, Slice, Slot, Span
from netloupe.ops.compose import positions
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("reshape")
def reshape_(layer: Layer, graph: Builder) -> Slot:
    """RESHAPE.

    The target is the second input if that is an int32 vector, or else an option, where [0] means a scalar.
    """
    x, sizes, option = layer.input(0), layer.optional_input(1), layer.integers("new_shape")
    is_vector = sizes is not None and (sizes.shape is None or sizes.rank == 1)
    if sizes is None or not is_vector or (sizes.dtype != "int32" and option):
        return graph.add(Reshape(() if option == (0,) else option), x)
    return reshaped(layer, graph)


@lowers("concat")
def concat(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Concat(layer.integer("dimension" if layer.defines("dimension") else "axis")), *layer.inputs())


@lowers("hlo_slice")
def hlo_slice(layer: Layer, graph: Builder) -> Slot:
    starts, limits, steps = map(layer.integers, ("start_indices", "limit_indices", "strides"))
    x = layer.input()
    if not len(starts) == len(limits) == len(steps) == len(with_rank(x.shape, len(starts))):
        raise ShapeError("needs a start, a limit and a stride for each axis", "invalid-attribute")
    spans = tuple(
        Span(axis, *bounds, is_inside=True) for axis, bounds in enumerate(zip(starts, limits, steps, strict=True))
    )
    if x.shape is None:
        return graph.unknown(x, tuple(span.length(None) for span in spans))
    return graph.add(Slice(spans), x)


@lowers("hlo_dynamic_slice")
def hlo_dynamic_slice(layer: Layer, graph: Builder) -> Slot:
    (x, *begins), sizes = layer.inputs(), layer.integers("slice_sizes")
    if x.shape is None or not begins or min(sizes, default=-1) < 0:
        return graph.unknown(x, sizes)
    with_rank(x.shape, len(sizes))
    starts = clamped_starts(graph, begins, graph.binary("sub", graph.add(ShapeOf(), x), graph.constant(sizes, "int64")))
    for axis, size in enumerate(sizes):
        if size != x.known_shape[axis]:
            x = graph.add(Gather(axis), x, graph.binary("add", positions(graph, size), element_at(graph, starts, axis)))
    return x
