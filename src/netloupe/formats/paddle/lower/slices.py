"""Reading and overwriting a part of a tensor."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import movement
from netloupe.dialects.aten.indexing import pick, take_span
from netloupe.dialects.aten.sizes import Size, count_up_to, expand_like, length_of
from netloupe.formats.paddle.lower.settings import as_stored, named_input, sizes, with_length
from netloupe.formats.paddle.lower.tensors import listed_constant
from netloupe.ops import END, Builder, Flatten, Identity, Layer, Reduce, ShapeOf, Slice, Slot, Span, Squeeze, Unsqueeze
from netloupe.ops.compose import cast, scatter
from netloupe.ops.compose.indexing import scatter_slices
from netloupe.ops.dims import product
from netloupe.ops.op import like
from netloupe.ops.shapes import axis_index, axis_indices, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_Bounds = dict[int, tuple[Size, Size, Size]]
_OPEN_END = 10_000_000
"""What early versions wrote for the end of an axis."""


def _bounds(layer: Layer, graph: Builder, steps: str) -> _Bounds:
    """The start, end and step along each axis that it names."""
    x, axes = layer.input(0), layer.integers("axes")
    layer.ignore("infer_flags")
    lists = {name: sizes(layer, graph, name) for name in ("starts", "ends", steps)}
    lists[steps] = lists[steps] or [1] * len(axes)
    for name, listed in lists.items():
        with_length(name, listed, len(axes))
    bounds: _Bounds = {}
    for axis, start, end, step in zip(axes, *lists.values(), strict=True):
        length = size_along(x.known_shape, axis)
        if isinstance(end, int) and end >= _OPEN_END and not (isinstance(length, int) and length > end):
            end = END
        if end == -1 and isinstance(step, int) and step < 0:  # in Paddle 2, the place before the first
            end = -END
        bounds[axis_index(axis, x.rank)] = start, end, step
    return bounds


def _part(graph: Builder, x: Slot, bounds: _Bounds) -> Slot:
    spans = []
    for axis, (start, end, step) in bounds.items():
        if isinstance(step, int) and not isinstance(start, Slot) and not isinstance(end, Slot):
            spans += [] if (start, end, step) == (0, END, 1) else [Span(axis, start, end, step)]
        else:
            x = take_span(graph, x, axis, start, end, step)
    return graph.add(Slice(tuple(spans)), x) if spans else x


@lowers("slice", "strided_slice")
def slice_(layer: Layer, graph: Builder) -> Slot:
    """A slice. Along the axes in `decrease_axis`, it takes one element and drops the axis."""
    x, bounds = layer.input(0), _bounds(layer, graph, "strides")
    dropped = axis_indices(layer.integers("decrease_axis"), x.rank)
    result = _part(graph, x, {axis: bound for axis, bound in bounds.items() if axis not in dropped})
    for axis in reversed(dropped):
        result = pick(graph, result, axis, bounds[axis][0] if axis in bounds else 0)
    return as_stored(layer, graph, graph.add(Identity(), x) if result is x else result)


@lowers("crop")
def crop(layer: Layer, graph: Builder) -> Slot:
    """A crop, in which a size of -1 takes the rest."""
    x, lengths = layer.input(0), sizes(layer, graph, "shape")
    starts = sizes(layer, graph, "offsets") or [0] * x.rank
    with_length("shape", lengths, x.rank)
    with_length("offsets", starts, x.rank)
    for axis, (start, length) in enumerate(zip(starts, lengths, strict=True)):
        x = take_span(graph, x, axis, start, END, 1) if length == -1 else movement.narrow(graph, x, axis, start, length)
    return x


def _updates(layer: Layer, graph: Builder, x: Slot, dropped: Sequence[int]) -> Slot:
    """The values to write, with an axis for each axis of `x`."""
    values = named_input(layer, "value") or listed_constant(layer, graph, x.dtype)
    layer.ignore("shape", "values", "dtype")
    rank = x.rank - len(dropped)
    values = graph.add(Squeeze(tuple(range(values.rank - rank))), values) if values.rank > rank else values
    values = movement.with_rank_at_least(graph, cast(graph, values, x.dtype), rank)
    return graph.add(Unsqueeze(tuple(dropped)), values) if dropped else values


@lowers("set_value")
def set_value(layer: Layer, graph: Builder) -> Slot:
    """`x[slices] = values`. Slicing the positions of the elements shows where each value goes."""
    x, bounds = layer.input(0), _bounds(layer, graph, "steps")
    if layer.integers("none_axes"):
        return graph.opaque("it adds axes to the part that it writes", layer.inputs(), like(x.fact))[0]
    dropped = axis_indices(layer.integers("decrease_axes"), x.rank)
    updates = _updates(layer, graph, x, dropped)
    # An index of -1 is written as the slice from -1 to 0.
    bounds = {
        axis: (start, END if axis in dropped and start == -1 else end, step)
        for axis, (start, end, step) in bounds.items()
    }
    updates = expand_like(graph, updates, _part(graph, x, bounds))
    if not bounds:
        return updates
    if len(bounds) == 1:
        ((axis, bound),) = bounds.items()
        places = _part(graph, count_up_to(graph, length_of(graph, x, axis)), {0: bound})
        return graph.named(scatter_slices(graph, x, places, updates, axis), x.fact.axes)
    shape = graph.add(ShapeOf(), x)
    own = [length_of(graph, x, axis) if size is None else size for axis, size in enumerate(x.known_shape)]
    count = product(x.known_shape) or graph.add(Reduce("prod", None), shape)
    places = _part(graph, movement.view(graph, count_up_to(graph, count), own), bounds)
    flat, places, updates = (graph.add(Flatten(), each) for each in (x, places, updates))
    return graph.named(movement.view(graph, scatter(graph, flat, places, updates, axis=0), own), x.fact.axes)
