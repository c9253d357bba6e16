"""Operators that slice a tensor, or replace a slice."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.operands import expanded, sizes_at, with_computed_sizes
from netloupe.dialects.tensorflow.padding import padded_by
from netloupe.dialects.tensorflow.slicing import sliced_axes, strided_slice
from netloupe.model import Details, Dim
from netloupe.ops import END, Builder, Concat, Gather, Layer, ShapeError, ShapeOf, Slice, Slot, Span, Where
from netloupe.ops.compose import cast, positions, reshape
from netloupe.ops.dims import ceil_quotient, difference, product, total
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.op import resized
from netloupe.ops.shapes import replace_dim, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask")


def element_at(graph: Builder, vector: Slot, index: int) -> Slot:
    """One element of a vector, as an int64 vector of length 1."""
    return cast(graph, graph.add(Slice((Span(0, index, index + 1),)), reshape(graph, vector, (-1,))), "int64")


def _computed_slice(graph: Builder, x: Slot, axis: int, size: Dim, begin: Slot, end: Slot, step: int = 1) -> Slot:
    settings = graph.constant([axis], "int64"), graph.constant([step], "int64")
    shape = None if x.shape is None else replace_dim(x.shape, axis, size)
    return with_computed_sizes(graph, "Slice", shape, x, begin, end, *settings)


@lowers("slice")
def slice_(layer: Layer, graph: Builder) -> Slot:
    """Slice. A size of -1 takes the rest of the axis."""
    x, sizes = layer.input(0), sizes_at(layer, 2)
    shape, begins, spans = with_rank(x.shape, len(sizes)), sizes_at(layer, 1, len(sizes)), []
    if x.shape is None:
        return graph.unknown(x, tuple(None if size == -1 else size for size in sizes))
    for axis, (dim, begin, size) in enumerate(zip(shape, begins, sizes, strict=True)):
        rest = difference(dim, begin)
        left = rest if size == -1 else difference(rest, size)
        if any(isinstance(n, int) and n < least for n, least in ((begin, 0), (size, -1), (left, 0))):
            details: Details = {"value": size, "offset": begin, "size": dim}
            raise ShapeError(f"takes {size} elements from index {begin} of an axis of {dim}", details=details)
        if begin is None or size is None:
            first, count = element_at(graph, layer.input(1), axis), element_at(graph, layer.input(2), axis)
            ends = graph.constant([END], "int64"), graph.binary("add", first, count)
            end = graph.add(Where(), graph.binary("less", count, 0), *ends)
            x = _computed_slice(graph, x, axis, rest if size == -1 else size, first, end)
        elif begin != 0 or size not in (-1, dim):
            spans.append(Span(axis, begin, END if size == -1 else total((begin, size)), is_inside=True))
    return graph.add(Slice(tuple(spans)), x)


def _counted_slice(graph: Builder, x: Slot, axis: int, begin: Dim, first: Slot, reach: Dim, step: int) -> Slot:
    """A slice with TFLite's `offset`, whose end is relative to its start and gives the length even out of bounds."""
    size = x.known_shape[axis]
    count = ceil_quotient(product((reach, 1 if step > 0 else -1)), abs(step))
    count = max(count, 0) if isinstance(count, int) else count
    if isinstance(begin, int) and isinstance(size, int) and isinstance(reach, int):
        start = begin + size * (begin < 0)
        span = Span(axis, start, start + reach if start + reach >= 0 else -END, step)
        if 0 <= start < size and span.length(size) == count:
            return graph.add(Slice((span,)), x)
        graph.inexact("it reads beyond the end of its input")
    if count is None:
        graph.inexact(COMPUTED_SIZES)
    return graph.add(Gather(axis), x, graph.binary("add", positions(graph, count, step=step), first))


@lowers("strided_slice")
def strided_slice_(layer: Layer, graph: Builder) -> Slot:
    """StridedSlice. Axes with computed bounds or offsets are sliced first, one by one; `strided_slice`
    does the rest.
    """
    x, begins = layer.input(0), sizes_at(layer, 1)
    ends, steps = (sizes_at(layer, index, len(begins)) for index in (2, 3))
    masks = {name: layer.integer(name) for name in _MASKS} | {"shrink_mask": layer.integer("shrink_axis_mask")}
    if not layer.defines("offset"):  # unlike TFLite, TensorFlow takes a single index whatever the mask says
        masks["begin_mask"] &= ~masks["shrink_mask"]
    is_offset, ranges = layer.flag("offset"), list[tuple[Dim, Dim, int]]([(0, END, 1)] * len(begins))

    def bound(operand: int, index: int, known: Dim) -> Slot:
        return element_at(graph, layer.input(operand), index) if known is None else graph.constant([known], "int64")

    for i, axis in sliced_axes(x.known_shape, len(begins), masks["ellipsis_mask"], masks["new_axis_mask"]).items():
        from_first, to_last, shrinks = (masks[name] >> i & 1 for name in ("begin_mask", "end_mask", "shrink_mask"))
        if not isinstance(step := 1 if shrinks else steps[i], int):
            fact = resized(x.fact, replace_dim(x.known_shape, axis, None))
            x = graph.opaque("its steps are computed while it runs", [x], fact)[0]
            continue
        if step == 0:
            raise ShapeError("a slice can't have a step of 0", "invalid-attribute", details={"value": 0})
        begin = (0 if step > 0 else -1) if from_first else begins[i]
        end = (END if step > 0 else -END) if to_last or shrinks else ends[i]
        if is_offset and not shrinks:
            x = _counted_slice(graph, x, axis, begin, bound(1, i, begin), ends[i], step)
        elif begin is not None and end is not None:
            ranges[i] = begin, end, step
        elif shrinks:
            x = graph.add(Gather(axis), x, bound(1, i, begin))
        else:
            x = _computed_slice(graph, x, axis, None, bound(1, i, begin), bound(2, i, end), step)
    return strided_slice(graph, x, ranges, **masks)


def clamped_starts(graph: Builder, parts: Sequence[Slot], room: Slot) -> Slot:
    """The start indices as one vector, clamped so that the slice lies inside. `room` has each axis's largest start."""
    starts = graph.add(Concat(0), *(cast(graph, reshape(graph, part, (-1,)), "int64") for part in parts))
    return graph.binary("min", graph.binary("max", starts, 0), room)


@lowers("update_slice")
def update_slice(layer: Layer, graph: Builder) -> Slot:
    """Replace a slice, by padding the update and a mask of its position to the input's size, and selecting."""
    x, update, begins = layer.input(0), layer.input(1), layer.inputs()[2:] or [layer.input(2)]
    if x.shape is None or update.shape is None:
        return graph.unknown(x, x.shape)
    with_rank(update.shape, x.rank)
    sizes = graph.add(ShapeOf(), update)
    room = graph.binary("sub", graph.add(ShapeOf(), x), sizes)
    before = clamped_starts(graph, begins, room)
    amounts = graph.add(Concat(0), before, graph.binary("sub", room, before))
    mask = padded_by(graph, expanded(graph, graph.scalar(1, "float32"), sizes), amounts, x.shape)
    return graph.add(Where(), cast(graph, mask, "bool"), padded_by(graph, update, amounts, x.shape), x)
