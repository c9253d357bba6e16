"""Attention layers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from netloupe.formats.keras.lower.operands import argument, as_tensor, operand, port, take, weight, zeroes_masked_shares
from netloupe.formats.keras.lower.products import matrix, project
from netloupe.model import Dim, Shape
from netloupe.ops import (
    Activation,
    Attention,
    Builder,
    Flatten,
    Gather,
    Layer,
    MatMul,
    Reduce,
    Reshape,
    ShapeError,
    Slot,
    Softmax,
    Squeeze,
    Transpose,
    Unary,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import cast, positions, scaled, swap_axes
from netloupe.ops.dims import per_group
from netloupe.ops.shapes import axis_indices
from netloupe.rules import Lowerings

lowers = Lowerings()


def _inputs(layer: Layer, graph: Builder) -> tuple[Slot, Slot, Slot]:
    """Query, key and value. Keras takes the value before the key."""
    query, value = take(layer, graph, 0, as_real=True), take(layer, graph, 1, as_real=True)
    key = take(layer, graph, 2, as_real=True) if port(layer, "key") else value
    if min(query.rank, key.rank, value.rank) < 3:
        raise ShapeError("needs inputs with a batch, steps and features")
    return query, key, value


def _allowed(layer: Layer, graph: Builder, rows: Dim, columns: Dim, is_causal: bool, *sides: str) -> Slot | None:
    """Which keys each query may see, by the masks of these inputs and the layer's settings: … × queries × keys."""
    parts = [
        graph.add(Unsqueeze((-1 if side == "query" else -2,)), cast(graph, mask, "bool"))
        for side in sides
        if (mask := port(layer, f"{side}_mask"))
    ]
    window = layer.optional_integer("sliding_window")
    if is_causal or window is not None:
        lag = graph.binary("sub", graph.add(Unsqueeze((1,)), positions(graph, rows)), positions(graph, columns))
        parts += [graph.binary("greater_equal", lag, 0)] if is_causal else []
        parts += [] if window is None else [graph.binary("less", graph.add(Unary("abs"), lag), window)]
    return reduce(lambda a, b: graph.binary("and", a, b), parts) if parts else None


def _penalty(graph: Builder, allowed: Slot, dtype: str | None) -> Slot:
    """The amount added to masked scores. It is finite, so a query that may see no key gets the mean of all values."""
    return graph.add(
        Where(), allowed, graph.scalar(0, dtype), graph.scalar(-3e4 if dtype == "float16" else -1e9, dtype)
    )


def _projection(layer: Layer, graph: Builder, x: Slot, part: str, sizes: Shape, taken: int = 1) -> Slot:
    kernel = matrix(layer, graph, f"{part}/kernel", (*x.known_shape[-taken:], *sizes), x.dtype)
    bias = weight(layer, graph, f"{part}/bias", sizes, x.dtype) if layer.flag("use_bias") else None
    return project(graph, x, kernel, bias, taken)


def _gives_zeros(layer: Layer, graph: Builder) -> bool:
    """Whether a query that may see no key gets zeros, as in Keras 3 when it can't use its fused attention."""
    training = layer.raw("training_settings")
    has_dropout = isinstance(training, dict) and bool(training.get("dropout"))
    return (has_dropout or layer.flag("return_attention_scores")) and zeroes_masked_shares(layer, graph, 3, 10)


def _shares(graph: Builder, scores: Slot, allowed: Slot | None, gives_zeros: bool) -> Slot:
    if allowed is None:
        return graph.add(Softmax(-1), scores)
    shares = graph.add(Softmax(-1), graph.binary("add", scores, _penalty(graph, allowed, scores.dtype)))
    return graph.binary("mul", shares, cast(graph, allowed, shares.dtype)) if gives_zeros else shares


@lowers("multi_head_attention")
def multi_head_attention(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("query_shape", "key_shape", "value_shape")  # Keras 2 records the shapes that the layer was built for
    query, key, value = _inputs(layer, graph)
    is_grouped = layer.defines("head_dim")
    heads, width = (
        layer.count("num_query_heads" if is_grouped else "num_heads"),
        layer.count("head_dim" if is_grouped else "key_dim"),
    )
    key_heads, value_width = layer.count("num_key_value_heads", heads), layer.count("value_dim", width)
    q = _projection(layer, graph, query, "query", (heads, width))
    k = _projection(layer, graph, key, "key", (key_heads, width))
    gate = _projection(layer, graph, query, "gate", (heads, value_width)) if layer.flag("use_gate") else None
    v = _projection(layer, graph, value, "value", (key_heads, value_width))

    # The attention axes are merged into one, which comes after the other axes and the heads.
    rank = q.rank
    attended = axis_indices(layer.integers("attention_axes") or range(1, rank - 2), rank - 1)
    order = (*(axis for axis in range(rank - 1) if axis not in attended), *attended, rank - 1)
    q, k, v = (graph.add(Transpose(order), x) for x in (q, k, v))
    places = [x.known_shape[-1 - len(attended) : -1] for x in (q, k)]
    if len(attended) > 1:
        q, k, v = (graph.add(Flatten(-1 - len(attended), -2), x) for x in (q, k, v))
    y, shares = _attend(layer, graph, q, k, v, len(attended))
    if len(attended) > 1:
        lead = [0] * (y.rank - 2)
        y = graph.add(Reshape((*lead, *places[0], value_width), copies_zeros=True), y)
        shares = shares and graph.add(Reshape((*lead, *places[0], *places[1]), copies_zeros=True), shares)
    y = graph.add(Transpose(tuple(map(order.index, range(rank)))), y)
    y = graph.binary("mul", y, graph.add(Activation("sigmoid"), gate)) if gate else y
    y = _projection(layer, graph, y, "output", layer.integers("output_shape") or query.known_shape[-1:], taken=2)
    return [y, shares] if shares else [y]


def _attend(layer: Layer, graph: Builder, q: Slot, k: Slot, v: Slot, axes: int) -> tuple[Slot, Slot | None]:
    """The attention's result, and its weights if the call asks for them."""
    is_causal, gives_shares = layer.flag("use_causal_mask"), layer.flag("return_attention_scores")
    stated = argument(layer, "attention_mask")
    has_masks = stated is not None or layer.input_count > 3
    is_plain = not (has_masks or gives_shares or layer.states("sliding_window"))
    allowed = _allowed(
        layer, graph, q.known_shape[-2], k.known_shape[-2], is_causal and not is_plain, "query", "value", "key"
    )
    if stated is not None:
        given = cast(graph, as_tensor(graph, stated), "bool")
        given = graph.add(Squeeze((1,)), given) if given.rank == 4 and given.known_shape[1] == 1 and allowed else given
        allowed = graph.binary("and", allowed, given) if allowed else given
    if (allowed or is_causal) and (axes > 1 or q.rank > 4):
        graph.inexact("it has a mask over several axes")
        allowed = None
    if allowed and allowed.rank == 3:
        allowed = graph.add(Unsqueeze((1,)), allowed)
    if not gives_shares:
        mask = allowed if allowed is None or _gives_zeros(layer, graph) else _penalty(graph, allowed, q.dtype)
        return graph.add(Attention(is_causal=is_causal and is_plain), q, k, v, mask), None
    heads, key_heads, width = q.known_shape[-3], k.known_shape[-3], q.known_shape[-1]
    if isinstance(heads, int) and isinstance(key_heads, int) and heads != key_heads:
        each = graph.binary("div", positions(graph, heads), graph.scalar(per_group(heads, key_heads, "heads"), "int64"))
        k, v = (graph.add(Gather(-3), x, each) for x in (k, v))
    scores = scaled(graph, graph.add(MatMul(transposes_right=True), q, k), width**-0.5 if isinstance(width, int) else 1)
    shares = _shares(graph, scores, allowed, _gives_zeros(layer, graph))
    return graph.add(MatMul(), shares, v), shares


@lowers("attention")
def attention(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Attention (Luong) and AdditiveAttention (Bahdanau), which have no projections."""
    query, key, value = _inputs(layer, graph)
    is_additive = layer.op == "AdditiveAttention"
    scale = None
    if layer.flag("use_scale"):
        scale = weight(layer, graph, "scale", query.known_shape[-1:] if is_additive else (), query.dtype)
    if is_additive or layer.text("score_mode", "dot") == "concat":
        sums = graph.binary("add", graph.add(Unsqueeze((-2,)), query), graph.add(Unsqueeze((-3,)), key))
        terms = graph.add(Activation("tanh"), graph.binary("mul", sums, scale) if scale and not is_additive else sums)
        scores = graph.add(Reduce("sum", (-1,)), graph.binary("mul", terms, scale) if scale and is_additive else terms)
        scale = None if is_additive else weight(layer, graph, "concat_score_weight", (), query.dtype)
    else:
        scores = graph.add(MatMul(transposes_right=True), query, key)
    scores = graph.binary("mul", scores, scale) if scale else scores
    is_causal = any([layer.flag("use_causal_mask"), layer.flag("causal")])
    allowed = _allowed(layer, graph, query.known_shape[-2], key.known_shape[-2], is_causal, "value")
    shares = _shares(graph, scores, allowed, zeroes_masked_shares(layer, graph, 15, 16))
    y = graph.add(MatMul(), shares, value)
    if mask := port(layer, "query_mask"):
        y = graph.binary("mul", y, graph.add(Unsqueeze((-1,)), cast(graph, mask, y.dtype)))
    return [y, shares] if layer.flag("return_attention_scores") else [y]


@lowers("dot_product_attention")
def dot_product_attention(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("flash_attention")
    q, k, v = (swap_axes(graph, operand(layer, graph, index), 1, 2) for index in range(3))
    bias, allowed = argument(layer, "bias"), argument(layer, "mask")
    terms = [] if bias is None else [as_tensor(graph, bias, q.dtype)]
    terms += [] if allowed is None else [_penalty(graph, cast(graph, as_tensor(graph, allowed), "bool"), q.dtype)]
    op = Attention(layer.optional_real("scale"), layer.flag("is_causal"), layer.real("attn_logits_soft_cap", 0.0))
    mask = graph.binary("add", *terms) if len(terms) == 2 else next(iter(terms), None)
    return swap_axes(graph, graph.add(op, q, k, v, mask), 1, 2)
