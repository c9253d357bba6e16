"""Reductions that start from a given value, over whole axes or over windows, as StableHLO has them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.dialects.tensorflow.operands import integers_at, pairs
from netloupe.dialects.tensorflow.padding import padded
from netloupe.formats.tflite.lower.padding import spread
from netloupe.formats.tflite.lower.stablehlo import for_each_axis
from netloupe.ops import Builder, Gather, Layer, Reduce, Slot, Window
from netloupe.ops.compose import reshape, window_indices
from netloupe.ops.pointwise import BinaryFunction
from netloupe.ops.reductions import ReduceFunction
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_REDUCTIONS: Mapping[BinaryFunction, ReduceFunction] = {
    "add": "sum",
    "mul": "prod",
    "max": "max",
    "min": "min",
    "and": "min",
    "or": "max",
}
_FUNCTIONS: Mapping[str, BinaryFunction] = {
    "ADD": "add",
    "MUL": "mul",
    "MAXIMUM": "max",
    "MINIMUM": "min",
    "ALL": "and",
    "ANY": "or",
}


def _function_of_body(layer: Layer, graph: Builder) -> BinaryFunction:
    layer.ignore("body_subgraph_index")
    body = layer.node.subgraphs.get("body")
    if body and len(body.nodes) == 1 and len(body.inputs) == 2 and layer.output_count == 1:
        (node,) = body.nodes
        is_whole = set(node.inputs) == set(body.inputs) and list(node.outputs) == list(body.outputs)
        is_logical = layer.input(0).dtype == "bool"
        for function in _REDUCTIONS:
            if node.kind == function and is_whole and not node.activation and is_logical == (function in ("and", "or")):
                return function
    graph.inexact("its body is no plain sum, product, maximum or minimum")
    return "add"


def _initial(layer: Layer, graph: Builder) -> Slot:
    """The first initial value. A reduction's initial values follow its inputs, one for each."""
    return reshape(graph, layer.input(max(layer.output_count, 1)), ())


def _over_windows(graph: Builder, x: Slot, function: BinaryFunction, windows: Sequence[Window]) -> Slot:
    """Reduce over sliding windows, one axis at a time, by gathering each window's elements."""
    for axis, (window, size) in enumerate(zip(windows, with_rank(x.known_shape, len(windows)), strict=True)):
        if (window.kernel, window.stride) != (1, 1):
            indices = window_indices(graph, window, window.output_size(size))
            x = graph.add(Reduce(_REDUCTIONS[function], (axis + 1,)), graph.add(Gather(axis), x, indices))
    return x


@lowers("hlo_reduce")
def reduce(layer: Layer, graph: Builder) -> Sequence[Slot]:
    function = _function_of_body(layer, graph)
    reduced = graph.add(Reduce(_REDUCTIONS[function], layer.integers("dimensions")), layer.input(0))
    return [graph.binary(function, reduced, _initial(layer, graph))] * layer.output_count


@lowers("hlo_reduce_window")
def reduce_window(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, initial, function = layer.input(0), _initial(layer, graph), _function_of_body(layer, graph)
    names = "base_dilations", "window_dimensions", "window_strides", "window_dilations"
    gaps, *settings = (for_each_axis(layer, name, x.rank) for name in names)
    x = padded(graph, spread(graph, x, gaps, initial), pairs(for_each_axis(layer, "padding", 2 * x.rank, 0)), initial)
    result = graph.binary(function, _over_windows(graph, x, function, list(map(Window, *settings))), initial)
    return [result] * layer.output_count


@lowers("reduce_window")
def reduce_window_by_operands(layer: Layer, graph: Builder) -> Slot:
    x, function = layer.input(0), layer.choice("reduce_function", _FUNCTIONS, "add")
    windows = list(map(Window, *(integers_at(layer, index, x.rank) for index in (2, 3, 4))))
    return graph.binary(function, _over_windows(graph, x, function, windows), _initial(layer, graph))
