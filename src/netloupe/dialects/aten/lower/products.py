"""Matrix products, attention and recurrent layers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.dialects.aten import products, recurrent
from netloupe.dialects.aten.lower.arguments import named_input, parameter, required_parameter
from netloupe.dialects.aten.products import AttentionWeights, Linear
from netloupe.ops import Attention, Builder, Einsum, Layer, MatMul, Slot, UnknownShapeError
from netloupe.ops.compose import split_evenly
from netloupe.ops.products import GATES
from netloupe.rules import Lowerings

lowers = Lowerings()

_CELLS: Mapping[str, recurrent.Cell] = {"rnn": "rnn", "gru": "gru", "lstm": "lstm"}
_MAX_LAYERS = 64


@lowers("linear")
def linear(layer: Layer, graph: Builder) -> Slot:
    return products.linear(graph, layer.input(), required_parameter(layer, "weight", 1), parameter(layer, "bias", 2))


@lowers("matrix_product")
def matrix_product(layer: Layer, graph: Builder) -> Slot:
    return graph.add(MatMul(), layer.input(), layer.input(1))


@lowers("add_matmul")
def add_matmul(layer: Layer, graph: Builder) -> Slot:
    factors = layer.real("beta", 1), layer.real("alpha", 1)
    return products.addmm(graph, layer.input(), layer.input(1), layer.input(2), *factors)


@lowers("einsum")
def einsum(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Einsum(layer.text("equation")), *layer.inputs())


@lowers("scaled_dot_product")
def scaled_dot_product(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("enable_gqa")  # the numbers of heads tell
    if layer.real("dropout_p", 0):
        graph.inexact("it draws random numbers")
    op = Attention(layer.optional_real("scale"), layer.flag("is_causal"))
    return graph.add(op, layer.input(), layer.input(1), layer.input(2), named_input(layer, "attn_mask", 3))


@lowers("multi_head_attention")
def multi_head_attention(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """pnnx leaves out a key that is the query, and a value that is the key."""
    width, query = layer.count("embed_dim"), layer.input()
    widths = width, layer.count("kdim", width), layer.count("vdim", width)
    mask, key = named_input(layer, "attn_mask"), named_input(layer, "key", 1) or query
    if not mask and key.shape and query.shape and len(key.shape) != len(query.shape):
        mask, key = key, query
    if not layer.states("num_heads"):
        graph.inexact("it does not say how many heads it has")
    if query.shape is None or key.shape is None:
        return [graph.unknown(query, query.shape, macs=None)]
    return products.multi_head_attention(
        graph,
        (query, key, named_input(layer, "value", 2) or key),
        _attention_weights(layer, graph, widths),
        layer.count("num_heads", 1),
        batch_first=layer.flag("batch_first"),
        add_zero_attn=layer.flag("add_zero_attn"),
        attn_mask=mask,
        key_padding_mask=named_input(layer, "key_padding_mask", 3),
        need_weights=layer.output_count > 1,
    )


def _attention_weights(layer: Layer, graph: Builder, widths: tuple[int, int, int]) -> AttentionWeights:
    """`widths` are those of the query, the key and the value."""
    width = widths[0]
    if layer.has_weight("in_proj_weight"):
        kernels = split_evenly(graph, layer.weight("in_proj_weight", (3 * width, width)), 0, 3)
    else:
        kernels = tuple(layer.weight(f"{of}_proj_weight", (width, n)) for of, n in zip("qkv", widths, strict=True))
    layer.ignore("bias")
    bias = layer.optional_weight("in_proj_bias", (3 * width,))
    query, key, value = map(Linear, kernels, split_evenly(graph, bias, 0, 3) if bias else [None] * 3)
    output = Linear(layer.weight("out_proj.weight", (width, width)), layer.optional_weight("out_proj.bias", (width,)))
    learned = [layer.weight(f"bias_{of}", (1, 1, width)) for of in "kv" if layer.flag("add_bias_kv")]
    return AttentionWeights(query, key, value, output, *learned)


@lowers("recurrent")
def recurrent_layers(layer: Layer, graph: Builder) -> Sequence[Slot]:
    cell = _CELLS.get(layer.kind, "lstm")
    hidden, count = layer.count("hidden_size"), layer.count("num_layers", 1)
    if count > _MAX_LAYERS:
        raise UnknownShapeError(f"it has {count:,} layers")
    projected = layer.integer("proj_size", 0)
    directions = ("", "_reverse") if layer.flag("bidirectional") else ("",)
    width = projected or hidden

    def weights(number: int, direction: str) -> recurrent.CellWeights:
        suffix, rows = f"l{number}{direction}", GATES[cell] * hidden
        has_bias = layer.flag("bias") or layer.has_weight(f"bias_ih_{suffix}")
        return recurrent.CellWeights(
            layer.weight(f"weight_ih_{suffix}", (rows, len(directions) * width if number else None)),
            layer.weight(f"weight_hh_{suffix}", (rows, width)),
            layer.weight(f"bias_ih_{suffix}", (rows,)) if has_bias else None,
            layer.weight(f"bias_hh_{suffix}", (rows,)) if has_bias else None,
            layer.weight(f"weight_hr_{suffix}", (width, hidden)) if projected else None,
        )

    return recurrent.recurrent(
        graph,
        cell,
        layer.input(),
        [[weights(number, direction) for direction in directions] for number in range(count)],
        hidden,
        states=list(filter(None, map(layer.optional_input, (1, 2) if cell == "lstm" else (1,)))),
        batch_first=layer.flag("batch_first"),
        uses_relu=cell == "rnn" and layer.choice("nonlinearity", {None: False, "tanh": False, "relu": True}),
    )
