"""Rarer functions of keras.ops, each a short formula of other operations."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe.dialects.tensorflow.windows import sliding
from netloupe.formats.keras.lower.operands import (
    argument,
    argument_at,
    as_tensor,
    axes_of,
    first_of,
    layout_of,
    operand,
    per_axis,
    promoted,
    sizes,
)
from netloupe.model.dtypes import is_float
from netloupe.ops import (
    Activation,
    Builder,
    Expand,
    Flatten,
    Gather,
    GatherElements,
    Layer,
    Pad,
    Reduce,
    Reshape,
    Slot,
    Softmax,
    Squeeze,
    Transpose,
    Unary,
    UnknownShapeError,
    Unsqueeze,
    Where,
    Window,
)
from netloupe.ops.compose import cast, flip, positions, scaled, swap_axes, unfold, window_indices
from netloupe.ops.dims import difference, total
from netloupe.ops.shapes import axis_index, size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_LARGEST = {"float16": 65504.0, "float32": 3.4028234663852886e38, "float64": 1.7976931348623157e308}


@lowers("patches")
def patches(layer: Layer, graph: Builder) -> Slot:
    """Extract image patches. Each patch's elements are ordered by row, column and channel."""
    x, layout = operand(layer, graph), layout_of(layer, 2)
    with_rank(x.shape, 4)
    size = per_axis(layer, first_of(layer, "size", "sizes"), 2, (), layout)
    steps = per_axis(layer, "strides", 2, size, layout)
    dilations = per_axis(layer, first_of(layer, "dilation_rate", "rates"), 2, layout=layout)
    x = x if layout == "nhwc" else graph.add(Transpose((0, 2, 3, 1)), x)
    given, is_same = x.known_shape[1:3], layer.text("padding").lower() == "same"
    windows = list(map(Window.with_explicit_padding, map(sliding, size, steps, dilations, [is_same] * 2), given))
    if any(window.same for window in windows):
        graph.inexact("its padding depends on a size that is free")
    if any(window.pad_before or window.pad_after for window in windows):
        x = graph.add(Pad(((0, 0), *((each.pad_before, each.pad_after) for each in windows), (0, 0))), x)
    for axis, window, length in zip((1, 3), windows, given, strict=True):
        x = graph.add(Gather(axis), x, window_indices(graph, window, window.output_size(length)))
    y = graph.add(Flatten(3, 5), graph.add(Transpose((0, 1, 3, 2, 4, 5)), x))
    return y if layout == "nhwc" else graph.add(Transpose((0, 3, 1, 2)), y)


@lowers("frames")
def frames(layer: Layer, graph: Builder) -> Slot:
    x, window = operand(layer, graph), Window(layer.integer("sequence_length"), layer.integer("sequence_stride"))
    return graph.add(Gather(-1), x, window_indices(graph, window, window.output_size(size_along(x.shape, -1))))


@lowers("unfold")
def unfold_function(layer: Layer, graph: Builder) -> Slot:
    x = operand(layer, graph)
    with_rank(x.shape, 4)
    *settings, padding = (per_axis(layer, name, 2) for name in ("kernel_size", "stride", "dilation", "padding"))
    return unfold(graph, x, list(map(Window, *settings, padding, padding)))


@lowers("rotate")
def rotate(layer: Layer, graph: Builder) -> Slot:
    x, turns = operand(layer, graph), layer.integer("k") % 4
    first, second = per_axis(layer, "axes", 2)
    flipped = flip(graph, x, ([], [second], [first, second], [first])[turns]) if turns else x
    return swap_axes(graph, flipped, first, second) if turns % 2 else flipped


@lowers("diagonal")
def diagonal(layer: Layer, graph: Builder) -> Slot:
    x, offset = operand(layer, graph), layer.integer("offset")
    axes = [axis_index(layer.integer(name), x.rank) for name in ("axis1", "axis2")]
    rows, columns = (x.known_shape[axis] for axis in axes)
    if not (isinstance(rows, int) and isinstance(columns, int)):
        raise UnknownShapeError("the length of its diagonal depends on a size that is free")
    x = graph.add(Flatten(-2, -1), graph.add(Transpose((*(i for i in range(x.rank) if i not in axes), *axes)), x))
    count = max(0, min(rows + min(offset, 0), columns - max(offset, 0)))
    places = scaled(graph, positions(graph, count), columns + 1, offset if offset > 0 else -offset * columns)
    y = graph.add(Gather(-1), x, places)
    return graph.add(Reduce("sum", (-1,)), y) if layer.op == "ops.Trace" else y


@lowers("meshgrid")
def meshgrid(layer: Layer, graph: Builder) -> Sequence[Slot]:
    given = argument_at(layer, 0)
    vectors = [
        graph.add(Reshape((-1,)), as_tensor(graph, each)) for each in (given if isinstance(given, list) else [given])
    ]
    axes = list(range(len(vectors)))
    axes[:2] = axes[:2][:: -1 if layer.text("indexing") == "xy" else 1]
    shape = tuple(vectors[axis].known_shape[0] for axis in axes)
    others = (tuple(other for other in range(len(axes)) if other != axis) for axis in axes)
    return [graph.add(Expand(shape), graph.add(Unsqueeze(rest), x)) for x, rest in zip(vectors, others, strict=True)]


@lowers("digitize")
def digitize(layer: Layer, graph: Builder) -> Slot:
    x, bounds = promoted(graph, [argument_at(layer, 0), argument_at(layer, 1)])
    is_past = graph.binary("greater_equal", graph.add(Unsqueeze((-1,)), x), bounds)
    return graph.add(Reduce("sum", (-1,)), cast(graph, is_past, "int32"))


@lowers("select")
def select_function(layer: Layer, graph: Builder) -> Slot:
    conditions, choices = argument(layer, "condlist"), argument(layer, "choicelist")
    if not (isinstance(conditions, list) and isinstance(choices, list) and len(conditions) == len(choices)):
        raise UnknownShapeError("it needs as many choices as conditions")
    y, *values = promoted(graph, [argument(layer, "default"), *choices])
    for condition, value in zip(conditions[::-1], values[::-1], strict=True):
        y = graph.add(Where(), cast(graph, as_tensor(graph, condition), "bool"), value, y)
    return y


@lowers("nan_to_num")
def nan_to_num(layer: Layer, graph: Builder) -> Slot:
    x = y = operand(layer, graph)
    if not is_float(x.dtype):
        return x
    largest = _LARGEST.get(x.dtype or "", _LARGEST["float32"])
    cases = (
        (graph.add(Unary("is_nan"), x), layer.real("nan")),
        (graph.binary("equal", x, math.inf), layer.real("posinf", largest)),
        (graph.binary("equal", x, -math.inf), layer.real("neginf", -largest)),
    )
    for condition, value in cases:
        y = graph.add(Where(), condition, graph.scalar(value, x.dtype), y)
    return y


@lowers("skip_nan")
def skip_nan(layer: Layer, graph: Builder) -> Slot:
    """A sum, product or mean that ignores NaN."""
    x, axes, keeps = promoted(graph, [argument_at(layer, 0)], as_real=True)[0], axes_of(layer), layer.flag("keepdims")
    is_nan, is_product = graph.add(Unary("is_nan"), x), layer.op == "ops.Nanprod"
    kept = graph.add(Where(), is_nan, graph.scalar(int(is_product), x.dtype), x)
    y = graph.add(Reduce("prod" if is_product else "sum", axes, keeps), kept)
    if layer.op != "ops.Nanmean":
        return y
    counted = cast(graph, graph.add(Unary("not"), is_nan), x.dtype)
    return graph.binary("div", y, graph.add(Reduce("sum", axes, keeps), counted))


@lowers("update_slice")
def update_slice(layer: Layer, graph: Builder) -> Slot:
    x, starts = operand(layer, graph), sizes(layer, graph, "start_indices")
    updates = as_tensor(graph, argument(layer, "updates"), x.dtype)
    spans = zip(with_rank(starts, x.rank), with_rank(updates.shape, x.rank), x.known_shape, strict=True)
    margins = Pad(tuple((start, difference(size, total((start, length)))) for start, length, size in spans))
    inside = graph.add(margins, graph.add(Expand(updates.known_shape), graph.scalar(1, "int32")))
    return graph.add(Where(), cast(graph, inside, "bool"), graph.add(margins, updates), x)


@lowers("cross_entropy")
def cross_entropy(layer: Layer, graph: Builder) -> Slot:
    """Cross-entropy of logits, or of probabilities, which Keras clips."""
    target, output, from_logits = operand(layer, graph, 0), operand(layer, graph, 1), layer.flag("from_logits")
    if not from_logits:  # Keras then reuses the logits of a softmax or a sigmoid just before it
        graph.inexact("what it computes from probabilities depends on the layer that made them")
    if layer.op == "ops.BinaryCrossentropy":
        gain = graph.binary("mul", output, cast(graph, target, output.dtype))
        return graph.binary("sub", graph.add(Activation("softplus"), output), gain)
    axis = layer.integer("axis")
    costs = graph.add(Unary("neg"), graph.add(Softmax(axis, log=True), output))
    if layer.op == "ops.CategoricalCrossentropy":
        return graph.add(Reduce("sum", (axis,)), graph.binary("mul", costs, cast(graph, target, output.dtype)))
    indices = cast(graph, target if target.rank == output.rank else graph.add(Unsqueeze((axis,)), target), "int64")
    return graph.add(Squeeze((axis,)), graph.add(GatherElements(axis), costs, indices))
