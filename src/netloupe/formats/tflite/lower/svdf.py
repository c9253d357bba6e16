"""SVDF, a filter over features and then over time, as keyword spotters use."""

from __future__ import annotations

from netloupe.formats.tflite.lower.activations import CLAMPS, FUSED
from netloupe.formats.tflite.lower.products import HYBRID_ROUNDING
from netloupe.formats.tflite.lower.states import State
from netloupe.ops import (
    Activation,
    Builder,
    Clip,
    Concat,
    Dense,
    Identity,
    Layer,
    Reduce,
    Slice,
    Slot,
    Span,
    Unary,
    Unsqueeze,
)
from netloupe.ops.compose import reshape
from netloupe.ops.dims import per_group, product, total
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("svdf")
def svdf(layer: Layer, graph: Builder) -> Slot:
    """SVDF: each filter keeps its latest results and weights them by age. `rank` filters add up to one output."""
    layer.ignore(HYBRID_ROUNDING)
    x, by_feature, by_age = map(layer.input, range(3))
    (batch, _), (filters, memory), rank = with_rank(x.shape, 2), with_rank(by_age.shape, 2), layer.integer("rank")
    units, state = per_group(filters, rank, "filters"), State(layer, graph, 4, batch, filters, memory)
    newest = graph.add(Dense(), x if x.shape else graph.unknown(x, (None, None)), by_feature)
    inputs = layer.node.inputs
    if (codes := inputs[4].quantization) and (bounds := codes.real_range):  # the state is stored as codes
        steps = graph.add(Unary("round"), graph.binary("div", graph.add(Clip(*bounds), newest), codes.scale[0]))
        newest = graph.binary("mul", steps, codes.scale[0])
    remembered = graph.add(Concat(2), graph.add(Slice((Span(2, 1),)), state.slot), graph.add(Unsqueeze((2,)), newest))
    state.write(remembered)
    weighed = reshape(graph, graph.binary("mul", remembered, by_age), (-1, units, product((rank, memory))))
    result = graph.add(Reduce("sum", (2,)), weighed)
    if bias := layer.optional_input(3):
        result = graph.binary("add", result, bias)
    graph.macs = total((graph.macs, product((batch, filters, memory))))
    activation = layer.choice(FUSED, {**CLAMPS, "NONE": Identity(), "TANH": Activation("tanh")}, Identity())
    # The integer kernel demands a fused ReLU, and then does not apply it.
    return result if inputs[0].quantization else graph.add(activation, result)
