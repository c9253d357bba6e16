"""pnnx's slices, which may cover several axes, and its lists of indices."""

from __future__ import annotations

from netloupe.dialects.aten import indexing, scattering
from netloupe.dialects.aten.indexing import Pick
from netloupe.dialects.aten.lower.arguments import (
    for_each,
    integers,
    keeps_shape,
    optional_sizes,
)
from netloupe.dialects.aten.lower.indexing import gather
from netloupe.formats.pnnx.lower.formulas import WHOLE_AXIS, index_list, lower_formula
from netloupe.model import Dim
from netloupe.ops import END, Builder, Layer, Slot, Span, UnknownShapeError
from netloupe.ops.shapes import axis_index
from netloupe.rules import Lowerings

lowers = Lowerings()

_UNSET = 2**31 - 1
"""As a slice's end, this means the end of the axis. As the index to select, it means none."""


def _subscripts(layer: Layer, graph: Builder) -> list[Span | Pick]:
    """The layer's slice or index for each axis. pnnx merges several axes into one layer with plural setting names."""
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
    return scattering.overwrite(graph, layer.input(), parts, layer.input(1))


@lowers("index")
def index(layer: Layer, graph: Builder) -> Slot:
    if layer.alias in ("torch.gather", "torch.index_select"):
        return gather(layer, graph)
    x = layer.input()
    if layer.states("expr"):
        terms = lower_formula(layer, graph)
        indices = index_list(graph, terms if isinstance(terms, list) else [terms])
    else:
        indices = layer.input(1)
    if indices.fact.items is None:
        raise UnknownShapeError("its indices are in a form that is not known")
    if any(item.dtype in ("bool", "uint8") for item in indices.fact.items):
        raise UnknownShapeError(indexing.DEPENDS_ON_DATA)
    dims = [axis_index(axis, x.rank) for axis, item in enumerate(indices.fact.items) if item != WHOLE_AXIS]
    return indexing.index(graph, x, dims, indices)
