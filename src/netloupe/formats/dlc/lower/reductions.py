"""Layers that reduce or select from all elements along some axes."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.dlc.lower.common import integer, integers
from netloupe.ops import ArgReduce, Builder, Layer, Reduce, Slot, TopK
from netloupe.ops.compose import at_least_vector, moments
from netloupe.ops.reductions import REDUCTIONS_BY_KIND
from netloupe.rules import Lowerings

lowers = Lowerings()

_UNKNOWN_FUNCTION = "its type of reduction is not known"


def _index_of_extreme(layer: Layer, graph: Builder, axis: int, keeps_axis: bool) -> Slot:
    # The catalogue calls every type but the minimum "argmax".
    if layer.text("arg_type", layer.text("op", "argmax")).lower() not in ("argmax", "argmin"):
        graph.inexact(_UNKNOWN_FUNCTION)
    return graph.add(ArgReduce("min" if layer.kind == "argmin" else "max", axis, keeps_axis), layer.input())


@lowers("reduce")
def reduce(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, kind, keeps_axes = layer.input(), layer.kind, layer.flag("keep_dims")
    axes = integers(layer, "axes" if "axes" in layer.stated_names else "axis")
    if not axes:
        graph.inexact("it is not known what it does without axes")
    if kind == "moments":
        results = list(moments(graph, x, axes, keeps_axes))
    elif kind in ("argmax", "argmin") and len(axes) == 1:
        results = [_index_of_extreme(layer, graph, axes[0], keeps_axes)]
    else:
        if kind not in REDUCTIONS_BY_KIND:
            graph.inexact(_UNKNOWN_FUNCTION)
        results = [graph.add(Reduce(REDUCTIONS_BY_KIND.get(kind, "sum"), axes, keeps_axes), x)] * layer.output_count
    return [at_least_vector(graph, result) for result in results]


@lowers("top_k")
def top_k(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return graph.add_all(TopK(integer(layer, "k"), -1, layer.flag("largest", True)), layer.input())
