"""Mixtures of experts. Only the experts that a token goes through count for its MACs."""

from __future__ import annotations

import math
from collections.abc import Mapping

from netloupe.formats.onnx.lower.activations import gated_swish
from netloupe.formats.onnx.lower.operands import named_input, ranked
from netloupe.formats.onnx.lower.quantized_weights import block_weight
from netloupe.formats.onnx.packed_layouts import expert_bits
from netloupe.model import Details, Dim
from netloupe.ops import (
    Activation,
    Builder,
    ExpertDense,
    Flatten,
    GatherElements,
    Layer,
    Reduce,
    ShapeError,
    Slice,
    Slot,
    Softmax,
    Span,
    TopK,
    Unary,
    Unsqueeze,
)
from netloupe.ops.compose import reshape, split_evenly, swap_axes
from netloupe.ops.dims import exact_quotient, is_at_most, product
from netloupe.ops.op import like
from netloupe.ops.pointwise import ActivationFunction
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_FUNCTIONS: Mapping[str, ActivationFunction] = {
    **dict.fromkeys(("relu", "relu2"), "relu"),
    **dict.fromkeys(("gelu", "geglu"), "gelu_tanh"),
    "silu": "swish",
}


def _route(layer: Layer, graph: Builder) -> tuple[Slot, Slot]:
    """Route the tokens.

    Returns each token's weight for each expert that it chooses, and the indices of those experts.
    """
    scores, active = ranked(layer.input(1), 2), layer.count("k", 1)
    if isinstance(experts := scores.known_shape[1], int) and not is_at_most(active, experts):
        details: Details = {"attribute": "k", "value": active, "maximum": experts}
        raise ShapeError(f"can't choose {active} of {experts} experts", "invalid-attribute", details=details)
    if layer.flag("use_sparse_mixer"):
        graph.inexact("it routes by the sparse mixer")
    shares, choices = graph.add_all(TopK(active), graph.add(Softmax(-1), scores))
    if given := named_input(layer, "router_weights"):
        shares = graph.add(GatherElements(1), given, choices)
    if layer.flag("normalize_routing_weights"):
        shares = graph.binary("div", shares, graph.add(Reduce("sum", (1,), keeps_axes=True), shares))
    return shares, choices


def _dense(layer: Layer, graph: Builder, number: int, x: Slot, choices: Slot) -> Slot:
    """Apply an expert matrix. It is stored as outputs × inputs, even where older files declare the axes reversed."""
    names = [port.name for port in layer.operator.inputs]
    index, features = names.index(f"fc{number}_experts_weights"), x.known_shape[2]
    kernel = layer.input(index)
    experts, *sizes = with_rank(kernel.shape, 3)
    count: Dim = product(sizes)
    is_quantized = layer.defines("expert_weight_bits")
    if is_quantized and kernel.dtype == "uint8":  # still packed: the reader could not unpack the codes
        count = exact_quotient(product((count, 8)), expert_bits(layer.node, number))
    outputs = exact_quotient(count, features) if isinstance(features, int) and features else None
    shape = (experts, *sizes) if outputs is None else (experts, outputs, features)
    if is_quantized:
        layer.ignore("quant_type", "weights_prepacked", "expert_weight_bits", f"fc{number}_expert_weight_bits")
        parts = (named_input(layer, f"fc{number}_{name}") for name in ("scales", "zero_points"))
        kernel = block_weight(layer, graph, index, shape, x.dtype, *parts)
    elif outputs is not None:
        kernel = reshape(graph, kernel, shape)
    return graph.add(ExpertDense(), x, kernel, named_input(layer, f"fc{number}_experts_bias"), choices)


def _activated(layer: Layer, graph: Builder, gate: Slot, up: Slot | None) -> Slot:
    name, fusion = layer.text("activation_type", "relu"), layer.integer("swiglu_fusion", 0)
    alpha, beta = layer.real("activation_alpha", 1), layer.real("activation_beta", 0)
    limit = layer.real("swiglu_limit", math.inf)
    # One matrix gives both gate and up; they are interleaved unless the file says otherwise.
    if up is None and name in ("swiglu", "geglu"):
        alternate = (graph.add(Slice((Span(-1, start, step=2),)), gate) for start in (0, 1))
        gate, up = split_evenly(graph, gate, -1, 2) if fusion == 2 else tuple(alternate)
    if up and name == "swiglu":
        return gated_swish(graph, gate, up, alpha, beta, limit)
    if name in _FUNCTIONS:
        gate = graph.add(Activation(_FUNCTIONS[name]), gate)
    elif name != "identity":
        graph.inexact(f"its activation {name:.60} is not known")
    gate = graph.add(Unary("square"), gate) if name == "relu2" else gate
    return graph.binary("mul", gate, up) if up else gate


@lowers("mixture_of_experts", "quantized_experts")
def mixture_of_experts(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    layer.ignore("accuracy_level")
    tokens = graph.add(Unsqueeze((1,)), ranked(x, 2) if x.rank < 3 else graph.add(Flatten(0, -2), x))
    shares, choices = _route(layer, graph)
    gate = _dense(layer, graph, 1, tokens, choices)
    up = named_input(layer, "fc3_experts_weights") and _dense(layer, graph, 3, tokens, choices)
    results = _dense(layer, graph, 2, _activated(layer, graph, gate, up), choices)
    y = graph.add(Reduce("sum", (1,)), graph.binary("mul", results, graph.add(Unsqueeze((2,)), shares)))
    if None in x.known_shape:
        return graph.opaque("the shape of its input is not known", [y], like(x.fact))[0]
    return reshape(graph, y, x.known_shape)


@lowers("grouped_product")
def grouped_product(layer: Layer, graph: Builder) -> Slot:
    x, kernel = graph.add(Unsqueeze((1,)), ranked(layer.input(0), 2)), ranked(layer.input(1), 3)
    kernel = kernel if layer.flag("transB") else swap_axes(graph, kernel, 1, 2)
    return graph.add(ExpertDense(), x, kernel, layer.optional_input(3), layer.input(2))
