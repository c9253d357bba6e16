"""Layers that make a tensor: constants, fills, ranges and random numbers."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from netloupe.formats.coreml.network.lower.operands import REAL, real, weight
from netloupe.formats.coreml.network.lower.reshaping import target_shape, to_target
from netloupe.model import Fact
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Expand, Layer, Range, Slot, Unsqueeze
from netloupe.ops.compose import reshape
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.shapes import replace_dim
from netloupe.rules import Lowerings

lowers = Lowerings()

_MAX_SIZES = 16
"""Most elements of a constant that may be sizes, axes or amounts, and is therefore read."""
_FORMS = ("Static", "Dynamic", "Like")
_RANDOM = "it draws random numbers"


@lowers("LoadConstant", "LoadConstantND")
def constant(layer: Layer, graph: Builder) -> Slot:
    x = weight(layer, "data")
    if (element_count(x.shape) or 0) <= _MAX_SIZES and not any(t.quantization for t in layer.node.stored_weights or ()):
        x = replace(x, fact=replace(x.fact, contents=layer.weight_numbers(x)))
    return graph.add(Unsqueeze((0, 1)), x) if layer.operator.rule == "LoadConstant" else x


@lowers(*(f"Fill{form}" for form in _FORMS))
def fill(layer: Layer, graph: Builder) -> Slot:
    return to_target(layer, graph, graph.scalar(layer.real("value"), REAL), 0, Expand)


@lowers("RangeStatic", "RangeDynamic")
def count(layer: Layer, graph: Builder) -> Slot:
    def bound(index: int, name: str) -> Slot:
        stated, given = layer.real(name, 0), layer.optional_input(index)
        return reshape(graph, real(graph, given), ()) if given else graph.scalar(stated, REAL)

    graph.explain("its bounds are computed while it runs")
    return graph.add(Range(), bound(1, "startValue"), bound(0, "endValue"), bound(2, "stepSizeValue"))


@lowers(*(f"Random{name}{form}" for name in ("Normal", "Uniform", "Bernoulli") for form in _FORMS))
def random(layer: Layer, graph: Builder) -> Sequence[Slot]:
    graph.explain(COMPUTED_SIZES)
    return graph.opaque(_RANDOM, [layer.optional_input(0)], Fact(target_shape(layer, 0), REAL))


@lowers("CategoricalDistribution")
def categorical(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.input()
    return graph.opaque(_RANDOM, [x], Fact(replace_dim(x.known_shape, -1, layer.integer("numSamples")), REAL))
