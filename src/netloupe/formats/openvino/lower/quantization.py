"""FakeQuantize, and the last layer of a weight's decompression."""

from __future__ import annotations

import math

from netloupe.dialects.tensorflow.operands import single_number
from netloupe.model import Details
from netloupe.model.dtypes import as_float32
from netloupe.ops import Builder, Clip, Dequantize, Layer, Quantize, ShapeError, Slot, Unary, Where
from netloupe.ops.compose import cast, divide_unless_zero, reshape
from netloupe.rules import Lowerings

lowers = Lowerings()

_ZERO_SLACK = 1e-4
"""How far, in steps, a float32 range may be from having a level exactly at zero."""


@lowers("decompressed")
def decompressed(layer: Layer, graph: Builder) -> Slot:
    """A decompressed weight. The reader has attached its scales, so it is compared and converted as quantised."""
    layer.inputs()
    layer.ignore(*layer.stated_names)
    shape = layer.node.outputs[0].stored_shape if layer.kind == "reshape" else layer.input().shape
    return reshape(graph, layer.weight(0, dtype="float32"), shape or ())


def _as_codes(graph: Builder, x: Slot, low: float, high: float, levels: int) -> Slot | None:
    """A Quantize and a Dequantize, if the levels are those of 8 bits and one of them is zero."""
    scale = as_float32((high - low) / (levels - 1))
    if levels not in (255, 256) or not 0 < scale < math.inf:
        return None
    zero = round(-low / scale)
    if not 0 <= zero < levels or abs(zero + low / scale) > _ZERO_SLACK:
        return None
    # Symmetric ranges are int8 in every other format.
    dtype, zero = ("int8", 0) if zero == levels // 2 else ("uint8", zero)
    x = graph.add(Clip(low, high), x) if levels < 256 else x
    settings = graph.scalar(scale, "float32"), graph.scalar(zero, dtype)
    return graph.add(Dequantize(), graph.add(Quantize(dtype), x, *settings), *settings)


@lowers("fake_quantize")
def fake_quantize(layer: Layer, graph: Builder) -> Slot:
    """FakeQuantize, computed in float32 as the runtime does even for float16."""
    layer.choice("auto_broadcast", {"numpy": True, "none": True}, True)
    given, levels = [layer.input(index) for index in range(5)], layer.integer("levels")
    if not 2 <= levels <= 2**32:
        details: Details = {"attribute": "levels", "value": levels, "minimum": 2}
        raise ShapeError(f"can't round to {levels} levels", "invalid-attribute", details=details)
    x, (first, last, *results) = cast(graph, given[0], "float32"), map(single_number, given[1:])
    is_plain = first is not None and last is not None and [first, last] == results
    if is_plain and (rounded := _as_codes(graph, x, first or 0, last or 0, levels)):
        return cast(graph, rounded, given[0].dtype)
    low, high, out_low, out_high = (cast(graph, each, "float32") for each in given[1:])
    share = divide_unless_zero(graph, graph.binary("sub", x, low), graph.binary("sub", high, low))
    level = graph.add(Unary("round"), graph.binary("mul", share, levels - 1))
    step = graph.binary("div", graph.binary("sub", out_high, out_low), levels - 1)
    y = graph.binary("add", graph.binary("mul", level, step), out_low)
    # The ends of a range may be equal, as for one bit, or the wrong way round.
    y = graph.add(Where(), graph.binary("greater", x, graph.binary("max", low, high)), out_high, y)
    y = graph.add(Where(), graph.binary("less_equal", x, graph.binary("min", low, high)), out_low, y)
    return cast(graph, graph.named(y, x.fact.axes), given[0].dtype)
