"""Operators that read or overwrite a part of a tensor."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import indexing, movement
from netloupe.dialects.aten.indexing import Pick
from netloupe.dialects.aten.lower.arguments import (
    for_each,
    integer,
    integers,
    keeps_shape,
    optional_sizes,
    required_parameter,
    size,
)
from netloupe.formats.pnnx.lower.formulas import WHOLE_AXIS, index_list, lower_formula
from netloupe.model import Dim, Fact
from netloupe.ops import END, Builder, Gather, GatherElements, Layer, Slot, Span, UnknownShapeError
from netloupe.ops.compose import reshape, unstack
from netloupe.ops.shapes import axis_index, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_UNSET = 2**31 - 1
"""As the end of a slice, the end of the axis. As the index to select, none."""


def _subscripts(layer: Layer, graph: Builder) -> list[Span | Pick]:
    """pnnx joins the slices of several axes into one layer, whose settings then have names in the plural."""
    axes = integers(layer, graph, "dims" if layer.states("dims") else "dim")

    def setting(name: str, default: int) -> tuple[Dim, ...]:
        stated = optional_sizes(layer, graph, f"{name}s") or optional_sizes(layer, graph, name)
        return for_each(name, stated or (default,), len(axes))

    settings = setting("start", 0), setting("end", END), setting("step", 1), setting("select", _UNSET)
    parts: list[Span | Pick] = []
    for axis, start, end, step, position in zip(axes, *settings, strict=True):
        if position != _UNSET:
            parts.append(Pick(axis, position))
        elif step == 0:
            graph.inexact("it does not say which index it selects")
            parts.append(Pick(axis, None))
        elif isinstance(step, int):
            parts.append(Span(axis, start, END if end == _UNSET else end, step))
        else:
            raise UnknownShapeError("its step is not fixed until the model runs")
    return parts


@lowers("slice")
def slice_(layer: Layer, graph: Builder) -> Slot:
    return indexing.subscript(graph, layer.input(), _subscripts(layer, graph))


@lowers("overwrite")
@keeps_shape
def overwrite(layer: Layer, graph: Builder) -> Slot:
    parts = [] if layer.alias == "Tensor.copy" else _subscripts(layer, graph)
    return indexing.overwrite(graph, layer.input(), parts, layer.input(1))


@lowers("narrow")
def narrow(layer: Layer, graph: Builder) -> Slot:
    bounds = size(layer, graph, "start"), size(layer, graph, "length")
    return movement.narrow(graph, layer.input(), integer(layer, graph, "dim"), *bounds)


@lowers("select")
def select(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, dim = layer.input(), integer(layer, graph, "dim", 0)
    if layer.kind == "unstack":
        return unstack(graph, x, dim, layer.output_count)
    positions = optional_sizes(layer, graph, "index", 1)
    if not positions:
        graph.inexact("it does not say which index it selects")
    return [indexing.pick(graph, x, dim, positions[0] if positions else None)] * layer.output_count


@lowers("index")
def index(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    if layer.alias in ("torch.gather", "torch.index_select"):
        dim, indices = integer(layer, graph, "dim"), layer.input(1)
        size_along(x.shape, dim)
        if layer.alias == "torch.gather":
            return graph.add(GatherElements(dim), x, indices)
        return graph.add(Gather(dim), x, reshape(graph, indices, (1,)) if indices.shape == () else indices)
    if layer.states("expr"):
        terms = lower_formula(layer, graph)
        indices = index_list(graph, terms if isinstance(terms, list) else [terms])
    else:
        indices = layer.input(1)
    if indices.fact.items is None:
        raise UnknownShapeError("its indices are in a form that is not known")
    if any(item.dtype in ("bool", "uint8") for item in indices.fact.items):
        raise UnknownShapeError("the size depends on the data")
    dims = [axis_index(axis, x.rank) for axis, item in enumerate(indices.fact.items) if item != WHOLE_AXIS]
    return indexing.index(graph, x, dims, indices)


@lowers("embedding")
def embedding(layer: Layer, graph: Builder) -> Slot:
    indices, width = layer.input(), layer.optional_integer("embedding_dim")
    table = required_parameter(layer, "weight", 1, (None, width))
    rows = graph.add(Gather(), table, indices)
    if rows.dtype:
        return rows
    return graph.opaque("the type of its weight is not known", [indices], Fact(rows.shape, "float32"))[0]
