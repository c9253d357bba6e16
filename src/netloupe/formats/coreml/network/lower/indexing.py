"""Reading and writing elements by their indices, and masking matrices."""

from __future__ import annotations

from netloupe.formats.coreml.network.lower.operands import REAL, data, indices
from netloupe.ops import Builder, Gather, GatherElements, GatherND, Layer, OneHot, Slot
from netloupe.ops.compose import at_least_vector
from netloupe.ops.compose.indexing import band, scatter_slices, scatter_with
from netloupe.rules import Lowerings

lowers = Lowerings()

_MODES = dict(enumerate(("update", "add", "sub", "mul", "div", "max", "min")))


@lowers("Gather")
def gather(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Gather(layer.integer("axis")), data(layer, graph), indices(layer, graph, 1))


@lowers("GatherND")
def gather_nd(layer: Layer, graph: Builder) -> Slot:
    return at_least_vector(graph, graph.add(GatherND(), data(layer, graph), indices(layer, graph, 1)))


@lowers("GatherAlongAxis")
def gather_along_axis(layer: Layer, graph: Builder) -> Slot:
    return graph.add(GatherElements(layer.integer("axis")), data(layer, graph), indices(layer, graph, 1))


@lowers("Scatter", "ScatterND", "ScatterAlongAxis")
def scatter(layer: Layer, graph: Builder) -> Slot:
    operands = data(layer, graph), indices(layer, graph, 1), data(layer, graph, 2)
    mode = layer.choice("mode", _MODES, "update")
    if layer.operator.rule == "Scatter":
        return scatter_slices(graph, *operands, layer.integer("axis"), mode)
    return scatter_with(graph, *operands, mode, layer.optional_integer("axis"))


@lowers("OneHot")
def one_hot(layer: Layer, graph: Builder) -> Slot:
    stated, given = layer.integer("oneHotVectorSize"), layer.optional_input(1)
    op = OneHot((graph.dims(given) or (None,))[0] if given else stated, layer.integer("axis"))
    off, on = (graph.scalar(layer.real(name), REAL) for name in ("offValue", "onValue"))
    return graph.add(op, indices(layer, graph, 0), off, on)


@lowers("MatrixBandPart")
def band_part(layer: Layer, graph: Builder) -> Slot:
    """Keep a band of a matrix. A negative number of diagonals keeps the whole triangle on that side."""
    below, above = layer.integer("numLower"), layer.integer("numUpper")
    return band(graph, data(layer, graph), -below if below >= 0 else None, above if above >= 0 else None)


@lowers("UpperTriangular", "LowerTriangular")
def triangle(layer: Layer, graph: Builder) -> Slot:
    x, diagonal = data(layer, graph), layer.integer("k")
    return (
        band(graph, x, diagonal, None) if layer.operator.rule == "UpperTriangular" else band(graph, x, None, diagonal)
    )
