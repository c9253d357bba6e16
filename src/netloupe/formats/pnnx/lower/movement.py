"""pnnx's reshape, whose sizes mean what they do in ONNX."""

from __future__ import annotations

from netloupe.dialects.aten.lower import movement
from netloupe.dialects.aten.lower.arguments import sizes
from netloupe.ops import Builder, Layer, Reshape, Slot
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("reshape")
def reshape(layer: Layer, graph: Builder) -> Slot:
    """Reshape. A stated 0 copies the input's size, as in ONNX, from which pnnx also converts."""
    if layer.alias == "Tensor.reshape_as":
        return movement.reshape(layer, graph)
    x, shape = layer.input(), sizes(layer, graph, "shape", 1)
    return graph.add(Reshape(shape, copies_zeros=0 in shape and 0 not in (x.shape or ())), x)
