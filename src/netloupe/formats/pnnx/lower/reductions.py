"""Reductions, and their like."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.dialects.aten import arithmetic, reductions
from netloupe.dialects.aten.lower.arguments import integer, integers, keeps_shape, size, stated_dtype
from netloupe.ops import Builder, Layer, Slot, TopK, Unary
from netloupe.ops.compose import cast
from netloupe.ops.reductions import ReduceFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_FUNCTIONS: Mapping[str, ReduceFunction] = {
    "torch.mean": "mean",
    "torch.sum": "sum",
    "torch.prod": "prod",
    "torch.amax": "max",
    "torch.max": "max",
    "torch.amin": "min",
    "torch.min": "min",
    "torch.logsumexp": "log_sum_exp",
}


@lowers("reduce")
def reduce(layer: Layer, graph: Builder) -> Sequence[Slot]:
    name, x = layer.alias, layer.input()
    if name in ("torch.max", "torch.min") and layer.input_count == 2 and not layer.operator.inputs[1:]:
        return [arithmetic.binary(graph, "maximum" if name == "torch.max" else "minimum", x, layer.input(1))]
    x = cast(graph, x, stated_dtype(layer, None))
    dims, keepdim = integers(layer, graph, "dim", ()) or None, layer.flag("keepdim")
    if name in ("torch.argmax", "torch.argmin"):
        return [_indices(layer, graph, x)]
    if name in ("torch.var", "torch.std"):
        correction = layer.real("correction" if layer.states("correction") else "unbiased", 1)
        variance = reductions.var(graph, x, dims, correction, keepdim)
        return [variance if name == "torch.var" else graph.add(Unary("sqrt"), variance)]
    if name == "torch.norm":
        return [reductions.norm(graph, x, 2 if layer.raw("p") == "fro" else layer.real("p", 2), dims, keepdim)]
    result = reductions.reduce(graph, _FUNCTIONS.get(name, "max"), x, dims, keepdim)
    if name in ("torch.max", "torch.min") and layer.output_count > 1:
        return [result, _indices(layer, graph, x)]
    return [result] * layer.output_count


def _indices(layer: Layer, graph: Builder, x: Slot) -> Slot:
    dim = integer(layer, graph, "dim") if integers(layer, graph, "dim", ()) else None
    return reductions.arg_reduce(graph, x, layer.alias.endswith("max"), dim, layer.flag("keepdim"))


@lowers("top_k")
def top_k(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("sorted")  # without it, PyTorch promises no order
    op = TopK(size(layer, graph, "k"), integer(layer, graph, "dim", -1), layer.flag("largest", True))
    return graph.add_all(op, layer.input())


@lowers("cumulative_sum")
@keeps_shape
def cumulative_sum(layer: Layer, graph: Builder) -> Slot:
    return reductions.cumsum(graph, cast(graph, layer.input(), stated_dtype(layer, None)), integer(layer, graph, "dim"))
