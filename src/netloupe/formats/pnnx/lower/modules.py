"""The layers of torch.nn that pnnx keeps whole, where PyTorch's own programs call several operators or pass lists."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import attention, norms, recurrent
from netloupe.dialects.aten.attention import AttentionWeights, Linear
from netloupe.dialects.aten.lower.arguments import integers, keeps_shape, named_input
from netloupe.ops import Builder, Layer, Slot, UnknownShapeError
from netloupe.ops.compose import split_evenly
from netloupe.ops.products import GATES
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("normalize")
@keeps_shape
def normalize(layer: Layer, graph: Builder) -> Slot:
    dims = integers(layer, graph, "dim", (1,))
    return norms.normalize(graph, layer.input(), layer.real("p", 2), dims, layer.real("eps", 1e-12))


@lowers("local_response_norm")
@keeps_shape
def local_response_norm(layer: Layer, graph: Builder) -> Slot:
    settings = layer.count("size"), layer.real("alpha", 1e-4), layer.real("beta", 0.75), layer.real("k", 1)
    return norms.local_response_norm(graph, layer.input(), *settings)


@lowers("multi_head_attention")
def multi_head_attention(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """`nn.MultiheadAttention`. pnnx leaves out a key that is the query, and a value that is the key."""
    width, query = layer.count("embed_dim"), layer.input()
    widths = width, layer.count("kdim", width), layer.count("vdim", width)
    mask, key = named_input(layer, "attn_mask"), named_input(layer, "key", 1) or query
    if not mask and key.shape and query.shape and len(key.shape) != len(query.shape):
        mask, key = key, query
    if not layer.states("num_heads"):
        graph.inexact("it does not say how many heads it has")
    if query.shape is None or key.shape is None:
        return [graph.unknown(query, query.shape, macs=None)]
    return attention.multi_head_attention(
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
    """The projections' weights. `widths` are the feature sizes of the query, the key and the value."""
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
    cell = recurrent.CELLS.get(layer.kind, "lstm")
    hidden, count = layer.count("hidden_size"), layer.count("num_layers", 1)
    if count > recurrent.MAX_LAYERS:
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
