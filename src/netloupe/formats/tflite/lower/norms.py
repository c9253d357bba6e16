"""Softmax and normalisation, all along the last axis."""

from __future__ import annotations

from netloupe.ops import LRN, Builder, Layer, LpNorm, Slot, Softmax
from netloupe.ops.compose import scaled
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("along_axis")
def softmax(layer: Layer, graph: Builder) -> Slot:
    x, beta = layer.input(), layer.real("beta", 1.0)
    return graph.add(Softmax(-1, log=layer.kind == "log_softmax"), scaled(graph, x, beta))


@lowers("l2_normalize")
def l2_normalize(layer: Layer, graph: Builder) -> Slot:
    return graph.add(LpNorm((-1,), epsilon=1e-6, epsilon_use="least_norm"), layer.input())


@lowers("lrn")
def lrn(layer: Layer, graph: Builder) -> Slot:
    """Its alpha is a factor on the sum of the squares, not on their mean."""
    size = 2 * layer.integer("radius") + 1
    return graph.add(
        LRN((-1,), size, layer.real("alpha") * size, layer.real("beta"), layer.real("bias")), layer.input()
    )
