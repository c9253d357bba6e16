"""InnerProduct, and the layers that only look up or return their weights."""

from __future__ import annotations

from netloupe.formats.caffe.lower.settings import width
from netloupe.formats.caffe.lower.weights import blobs
from netloupe.ops import Builder, Dense, Flatten, Gather, Identity, Layer, Reshape, Slot
from netloupe.ops.compose import cast
from netloupe.ops.shapes import axis_index, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("inner_product")
def inner_product(layer: Layer, graph: Builder) -> Slot:
    x, outputs, axis = layer.input(), width(layer, graph), layer.integer("axis", 1)
    if x.shape is None and axis == 1:
        x = graph.add(Reshape((0, -1), copies_zeros=True), x)
    elif x.shape is None or axis_index(axis, x.rank) < x.rank - 1:
        x = graph.add(Flatten(axis), x)
    features, is_transposed = size_along(x.shape, -1), layer.flag("transpose")
    weights = blobs(layer, weight=(features, outputs) if is_transposed else (outputs, features), bias=(outputs,))
    y = graph.add(Dense("io" if is_transposed else "oi"), x, weights["weight"], weights.get("bias"))
    return graph.named(y, "nc")


@lowers("embed")
def embed(layer: Layer, graph: Builder) -> Slot:
    x, outputs = layer.input(), width(layer, graph)
    weights = blobs(layer, weight=(width(layer, graph, "input_dim"), outputs), bias=(outputs,))
    rows = graph.add(Gather(), weights["weight"], cast(graph, x, "int64"))
    return graph.binary("add", rows, weights["bias"]) if "bias" in weights else rows


@lowers("parameter")
def parameter(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Identity(), blobs(layer, value=layer.integers("shape"))["value"])
