"""Lists of tensors. As in the runtime, a list is one vector that holds the elements of each tensor in turn.

We follow a list only while its length, the positions used and the shapes of its tensors are known.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate

from msgspec.structs import replace

from netloupe.dialects.tensorflow.operands import integers_at
from netloupe.formats.mnn.schema import runtime_type
from netloupe.model import Details, Fact
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Concat, Layer, ShapeError, Slice, Slot, Span, Split, UnknownShapeError
from netloupe.ops.compose import reshape, stack, unstack
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_MAX_ITEMS = 256
_NOT_FOLLOWED = "what its list of tensors holds is not known"


def _as_list(graph: Builder, parts: Sequence[Slot], dtype: str | None = None) -> Slot:
    if len(parts) > _MAX_ITEMS or any(element_count(part.shape) is None for part in parts):
        raise UnknownShapeError(_NOT_FOLLOWED)
    flat = [reshape(graph, part, (-1,)) for part in parts]
    vector = graph.add(Concat(0), *flat) if flat else graph.constant([0], dtype)
    items = tuple(Fact(part.shape, part.dtype) for part in parts)
    return replace(vector, fact=replace(vector.fact, items=items))


def _list(layer: Layer) -> tuple[Slot, tuple[Fact, ...]]:
    """A layer's list and the facts of its items. The list is the last input; the first is an empty handle."""
    layer.ignore("dynamic_size", "identical_element_shapes", "element_shape")
    layer.optional_inputs()
    vector = layer.input(max(layer.input_count - 1, 0))
    if vector.fact.items is None:
        raise UnknownShapeError(_NOT_FOLLOWED)
    return vector, vector.fact.items


def _tensors(layer: Layer, graph: Builder, positions: Sequence[int] | None = None) -> list[Slot]:
    vector, items = _list(layer)
    ends = [0, *accumulate(element_count(item.shape) or 0 for item in items)]
    spans = ((Span(0, ends[i], ends[i + 1]), items[i]) for i in (range(len(items)) if positions is None else positions))
    return [reshape(graph, graph.add(Slice((span,)), vector), item.shape or ()) for span, item in spans]


def _positions(layer: Layer, count: int | None, room: int = 0) -> tuple[int, ...]:
    """The positions that the second input lists. They may be up to `room` beyond the end of the list."""
    positions, length = integers_at(layer, 1, count), len(_list(layer)[1])
    if not positions or min(positions) < 0 or max(positions) >= length + room:
        raise UnknownShapeError("it takes a position that is not known to be in its list")
    return positions


@lowers("list")
def new_list(layer: Layer, graph: Builder) -> list[Slot]:
    layer.ignore("dynamic_size", "identical_element_shapes", "element_shape")
    layer.input()  # the list's capacity, which says nothing of its contents
    return [_as_list(graph, [], runtime_type(layer.integer("T")))] * 2


@lowers("list_size")
def list_size(layer: Layer, graph: Builder) -> Slot:
    vector = layer.input(max(layer.input_count - 1, 0))
    if not vector.fact.items:  # an empty list may have been created with spare capacity
        return graph.opaque(_NOT_FOLLOWED, layer.optional_inputs(), Fact((1,), "int32"))[0]
    return graph.constant([len(_list(layer)[1])], "int32")


@lowers("list_read")
def list_read(layer: Layer, graph: Builder) -> Slot:
    if layer.op == "TensorArrayRead":
        return _tensors(layer, graph, _positions(layer, 1))[0]
    return stack(graph, _tensors(layer, graph, _positions(layer, None)), 0)


@lowers("list_edit")
def list_edit(layer: Layer, graph: Builder) -> Slot:
    is_erasing = layer.op == "TensorArrayErase"
    (position,), parts = _positions(layer, 1, room=not is_erasing), _tensors(layer, graph)
    parts[position : position + (layer.op != "TensorArrayInsert")] = [] if is_erasing else [layer.input(2)]
    return _as_list(graph, parts, _list(layer)[0].dtype)


@lowers("list_of_rows")
def list_of_rows(layer: Layer, graph: Builder) -> Slot:
    positions = integers_at(layer, 1)
    if _list(layer)[1] or not positions or positions != tuple(range(len(positions))):
        raise UnknownShapeError(_NOT_FOLLOWED)
    return _as_list(graph, unstack(graph, layer.input(2), 0, len(positions)))


@lowers("list_of_parts")
def list_of_parts(layer: Layer, graph: Builder) -> Slot:
    """Split a tensor into a list. A single length applies to every part except perhaps the last."""
    x, lengths, axis, keeps_axis = layer.input(1), integers_at(layer, 2), layer.integer("axis"), layer.flag("keepdims")
    size = size_along(x.shape, axis)
    if _list(layer)[1] or not isinstance(size, int) or min(lengths, default=0) < 1 or size > _MAX_ITEMS * max(lengths):
        raise UnknownShapeError(_NOT_FOLLOWED)
    if len(lengths) > 1:
        return _as_list(graph, graph.add_all(Split(axis, lengths), x))
    if not keeps_axis:
        return _as_list(graph, unstack(graph, x, axis, math.ceil(size / lengths[0])))
    sizes = tuple(min(lengths[0], size - start) for start in range(0, size, lengths[0]))
    return _as_list(graph, graph.add_all(Split(axis, sizes), x))


@lowers("list_join")
def list_join(layer: Layer, graph: Builder) -> Slot:
    parts, axis = _tensors(layer, graph), layer.integer("axis")
    if not parts:
        details: Details = {"value": 0, "minimum": 1}
        raise ShapeError("joins an empty list", details=details)
    return stack(graph, parts, axis) if layer.flag("new_axis") else graph.add(Concat(axis), *parts)
