"""Reading and writing elements by their indices, and masking matrices."""

from __future__ import annotations

from netloupe.formats.coreml.network.lower.operands import REAL, data, indices, require_rank
from netloupe.ops import (
    Builder,
    Gather,
    GatherElements,
    GatherND,
    Layer,
    OneHot,
    Slot,
    Transpose,
    Unary,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import at_least_vector, positions, scatter
from netloupe.ops.shapes import axis_index
from netloupe.rules import Lowerings

lowers = Lowerings()

_MODES = dict(enumerate(("", "add", "sub", "mul", "div", "max", "min")))


@lowers("Gather")
def gather(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Gather(layer.integer("axis")), data(layer, graph), indices(layer, graph, 1))


@lowers("GatherND")
def gather_nd(layer: Layer, graph: Builder) -> Slot:
    return at_least_vector(graph, graph.add(GatherND(), data(layer, graph), indices(layer, graph, 1)))


@lowers("GatherAlongAxis")
def gather_along_axis(layer: Layer, graph: Builder) -> Slot:
    return graph.add(GatherElements(layer.integer("axis")), data(layer, graph), indices(layer, graph, 1))


def _updates(layer: Layer, graph: Builder) -> tuple[Slot, str]:
    """And how they are combined with what is there. ONNX can't subtract or divide."""
    updates, mode = data(layer, graph, 2), layer.choice("mode", _MODES, "")
    if mode in ("sub", "div"):
        return graph.add(Unary("neg" if mode == "sub" else "reciprocal"), updates), "add" if mode == "sub" else "mul"
    return updates, mode


@lowers("ScatterND", "ScatterAlongAxis")
def scatter_elements(layer: Layer, graph: Builder) -> Slot:
    updates, mode = _updates(layer, graph)
    axis = layer.optional_integer("axis")
    return scatter(graph, data(layer, graph), indices(layer, graph, 1), updates, axis=axis, reduction=mode)


@lowers("Scatter")
def scatter_slices(layer: Layer, graph: Builder) -> Slot:
    x, places, (updates, mode) = data(layer, graph), indices(layer, graph, 1), _updates(layer, graph)
    axis = axis_index(layer.integer("axis"), x.rank)

    def moved(value: Slot, first: int, count: int) -> Slot:
        """With `count` axes from `first` on in front."""
        order = (*range(first, first + count), *range(first), *range(first + count, value.rank))
        return graph.add(Transpose(order), value) if first and count else value

    coordinates = graph.add(Unsqueeze((-1,)), places)
    written = scatter(graph, moved(x, axis, 1), coordinates, moved(updates, axis, places.rank), reduction=mode)
    return moved(written, 1, axis)


@lowers("OneHot")
def one_hot(layer: Layer, graph: Builder) -> Slot:
    stated, given = layer.integer("oneHotVectorSize"), layer.optional_input(1)
    op = OneHot((graph.dims(given) or (None,))[0] if given else stated, layer.integer("axis"))
    off, on = (graph.scalar(layer.real(name), REAL) for name in ("offValue", "onValue"))
    return graph.add(op, indices(layer, graph, 0), off, on)


@lowers("MatrixBandPart", "UpperTriangular", "LowerTriangular")
def band(layer: Layer, graph: Builder) -> Slot:
    """Keeps the elements whose column less their row lies between two bounds."""
    x = data(layer, graph)
    require_rank(x, 2)
    if layer.defines("k"):
        low, high = (
            (layer.integer("k"), None) if layer.operator.rule == "UpperTriangular" else (None, layer.integer("k"))
        )
    else:
        below, above = layer.integer("numLower"), layer.integer("numUpper")
        low, high = -below if below >= 0 else None, above if above >= 0 else None
    rows, columns = (positions(graph, size) for size in x.known_shape[-2:])
    offsets, zero = graph.binary("sub", columns, graph.add(Unsqueeze((1,)), rows)), graph.scalar(0, REAL)
    if low is not None:
        x = graph.add(Where(), graph.binary("greater_equal", offsets, low), x, zero)
    return x if high is None else graph.add(Where(), graph.binary("less_equal", offsets, high), x, zero)
