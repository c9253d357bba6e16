"""Operators that join, cut, pad, repeat or reverse."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from netloupe import limits
from netloupe.dialects.tensorflow.lower.slices import element_at
from netloupe.dialects.tensorflow.operands import integers_at, sizes_at, with_computed_sizes
from netloupe.dialects.tensorflow.padding import padded, padded_by
from netloupe.dialects.tensorflow.slicing import sliced_axes, strided_slice
from netloupe.formats.openvino.lower.settings import gives
from netloupe.model import Details, Dim
from netloupe.ops import END, Builder, Concat, Gather, Layer, Pad, ShapeError, Slice, Slot, Span, Split, Tile, Unsqueeze
from netloupe.ops.compose import cast, flip, positions, split_evenly
from netloupe.ops.compose.indexing import reverse_sequences, scatter_slices
from netloupe.ops.dims import difference, is_at_most, total
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.op import like, resized
from netloupe.ops.shapes import axis_index, axis_indices, is_longer_sum, replace_dim, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_PAD_MODES: Mapping[str, Literal["constant", "edge", "reflect", "symmetric"]] = {
    "constant": "constant",
    "edge": "edge",
    "reflect": "reflect",
    "symmetric": "symmetric",
}
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


@lowers("concat")
def concat(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Concat(layer.integer("axis")), *layer.inputs())


@lowers("split")
def split(layer: Layer, graph: Builder) -> Sequence[Slot]:
    if (count := layer.count("num_splits")) != layer.output_count:
        details: Details = {"value": layer.output_count, "expected": count, "unit": "outputs"}
        raise ShapeError(f"makes {count} parts, but has {layer.output_count} outputs", "port-count", details=details)
    return split_evenly(graph, layer.input(0), integers_at(layer, 1, 1)[0], count)


@lowers("split_sizes")
def split_sizes(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """VariadicSplit, in which one size may be -1 for the remainder."""
    x, (axis,), sizes = layer.input(0), integers_at(layer, 1, 1), sizes_at(layer, 2)
    rest = difference(size_along(x.shape, axis), total(size for size in sizes if size != -1))
    parts = tuple(rest if size == -1 else size for size in sizes)
    if None in sizes:
        graph.inexact(COMPUTED_SIZES)
    return graph.add_all(Split(axis, parts), x)


def _cut(layer: Layer, graph: Builder, x: Slot, axis: int, index: int, bounds: Sequence[Dim], first: int = 1) -> Slot:
    """Slice one axis by start, stop and step. Unknown bounds come from the inputs, starting at input `first`."""
    operands = [
        graph.constant([known], "int64") if known is not None else element_at(graph, layer.input(first + i), index)
        for i, known in enumerate(bounds)
    ]
    shape = None if x.shape is None else replace_dim(x.shape, axis, None)
    return with_computed_sizes(graph, "Slice", shape, x, *operands[:2], graph.constant([axis], "int64"), operands[2])


def _is_inside(layer: Layer, axis: int, start: Dim, stop: Dim) -> bool:
    """Whether a symbolic stop can be assumed to lie within the axis, as in a table of positions or a mask."""
    if not (isinstance(stop, str) and is_at_most(0, start) and is_at_most(start, stop)):
        return False
    size = size_along(layer.input(0).shape, axis)
    if isinstance(size, int):
        return layer.node.inputs[0].constant is not None
    return start == 0 and is_longer_sum(stop, size)


def _sliced(layer: Layer, graph: Builder, x: Slot, first: int, only: int | None = None) -> Slot:
    """Slice by the inputs from `first` on: starts, stops, steps and perhaps axes. With `only`, `x` is that one axis."""
    starts = sizes_at(layer, first)
    stops, steps = (sizes_at(layer, first + offset, len(starts)) for offset in (1, 2))
    axes = integers_at(layer, first + 3, len(starts)) if layer.input_count > first + 3 else range(len(starts))
    spans = []
    for index, (axis, start, stop, step) in enumerate(zip(axes, starts, stops, steps, strict=True)):
        if only is not None and index != only:
            continue
        axis = axis if only is None else 0
        if start is None or stop is None or not isinstance(step, int):
            x = _cut(layer, graph, x, axis, index, (start, stop, step), first)
        else:
            stop = max(stop, -END) if isinstance(stop, int) else stop
            spans.append(Span(axis, start, stop, step, only is None and _is_inside(layer, axis, start, stop)))
    return graph.add(Slice(tuple(spans)), x) if spans else x


@lowers("slice")
def slice_(layer: Layer, graph: Builder) -> Slot:
    return _sliced(layer, graph, layer.input(0), 1)


@lowers("update_slice")
def update_slice(layer: Layer, graph: Builder) -> Slot:
    """Replace a slice, by slicing the positions along the axis in the same way and scattering to them."""
    x, updates, count = layer.input(0), layer.input(1), len(sizes_at(layer, 2))
    if count != 1:
        return gives(layer, graph, like(x.fact), why="it writes a slice of several axes")[0]
    axis = integers_at(layer, 5, 1)[0] if layer.input_count > 5 else 0
    places = _sliced(layer, graph, positions(graph, size_along(x.shape, axis)), 2, only=0)
    return scatter_slices(graph, x, places, updates, axis)


@lowers("strided_slice")
def strided_slice_(layer: Layer, graph: Builder) -> Slot:
    """StridedSlice. Axes whose bounds are computed are cut first, one by one."""
    x, begins = layer.input(0), sizes_at(layer, 1)
    limits.RANK.check(count := len(begins), "its slice")
    ends, steps = sizes_at(layer, 2, count), sizes_at(layer, 3, count) if layer.input_count > 3 else (1,) * count
    from_first, to_last, ellipsis, new_axes, shrinks = (
        sum(bool(bit) << i for i, bit in enumerate(layer.integers(name)[:count])) for name in _MASKS
    )
    ranges = list[tuple[Dim, Dim, int]]([(0, END, 1)] * count)
    for i, axis in sliced_axes(x.known_shape, count, ellipsis, new_axes).items():
        step = 1 if shrinks >> i & 1 else steps[i]
        if not isinstance(step, int):
            fact = resized(x.fact, replace_dim(x.known_shape, axis, None))
            x = graph.opaque("its steps are computed while it runs", [x], fact)[0]
            continue
        begin = (0 if step > 0 else -1) if from_first >> i & 1 else begins[i]
        end = (END if step > 0 else -END) if (to_last | shrinks) >> i & 1 else ends[i]
        if begin is not None and end is not None:
            ranges[i] = begin, end, step
        elif shrinks >> i & 1:
            x = graph.add(Gather(axis), x, element_at(graph, layer.input(1), i))
        else:
            x = _cut(layer, graph, x, axis, i, (begin, end, step))
    return strided_slice(graph, x, ranges, ellipsis_mask=ellipsis, new_axis_mask=new_axes, shrink_mask=shrinks)


@lowers("pad")
def pad(layer: Layer, graph: Builder) -> Slot:
    x, before, value = layer.input(0), sizes_at(layer, 1), layer.optional_input(3)
    amounts = tuple(zip(before, sizes_at(layer, 2, len(before)), strict=True))
    mode, are_known = layer.choice("pad_mode", _PAD_MODES, "constant"), all(None not in pair for pair in amounts)
    if mode != "constant":
        graph.inexact("" if are_known else COMPUTED_SIZES)
        return graph.add(Pad(amounts, mode), x)
    if are_known:
        return padded(graph, x, amounts, value)
    sides = graph.add(Concat(0), *(cast(graph, layer.input(index), "int64") for index in (1, 2)))
    return padded_by(graph, x, sides, Pad(amounts).infer(x.fact).outputs[0].shape, value)


@lowers("tile")
def tile(layer: Layer, graph: Builder) -> Slot:
    """Tile. The shorter of the shape and the repeats is padded with ones in front."""
    x, repeats = layer.input(0), sizes_at(layer, 1)
    spare = x.rank - len(repeats)
    x = graph.add(Unsqueeze(tuple(range(-spare))), x) if spare < 0 else x
    op = Tile((1,) * spare + tuple(max(count, 0) if isinstance(count, int) else count for count in repeats))
    if None not in repeats:
        return graph.add(op, x)
    given = graph.add(Concat(0), graph.constant([1] * spare, "int64"), cast(graph, layer.input(1), "int64"))
    return with_computed_sizes(graph, "Tile", op.infer(x.fact).outputs[0].shape, x, given)


@lowers("reverse")
def reverse(layer: Layer, graph: Builder) -> Slot:
    x, numbers = layer.input(0), integers_at(layer, 1)
    is_mask = layer.choice("mode", {"index": False, "mask": True})
    axes = axis_indices([axis for axis, flag in enumerate(numbers) if flag] if is_mask else numbers, x.rank)
    return flip(graph, x, axes) if axes else x


@lowers("reverse_sequence")
def reverse_sequence(layer: Layer, graph: Builder) -> Slot:
    x = layer.input(0)
    axis, batch_axis = (axis_index(layer.integer(name), x.rank) for name in ("seq_axis", "batch_axis"))
    return reverse_sequences(graph, x, layer.input(1), axis, batch_axis)


@lowers("roll")
def roll(layer: Layer, graph: Builder) -> Slot:
    from netloupe.dialects.aten.movement import roll

    x, shifts, axes = layer.input(0), sizes_at(layer, 1), integers_at(layer, 2)
    if None in shifts:
        return gives(layer, graph, like(x.fact), why=COMPUTED_SIZES)[0]
    return roll(graph, x, shifts * len(axes) if len(shifts) == 1 else shifts, axes) if axes else x
