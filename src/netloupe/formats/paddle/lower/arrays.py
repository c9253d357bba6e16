"""Arrays of tensors, as loops fill them. An array is lowered to its items stacked along a first axis."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import movement
from netloupe.dialects.aten.indexing import pick, take_span
from netloupe.dialects.aten.sizes import Size, length_of
from netloupe.formats.paddle.lower.settings import as_stored, size, stated_dtype
from netloupe.model.shape import conflicts
from netloupe.ops import END, Builder, Concat, Flatten, Layer, Slot, UnknownShapeError, Unsqueeze
from netloupe.ops.compose import filled
from netloupe.ops.dims import total
from netloupe.ops.shapes import axis_index
from netloupe.rules import Lowerings

lowers = Lowerings()

EMPTY = (0,)
"""The shape of an array that has no item yet, and so no shape for its items."""
_NOT_KNOWN = "it depends on what is written to an array of tensors"


@lowers("array")
def array(layer: Layer, graph: Builder) -> Slot:
    raise UnknownShapeError(_NOT_KNOWN)


@lowers("create_array")
def create_array(layer: Layer, graph: Builder) -> Slot:
    return filled(graph, EMPTY, 0, stated_dtype(layer) or "float32")


def _items(layer: Layer) -> Slot:
    items = layer.input(0)
    if items.shape in (None, (), EMPTY):
        raise UnknownShapeError(_NOT_KNOWN)
    return items


@lowers("array_write")
def array_write(layer: Layer, graph: Builder) -> Slot:
    """Write to an array, either replacing an item or adding one at the end."""
    items, item, index = layer.input(0), graph.add(Unsqueeze((0,)), layer.input(1)), size(layer, graph, "i")
    length = items.known_shape[0] if items.rank else None
    if isinstance(index, int) and isinstance(length, int) and index > length:
        raise UnknownShapeError("it leaves a gap in an array of tensors")
    if items.shape == EMPTY:
        return item
    if conflicts(items.known_shape[1:], item.known_shape[1:]) or not items.rank or items.dtype != item.dtype:
        raise UnknownShapeError("the tensors of an array differ in shape or type")
    if None in item.known_shape:
        graph.inexact("the tensors of an array may differ in shape")
    after: Size = graph.binary("add", index, 1) if isinstance(index, Slot) else total((index, 1))
    head, tail = take_span(graph, items, 0, 0, index, 1), take_span(graph, items, 0, after, END, 1)
    graph.explain("an array grows when it is written at its end")
    return graph.add(Concat(0), head, item, tail)


@lowers("array_read")
def array_read(layer: Layer, graph: Builder) -> Slot:
    return pick(graph, _items(layer), 0, size(layer, graph, "i"))


@lowers("array_length")
def array_length(layer: Layer, graph: Builder) -> Slot:
    return as_stored(layer, graph, length_of(graph, layer.input(0), 0))


@lowers("array_to_tensor")
def array_to_tensor(layer: Layer, graph: Builder) -> Sequence[Slot]:
    items, is_stacked = _items(layer), layer.flag("use_stack")
    axis = axis_index(layer.integer("axis"), items.rank - (not is_stacked))
    moved = movement.move_axes(graph, items, [0], [axis])
    if layer.output_count > 1:
        graph.inexact("it also gives the size of each item")
    return [moved if is_stacked else graph.add(Flatten(axis, axis + 1), moved)]
