"""Operators that give Python numbers, such as sizes, or lists of them. An int is an int64, and a float a float64."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import arithmetic, tensors
from netloupe.dialects.aten.arithmetic import as_number, as_tensor, is_tensor
from netloupe.dialects.aten.indexing import pick
from netloupe.dialects.aten.lower.arguments import (
    by_function,
    first_operand,
    function_name,
    integers,
    items,
    open_size,
    open_sizes,
    operand,
    required_operand,
)
from netloupe.dialects.aten.sizes import as_vector, length_of
from netloupe.model import Fact
from netloupe.model.shape import conflicts
from netloupe.ops import Builder, Concat, Layer, Reduce, ShapeOf, Slot
from netloupe.ops.compose import reshape
from netloupe.ops.dims import product
from netloupe.rules import Lowerings

lowers = Lowerings()

_MEMORY_LAYOUT = "it tells how a tensor lies in memory, which is not known"
_CONVERSIONS = {"Int": "int64", "Float": "float64", "Bool": "bool"}


def _is_list(layer: Layer, name: str) -> bool:
    listed = items(layer, name)
    if len(listed) > 1 or (layer.states(name) and isinstance(layer.raw(name), list)):
        return True
    given = operand(layer, name) if listed and isinstance(listed[0], Slot) else None
    return isinstance(given, Slot) and not is_tensor(given) and len(given.shape or ()) == 1


def has_lists(layer: Layer) -> bool:
    """Whether an operator that also takes tensors is called with lists of integers."""
    return layer.op in ("add", "eq", "ne") and (_is_list(layer, "input") or _is_list(layer, "other"))


def _vector(layer: Layer, graph: Builder, name: str) -> Slot:
    listed = items(layer, name)
    if len(listed) == 1 and isinstance(listed[0], Slot) and listed[0].shape != ():
        return listed[0]
    return as_vector(graph, open_sizes(layer, graph, name))


def join_lists(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Concat(0), _vector(layer, graph, "input"), _vector(layer, graph, "other"))


def _are_equal(graph: Builder, x: Slot, y: Slot) -> Slot:
    if conflicts(x.shape, y.shape):
        return graph.scalar(False, "bool")
    if x.shape != y.shape or None in x.known_shape:
        return graph.opaque("whether its inputs have the same shape is not known", [x, y], Fact((), "bool"))[0]
    if 0 in x.known_shape:
        return graph.scalar(True, "bool")
    return graph.add(Reduce("min", None), arithmetic.binary(graph, "eq", x, y))


def are_equal_lists(layer: Layer, graph: Builder) -> Slot:
    return _are_equal(graph, _vector(layer, graph, "input"), _vector(layer, graph, "other"))


@lowers("equal_tensors")
def equal_tensors(layer: Layer, graph: Builder) -> Slot:
    return _are_equal(graph, layer.input(), layer.input(1))


@lowers("size")
def size(layer: Layer, graph: Builder) -> Slot:
    dims = integers(layer, graph, "dim", ())
    return tensors.size(graph, layer.input(), dims[0] if dims else None)


@lowers("rank")
def rank(layer: Layer, graph: Builder) -> Slot:
    return length_of(graph, graph.add(ShapeOf(), layer.input()), 0)


@lowers("element_count")
def element_count(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    count = None if x.shape is None else product(x.shape)
    return graph.add(Reduce("prod", None), graph.add(ShapeOf(), x)) if count is None else graph.scalar(count, "int64")


@lowers("length")
def length(layer: Layer, graph: Builder) -> Slot:
    """The length of a list, or of a tensor's first axis."""
    return length_of(graph, layer.input() if is_tensor(operand(layer, "input")) else _vector(layer, graph, "input"), 0)


@lowers("stride")
def stride(layer: Layer, graph: Builder) -> Slot:
    x, has_dim = layer.input(), bool(integers(layer, graph, "dim", ()))
    shape = () if has_dim else (None if x.shape is None else x.rank,)
    return graph.opaque(_MEMORY_LAYOUT, [x], Fact(shape, "int64"))[0]


@lowers("is_contiguous")
def is_contiguous(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return graph.opaque(_MEMORY_LAYOUT, [layer.input()], Fact((), "bool"))


@lowers("to_number")
def to_number(layer: Layer, graph: Builder) -> Slot:
    """Convert to a Python number. `item` and `prim::NumToTensor` keep it a bool, an int or a float."""
    given, dtype = first_operand(layer), _CONVERSIONS.get(function_name(layer))
    number = as_number(graph, given)
    return reshape(graph, as_tensor(graph, number, dtype), ())


@lowers("list_item")
def list_item(layer: Layer, graph: Builder) -> Slot:
    return pick(graph, _vector(layer, graph, "input"), 0, open_size(layer, graph, "index"))


@lowers("list_contains")
def list_contains(layer: Layer, graph: Builder) -> Slot:
    matches = arithmetic.binary(graph, "eq", _vector(layer, graph, "input"), required_operand(layer, "item"))
    return graph.scalar(False, "bool") if matches.shape == (0,) else graph.add(Reduce("max", None), matches)


@lowers("extreme_number")
def extreme_number(layer: Layer, graph: Builder) -> Slot:
    """Python's `max` or `min`, of two numbers or of a list."""
    is_max = by_function(layer, {"prim::max": True, "prim::min": False})
    if (other := operand(layer, "other")) is None:
        return graph.add(Reduce("max" if is_max else "min", None), _vector(layer, graph, "input"))
    pair = as_number(graph, first_operand(layer)), as_number(graph, other)
    return arithmetic.binary(graph, "maximum" if is_max else "minimum", *pair)
