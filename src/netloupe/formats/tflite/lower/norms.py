"""Softmax and normalisation, all along the last axis."""

from __future__ import annotations

from netloupe.dialects.tensorflow import lrn_op
from netloupe.ops import Builder, Layer, LpNorm, Slot, Softmax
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
    return graph.add(lrn_op(layer.integer("radius"), *map(layer.real, ("alpha", "beta", "bias"))), layer.input())
