"""Lists of tensors, in which loops keep what each step reads and writes.

A list is lowered as one tensor, whose first axis runs over its items. Until the shape of the items is known, it is a
vector of zeros, which `with_items` widens.
"""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.operands import expanded, listed
from netloupe.dialects.tensorflow.padding import padded_by
from netloupe.model import Shape
from netloupe.model.shape import conflicts
from netloupe.ops import (
    Builder,
    Concat,
    Expand,
    Flatten,
    Gather,
    Identity,
    Layer,
    OnnxOp,
    ShapeOf,
    Slice,
    Slot,
    Span,
    UnknownShapeError,
    Unsqueeze,
    compose,
)
from netloupe.ops.compose import cast, reshape, select
from netloupe.ops.op import resized
from netloupe.rules import Lowerings

lowers = Lowerings()


def _item_shape(sizes: Slot) -> Shape | None:
    """What an `element_shape` input states. It is a vector with -1 for each open size, or else just -1."""
    dims = None if sizes.shape == () else listed(sizes)
    return dims and tuple(None if dim == -1 else dim for dim in dims)


def has_no_items(items: Slot, item_shape: Shape | None) -> bool:
    """Whether a list is still the placeholder vector of zeros, and must be widened to items of this shape."""
    return items.shape is not None and items.rank == 1 and bool(item_shape)


def with_items(graph: Builder, items: Slot, item_shape: Shape | None) -> Slot:
    if not item_shape or not has_no_items(items, item_shape):
        return items
    return graph.add(Expand((1, *item_shape)), graph.add(Unsqueeze(tuple(range(1, len(item_shape) + 1))), items))


def _for_reading(graph: Builder, items: Slot, sizes: Slot) -> Slot:
    """Prepare a list for reading items of the stated shape. Items that were never written are zeros."""
    shape = _item_shape(sizes)
    if items.shape is None and shape is not None:
        return graph.unknown(items, (None, *shape))
    if has_no_items(items, shape) and None in (shape or ()):
        graph.inexact("it reads a list whose items have no shape yet")
    return with_items(graph, items, shape)


def _for_writing(graph: Builder, items: Slot, item: Slot) -> Slot:
    items = with_items(graph, items, item.known_shape)
    if conflicts(items.known_shape[1:], item.shape):
        raise UnknownShapeError("the items of its list differ in shape")
    return items


def _new(layer: Layer, graph: Builder, length: Slot) -> Slot:
    shape = _item_shape(layer.input(0))
    zeros = expanded(graph, graph.scalar(0, layer.text("element_dtype")), reshape(graph, length, (1,)))
    return zeros if shape is None or None in shape else with_items(graph, zeros, shape)


@lowers("list_reserve")
def reserve(layer: Layer, graph: Builder) -> Slot:
    return _new(layer, graph, layer.input(1))


@lowers("list_empty")
def empty(layer: Layer, graph: Builder) -> Slot:
    layer.input(1)  # the maximum number of items
    return _new(layer, graph, graph.scalar(0, "int32"))


@lowers("list_from_tensor")
def from_tensor(layer: Layer, graph: Builder) -> Slot:
    layer.input(1)
    return graph.add(Identity(), layer.input(0))


@lowers("list_get")
def get(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Gather(), _for_reading(graph, layer.input(0), layer.input(2)), layer.input(1))


@lowers("list_set")
def set_(layer: Layer, graph: Builder) -> Slot:
    index, item = cast(graph, layer.input(1), "int64"), layer.input(2)
    items = _for_writing(graph, layer.input(0), item)
    if layer.flag("resize_if_index_out_of_bounds"):
        graph.explain("its list grows while the model runs")
        missing = graph.binary("max", graph.binary("sub", graph.binary("add", index, 1), _length(graph, items)), 0)
        is_last_side = graph.constant([axis == items.rank for axis in range(2 * items.rank)], "int64")
        items = padded_by(graph, items, graph.binary("mul", is_last_side, missing), (None, *items.known_shape[1:]))
    return compose.scatter(graph, items, reshape(graph, index, (1, 1)), graph.add(Unsqueeze((0,)), item))


@lowers("list_push")
def push(layer: Layer, graph: Builder) -> Slot:
    item = layer.input(1)
    return graph.add(Concat(0), _for_writing(graph, layer.input(0), item), graph.add(Unsqueeze((0,)), item))


@lowers("list_pop")
def pop(layer: Layer, graph: Builder) -> Sequence[Slot]:
    items = _for_reading(graph, layer.input(0), layer.input(1))
    return graph.add(Slice((Span(0, 0, -1),)), items), graph.add(Gather(), items, graph.scalar(-1, "int64"))


@lowers("list_stack")
def stack_(layer: Layer, graph: Builder) -> Slot:
    items, count = _for_reading(graph, layer.input(0), layer.input(1)), layer.integer("num_elements")
    if count < 0 or not items.shape or isinstance(items.shape[0], int):
        return graph.add(Identity(), items)
    return graph.add(OnnxOp("Identity", (resized(items.fact, (count, *items.shape[1:])),)), items)


@lowers("list_concat")
def concat(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Concatenate a list's items. The second output has the length of each item's first axis."""
    layer.ignore("element_shape")
    items = layer.inputs()[0]
    if items.rank < 2:
        raise UnknownShapeError("the items of its list have no shape yet")
    count, length = items.known_shape[:2]
    return graph.add(Flatten(0, 1), items), graph.add(Expand((count,)), graph.scalar(length, "int64"))


def _length(graph: Builder, items: Slot) -> Slot:
    return select(graph, graph.add(ShapeOf(), items), 0, 0)


@lowers("list_length")
def length(layer: Layer, graph: Builder) -> Slot:
    return cast(graph, _length(graph, layer.input()), "int32")
