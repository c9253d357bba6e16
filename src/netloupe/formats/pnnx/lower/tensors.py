"""Operators that make a tensor from sizes, or give sizes."""

from __future__ import annotations

from netloupe.dialects.aten import tensors
from netloupe.dialects.aten.arithmetic import Operand, dtype_of
from netloupe.dialects.aten.lower.arguments import integer, operand, required_operand, sizes, stated_dtype
from netloupe.model import Fact
from netloupe.ops import Builder, Layer, Slot
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("size")
def size(layer: Layer, graph: Builder) -> Slot:
    return tensors.size(graph, layer.input(), integer(layer, graph, "dim") if layer.states("dim") else None)


def _filling(layer: Layer) -> Operand:
    if layer.alias == "Tensor.fill":
        return required_operand(layer, "value", 1)
    return required_operand(layer, "fill_value") if "full" in layer.alias else float("ones" in layer.alias)


@lowers("fill")
def fill(layer: Layer, graph: Builder) -> Slot:
    """A method, such as `new_zeros`, takes its input's type."""
    value, is_method = _filling(layer), layer.alias.startswith("Tensor.")
    dtype = stated_dtype(layer, layer.input().dtype if is_method else dtype_of(value))
    return tensors.full(graph, sizes(layer, graph, "size", int(is_method)), value, dtype)


@lowers("fill_like")
def fill_like(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    dtype = stated_dtype(layer, x.dtype)
    if x.shape is None:
        return graph.opaque("the shape of its input is not known", [x], Fact(None, dtype))[0]
    return tensors.full(graph, x.shape, _filling(layer), dtype)


@lowers("arange")
def arange(layer: Layer, graph: Builder) -> Slot:
    start, end, step = operand(layer, "start"), required_operand(layer, "end", 0), operand(layer, "step")
    graph.explain("its bounds are not fixed until the model runs")
    return tensors.arange(graph, start or 0, end, 1 if step is None else step, stated_dtype(layer, None))
