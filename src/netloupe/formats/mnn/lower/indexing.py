"""Reading and writing elements by their positions."""

from __future__ import annotations

from netloupe.dialects.tensorflow.operands import expanded, integers_at
from netloupe.formats.mnn.lower.operands import BY_DATA
from netloupe.formats.mnn.schema import runtime_type
from netloupe.model import Fact
from netloupe.ops import Builder, Concat, Gather, GatherElements, GatherND, Layer, OnnxOp, Slot, Transpose
from netloupe.ops.compose import cast
from netloupe.ops.compose.indexing import band, scatter_with
from netloupe.ops.shapes import axis_index, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_REDUCTIONS = {"NONE": "update", "ADD": "add", "SUB": "sub", "MUL": "mul", "MINIMUM": "min", "MAXIMUM": "max"}


def _axis_at(layer: Layer, index: int) -> int:
    return integers_at(layer, index, 1)[0] if layer.input_count > index else 0


@lowers("gather")
def gather(layer: Layer, graph: Builder) -> Slot:
    """Gather. With one input, it reads a table shared with a dense layer, and states only that table's shape."""
    if layer.input_count == 1 and layer.states("dims"):
        table, indices = Fact(layer.integers("dims"), runtime_type(layer.integer("dtype"))), layer.input()
        return graph.opaque("its table is another layer's", [indices], *Gather().infer(table, indices.fact).outputs)[0]
    given = _axis_at(layer, 2)
    return graph.add(Gather(layer.integer("axis") if layer.states("axis") else given), layer.input(0), layer.input(1))


@lowers("gather_nd")
def gather_nd(layer: Layer, graph: Builder) -> Slot:
    return graph.add(GatherND(layer.integer("axis")), layer.input(0), layer.input(1))


@lowers("gather_elements")
def gather_elements(layer: Layer, graph: Builder) -> Slot:
    x, indices, axis = layer.input(0), layer.input(1), _axis_at(layer, 2)
    if x.shape is not None:
        axis_index(axis, len(with_rank(indices.shape, x.rank)))
    return graph.add(GatherElements(axis), x, indices)


@lowers("scatter_nd")
def scatter_nd(layer: Layer, graph: Builder) -> Slot:
    indices, updates, sizes = map(layer.input, range(3))
    x = layer.optional_input(3) or expanded(graph, graph.scalar(0, updates.dtype), sizes)
    mode = layer.choice("opType", _REDUCTIONS, "update")
    if mode == "update" and (picks := _picks(x, indices, updates)):
        return graph.add(Gather(), graph.add(Concat(0), x, updates), graph.constant(picks, "int32"))
    return scatter_with(graph, x, indices, updates, mode)


def _picks(x: Slot, indices: Slot, updates: Slot) -> list[int] | None:
    """A scatter into a short list, as indices into the list followed by its updates.

    Converters from 2020 and 2021 build the bounds of each slice in this way, and the shapes depend on them.
    """
    places, old = indices.fact.contents or (), x.fact.contents or ()
    if (x.shape, indices.shape, updates.shape) != ((len(old),), (len(places), 1), (len(places),)):
        return None
    sources = {place: len(old) + index for index, place in enumerate(places)}
    is_inside = all(place in range(len(old)) for place in places)
    return [sources.get(place, place) for place in range(len(old))] if is_inside else None


@lowers("scatter_elements")
def scatter_elements(layer: Layer, graph: Builder) -> Slot:
    x, indices, updates = map(layer.input, range(3))
    return scatter_with(graph, x, indices, updates, layer.choice("opType", _REDUCTIONS, "update"), _axis_at(layer, 3))


@lowers("non_zero")
def non_zero(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    graph.explain(BY_DATA)
    if not x.shape:
        return graph.opaque("the shape of its input is not known", [x], Fact((None, None), "int32"))[0]
    found = graph.add(OnnxOp("NonZero", (Fact((x.rank, None), "int64"),)), graph.binary("greater", x, 0))
    return cast(graph, graph.add(Transpose((1, 0)), found), "int32")


@lowers("band")
def band_(layer: Layer, graph: Builder) -> Slot:
    """Keep a band of a matrix. A negative bound keeps the whole triangle on that side."""
    (below,), (above,) = integers_at(layer, 1, 1), integers_at(layer, 2, 1)
    return band(graph, layer.input(), -below if below >= 0 else None, above if above >= 0 else None)
