"""Sequences of tensors. They have no shape, but `Fact.items` says what is known of each tensor in them."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.onnx.lower.kept import keep
from netloupe.formats.onnx.lower.operands import dim_of, dims_of, stated_dtype
from netloupe.model import Details, Dim, Fact
from netloupe.ops import Builder, Concat, Layer, ShapeError, Slot, Squeeze, Unsqueeze
from netloupe.ops.shapes import equal_shapes, replace_dim, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

NO_SHAPE = "it is a sequence of tensors, not one tensor"
_MAX_ITEMS = 1024
_UNKNOWN_LENGTH = (None,)
"""The `contents` of a sequence of unknown length. Its single item then gives only the element type."""


def _sequence(layer: Layer, graph: Builder, items: Sequence[Fact] | None, dtype: str | None) -> Sequence[Slot]:
    graph.explain(NO_SHAPE)
    if items is None or len(items) > _MAX_ITEMS:
        return keep(layer, graph, Fact(None, "sequence", contents=_UNKNOWN_LENGTH, items=(Fact(None, dtype),)))
    return keep(layer, graph, Fact(None, "sequence", items=tuple(Fact(item.shape, item.dtype) for item in items)))


def _items(layer: Layer) -> tuple[tuple[Fact, ...] | None, str | None]:
    """The items of the first input (`None` if their number is unknown), and their element type."""
    fact = layer.input().fact
    return None if fact.contents else fact.items, fact.items[0].dtype if fact.items else None


def _position(layer: Layer, index: int, default: int) -> int | None:
    slot = layer.optional_input(index)
    position = dim_of(slot) if slot else default
    return position if isinstance(position, int) else None


def _checked(position: int, items: Sequence[Fact]) -> int:
    if not -len(items) <= position < len(items):
        details: Details = {"value": position, "size": len(items)}
        raise ShapeError(f"position {position} is outside a sequence of {len(items)} tensors", details=details)
    return position % len(items)


@lowers("sequence_construct")
def construct(layer: Layer, graph: Builder) -> Sequence[Slot]:
    if not layer.input_count:
        return _sequence(layer, graph, (), stated_dtype(layer, "dtype") or "float32")
    return _sequence(layer, graph, [x.fact for x in layer.inputs()], layer.input().dtype)


@lowers("sequence_insert")
def insert(layer: Layer, graph: Builder) -> Sequence[Slot]:
    items, item = _items(layer)[0], layer.input(1).fact
    position = _position(layer, 2, len(items or ()))
    if items is None or position is None:
        return _sequence(layer, graph, None, item.dtype)
    return _sequence(layer, graph, [*items[:position], item, *items[position:]], item.dtype)


@lowers("sequence_erase")
def erase(layer: Layer, graph: Builder) -> Sequence[Slot]:
    (items, dtype), position = _items(layer), _position(layer, 1, -1)
    if items is None or position is None:
        return _sequence(layer, graph, None, dtype)
    position = _checked(position, items)
    return _sequence(layer, graph, items[:position] + items[position + 1 :], dtype)


@lowers("sequence_at")
def item_at(layer: Layer, graph: Builder) -> Sequence[Slot]:
    (items, dtype), position = _items(layer), _position(layer, 1, 0)
    if not items or (position is None and len(set(items)) > 1):
        graph.explain("it is an item of a sequence that is not known")
        return keep(layer, graph, Fact(None, dtype))
    return keep(layer, graph, items[_checked(position or 0, items)])


@lowers("sequence_length")
def length(layer: Layer, graph: Builder) -> Sequence[Slot]:
    items = _items(layer)[0]
    return keep(layer, graph, Fact((), "int64", contents=None if items is None else (len(items),)))


@lowers("split_to_sequence")
def split(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, given, axis = layer.input(), layer.optional_input(1), layer.integer("axis", 0)
    if x.shape is None or (sizes := _part_sizes(given, size_along(x.shape, axis))) is None:
        return _sequence(layer, graph, None, x.dtype)
    items = [Fact(replace_dim(x.shape, axis, size), x.dtype) for size in sizes]
    if not given and not layer.flag("keepdims"):
        items = [Squeeze((axis,)).infer(item).outputs[0] for item in items]
    return _sequence(layer, graph, items, x.dtype)


def _part_sizes(given: Slot | None, size: Dim) -> Sequence[Dim] | None:
    if given and given.shape != ():
        return dims_of(given)
    part = dim_of(given) if given else 1
    if not isinstance(size, int) or not isinstance(part, int) or part < 1 or size > part * _MAX_ITEMS:
        return None
    return [min(part, size - start) for start in range(0, size, part)]


@lowers("concat_from_sequence")
def concat(layer: Layer, graph: Builder) -> Sequence[Slot]:
    (items, dtype), axis = _items(layer), layer.integer("axis")
    if not items:
        graph.explain("it joins a sequence that is not known")
        return keep(layer, graph, Fact(None, dtype))
    if layer.flag("new_axis"):
        each = Fact(equal_shapes(item.shape for item in items), dtype)
        items = tuple(Unsqueeze((axis,)).infer(each).outputs) * len(items)
    return keep(layer, graph, *Concat(axis).infer(*items).outputs)
