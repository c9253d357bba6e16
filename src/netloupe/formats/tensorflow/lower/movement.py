"""Operators that pass values on, return their sizes, or rearrange them."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.lower.indexing import BY_DATA
from netloupe.dialects.tensorflow.lower.reshaping import reshaped
from netloupe.dialects.tensorflow.operands import expanded, index_type, integers_at, listed, sizes_at
from netloupe.formats.tensorflow.lower.settings import ranked, stated_shape
from netloupe.model import Details, Fact, format_shape
from netloupe.model.facts import MAX_CONTENTS
from netloupe.model.shape import conflicts, merge
from netloupe.ops import (
    Builder,
    Concat,
    Flatten,
    Gather,
    Identity,
    Layer,
    OnnxOp,
    Reduce,
    ShapeError,
    ShapeOf,
    Slot,
    Unary,
    Unsqueeze,
    compose,
)
from netloupe.ops.compose import cast, flip, positions, reshape, select
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.op import resized
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("identity")
def identity(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("dtype", "shape")  # a placeholder's type and shape repeat those of its default
    return [graph.add(Identity(), x) for x in layer.inputs()]


@lowers("print")
def print_(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Identity(), layer.inputs()[0])


@lowers("ensure_shape")
def ensure_shape(layer: Layer, graph: Builder) -> Slot:
    x, stated = layer.input(), stated_shape(layer, "shape")
    if conflicts(x.shape, stated):
        details: Details = {"shape": x.shape, "expected_shape": stated}
        raise ShapeError(f"demands {format_shape(stated)}, but gets {format_shape(x.shape)}", details=details)
    if (shape := merge(x.shape, stated)) == x.shape:
        return graph.add(Identity(), x)
    return graph.add(OnnxOp("Identity", (resized(x.fact, shape),)), x)


@lowers("reshape")
def reshape_(layer: Layer, graph: Builder) -> Slot:
    return reshaped(layer, graph)


@lowers("shapes")
def shapes(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return [cast(graph, graph.add(ShapeOf(), x), index_type(layer, "out_type", "int32")) for x in layer.inputs()]


@lowers("size")
def size(layer: Layer, graph: Builder) -> Slot:
    count = graph.add(Reduce("prod", (0,)), graph.add(ShapeOf(), layer.input()))
    return cast(graph, count, index_type(layer, "out_type", "int32"))


@lowers("concat")
def concat(layer: Layer, graph: Builder) -> Slot:
    """Concatenation. The axis is the last input of ConcatV2, but the first input of Concat."""
    parts, index = layer.inputs(), 0 if layer.op == "Concat" else layer.input_count - 1
    (axis,) = integers_at(layer, index, 1)
    return graph.add(Concat(axis), *([part for part in parts if part.index != index] or [layer.input(1)]))


@lowers("empty")
def empty(layer: Layer, graph: Builder) -> Slot:
    if not layer.flag("init"):
        graph.inexact("it leaves its elements uninitialised")
    return expanded(graph, graph.scalar(0, layer.text("dtype")), layer.input())


@lowers("linspace")
def linspace(layer: Layer, graph: Builder) -> Slot:
    start, stop, (count,) = layer.input(0), layer.input(1), sizes_at(layer, 2, 1)
    if count is None:
        return graph.opaque(COMPUTED_SIZES, [start], Fact((None,), start.dtype))[0]
    return compose.linspace(graph, start, stop, count)


@lowers("roll")
def roll(layer: Layer, graph: Builder) -> Slot:
    x, axes = layer.input(0), integers_at(layer, 2)
    sizes_at(layer, 1, len(axes))
    shifts = cast(graph, reshape(graph, layer.input(1), (len(axes),)), "int64")
    for index, axis in enumerate(axes):
        length = size_along(x.known_shape, axis)
        sources = graph.binary("sub", positions(graph, length), select(graph, shifts, 0, index))
        x = graph.add(Gather(axis), x, graph.binary("mod", sources, graph.scalar(length, "int64")))
    return x


@lowers("reverse_marked")
def reverse_marked(layer: Layer, graph: Builder) -> Slot:
    x = layer.input(0)
    return flip(graph, x, [axis for axis, is_marked in enumerate(integers_at(layer, 1, x.rank)) if is_marked])


@lowers("invert_permutation")
def invert_permutation(layer: Layer, graph: Builder) -> Slot:
    x = ranked(graph, layer.input(), 1)
    order = listed(x)
    if order is not None and set(order) == set(range(len(order))):
        return graph.constant(map(order.index, range(len(order))), x.dtype)
    return compose.scatter(graph, x, x, positions(graph, x.known_shape[0], x.dtype), axis=0)


@lowers("reorder_sizes")
def reorder_sizes(layer: Layer, graph: Builder) -> Slot:
    """Reorder a list of sizes between layouts. A list shorter than the layouts omits the batch and the channels."""
    x, source, target = layer.input(), layer.text("src_format"), layer.text("dst_format")
    if size_along(x.known_shape, 0) == len(source) - 2:
        source, target = (layout.replace("N", "").replace("C", "") for layout in (source, target))
    if sorted(source) != sorted(target) or len(source) > 5:
        raise ShapeError(f"can't reorder {source:.20} to {target:.20}", "invalid-attribute")
    return graph.add(Gather(), x, graph.constant(map(source.index, target), "int64"))


@lowers("scatter_into")
def scatter_into(layer: Layer, graph: Builder) -> Slot:
    x, indices, updates = map(layer.input, range(3))
    reduction = {"Add": "add", "Sub": "add", "Max": "max", "Min": "min"}.get(layer.op[-3:], "")
    updates = graph.add(Unary("neg"), updates) if layer.op.endswith("Sub") else updates
    return compose.scatter(graph, x, indices, updates, reduction=reduction)


@lowers("partition")
def partition(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("num_partitions")
    x, numbers = layer.input(0), layer.input(1)
    rest = x.known_shape[numbers.rank :]
    slices = graph.add(Flatten(0, numbers.rank - 1), x) if numbers.rank else graph.add(Unsqueeze((0,)), x)
    numbers = reshape(graph, numbers, (-1,))
    graph.explain(BY_DATA)
    op = OnnxOp("Compress", (Fact((None, *rest), x.dtype),), (("axis", 0),))
    return [graph.add(op, slices, graph.binary("equal", numbers, index)) for index in range(layer.output_count)]


@lowers("stitch")
def stitch(layer: Layer, graph: Builder) -> Slot:
    """DynamicStitch, with which old graphs build the shapes of reductions. The first half of its inputs are indices."""
    inputs = layer.inputs()
    indices, parts = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    if len(indices) != len(parts):
        raise ShapeError("needs indices for each of its parts", "port-count")
    rest = parts[0].known_shape[indices[0].rank :]
    known = list(map(listed, indices)) if len(indices) <= MAX_CONTENTS else []
    places = [place for each in known for place in ((None,) if each is None else each)]
    sources = {place: source for source, place in enumerate(places)}
    if not places or set(sources) != set(range(len(sources))):
        graph.explain(BY_DATA)
        return graph.opaque(
            "its indices are computed while it runs, or leave gaps", inputs, Fact((None, *rest), parts[0].dtype)
        )[0]
    rows = [reshape(graph, part, (len(each or ()), *rest)) for part, each in zip(parts, known, strict=True)]
    order = graph.constant([sources[place] for place in range(len(sources))], "int64")
    return graph.add(Gather(), graph.add(Concat(0), *rows), order)
