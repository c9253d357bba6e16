"""Normalisations, written as ONNX's own operator where it fits, and as a formula otherwise."""

from __future__ import annotations

import onnx_ir as ir

from netloupe import ops
from netloupe.convert.emit.pointwise import along
from netloupe.convert.emitter import Emits, Emitter, Result, Written, arrangement_of
from netloupe.convert.operands import Arrangement, Computed, Const, Operand
from netloupe.model import Dim
from netloupe.model.shape import element_count
from netloupe.ops.dims import product, quotient
from netloupe.ops.shapes import axis_indices

emits = Emits()


def _channels_second(x: Operand, axis: int, has_batch: bool) -> Arrangement:
    """An arrangement that puts `axis` right after the batch. The value's current one is kept if it does so."""
    own, axis = arrangement_of(x), axis % x.rank
    if own.position(axis, x.rank) == 1 and (own.axes(x.rank)[0] == 0 and not own.batched if has_batch else own.batched):
        return own
    first = [0, axis] if has_batch else [axis]
    return Arrangement.of([*first, *(other for other in range(x.rank) if other not in first)], not has_batch)


def vector(out: Emitter, weight: Operand | None, size: Dim, default: float, dtype: str) -> ir.Value:
    """A weight as a vector with one element per channel, even if it is a single number or is left out."""
    weight = weight or Const.of(default, dtype)
    if element_count(weight.shape) == 1 and size != 1:
        return out.read(out.apply(ops.Expand((size,)), out.reshaped(weight, ())))
    return out.read(weight if weight.rank == 1 else out.reshaped(weight, (-1,)))


def _scale_and_shift(out: Emitter, x: Operand, scale: Operand | None, bias: Operand | None) -> Operand:
    x = out.binary("mul", x, scale) if scale else x
    return out.binary("add", x, bias) if bias else x


@emits(ops.ChannelAffine)
def channel_affine(
    out: Emitter, op: ops.ChannelAffine, x: Operand, scale: Operand | None, bias: Operand | None = None
) -> Result:
    return _scale_and_shift(
        out, x, *(along(out, weight, op.axis, x.rank) if weight else None for weight in (scale, bias))
    )


@emits(ops.BatchNorm)
def batch_norm(
    out: Emitter,
    op: ops.BatchNorm,
    x: Operand,
    scale: Operand | None,
    bias: Operand | None,
    mean: Operand,
    variance: Operand,
) -> Result:
    axis = op.axis % x.rank
    wanted, size = _channels_second(x, axis, has_batch=axis > 0), x.shape[axis]
    if wanted.order != arrangement_of(x).order and x.rank < 4:  # not an image: a Transpose would only be undone
        deviation = out.apply(ops.Unary("sqrt"), out.binary("add", variance, op.epsilon))
        centered = out.binary("sub", x, along(out, mean, axis, x.rank))
        return out.apply(ops.ChannelAffine(axis), centered, out.binary("div", scale or 1, deviation), bias)
    size = element_count(mean.shape) or size
    vectors = [
        vector(out, weight, size, default, x.dtype)
        for weight, default in ((scale, 1), (bias, 0), (mean, 0), (variance, 1))
    ]
    return Written(out.node("BatchNormalization", out.read(x, wanted), *vectors, epsilon=float(op.epsilon)), wanted)


@emits(ops.GroupNorm)
def group_norm(
    out: Emitter, op: ops.GroupNorm, x: Operand, scale: Operand | None = None, bias: Operand | None = None
) -> Result:
    wanted, channels = _channels_second(x, op.axis, op.has_batch), x.shape[op.axis]
    value, sizes, epsilon = out.read(x, wanted), wanted.placed(x.shape), float(op.epsilon)
    if op.groups in (None, channels) and len(sizes) > 2:
        weights = vector(out, scale, channels, 1, x.dtype), vector(out, bias, channels, 0, x.dtype)
        return Written(out.node("InstanceNormalization", value, *weights, epsilon=epsilon), wanted)
    # Written as PyTorch exports it: GroupNormalization changed its meaning between opsets, and few runtimes have it.
    groups = op.groups or channels
    grouped = [sizes[0], groups, product([quotient(channels, op.groups) if op.groups else 1, *sizes[2:]])]
    weights = vector(out, None, groups, 1, x.dtype), vector(out, None, groups, 0, x.dtype)
    normalized = out.node("InstanceNormalization", out.reshape(value, sizes, grouped), *weights, epsilon=epsilon)
    result = Computed(x.fact, out.reshape(normalized, grouped, sizes), wanted)
    return out.apply(ops.ChannelAffine(op.axis), result, scale, bias)


@emits(ops.LayerNorm)
def layer_norm(
    out: Emitter, op: ops.LayerNorm, x: Operand, scale: Operand | None = None, bias: Operand | None = None
) -> Result:
    own, axes = arrangement_of(x), tuple(axis_indices(op.axes, x.rank))
    sizes = tuple(x.shape[axis] for axis in axes)
    is_trailing = axes and axes == tuple(range(x.rank - len(axes), x.rank)) == tuple(own.axes(x.rank)[-len(axes) :])
    if is_trailing and element_count(sizes) and out.opset >= (17 if op.centers else 23):
        fits = all(
            weight is None or (weight.shape[-len(axes) :] == sizes and product(weight.shape) == product(sizes))
            for weight in (scale, bias)
        )
        gain = scale if scale and fits else out.apply(ops.Expand(sizes), Const.of(1, x.dtype))
        shift = bias if fits and op.centers else None
        weights = [out.read(out.reshaped(weight, sizes)) for weight in (gain, shift) if weight]
        op_type = "LayerNormalization" if op.centers else "RMSNormalization"
        value = out.node(op_type, out.read(x, own), *weights, axis=-len(axes), epsilon=float(op.epsilon))
        return _scale_and_shift(out, Computed(x.fact, value, own), None if fits else scale, None if shift else bias)
    # As in ONNX's own operator, the squares of a narrower type are taken in float32, where they don't overflow.
    wide = out.apply(ops.Cast("float32"), x) if x.dtype in ("float16", "bfloat16") else x
    mean = ops.Reduce("mean", axes, keeps_axes=True)
    wide = out.binary("sub", wide, out.apply(mean, wide)) if op.centers else wide
    variance = out.apply(mean, out.apply(ops.Unary("square"), wide))
    normalized = out.binary("div", wide, out.apply(ops.Unary("sqrt"), out.binary("add", variance, op.epsilon)))
    return _scale_and_shift(out, out.apply(ops.Cast(x.dtype), normalized), scale, bias)


@emits(ops.LpNorm)
def lp_norm(out: Emitter, op: ops.LpNorm, x: Operand) -> Result:
    def guarded(y: Operand, stage: str) -> Operand:
        if not op.epsilon or not op.epsilon_use.endswith(stage):
            return y
        return out.binary("add" if op.epsilon_use.startswith("add") else "max", y, op.epsilon)

    if op.p == float("inf"):
        norm = guarded(out.apply(ops.Reduce("max", op.axes, True), out.apply(ops.Unary("abs"), x)), "sum")
    elif op.p == 1:
        norm = guarded(out.apply(ops.Reduce("l1", op.axes, True), x), "sum")
    elif op.p == 2:
        norm = out.apply(ops.Unary("sqrt"), guarded(out.apply(ops.Reduce("sum_square", op.axes, True), x), "sum"))
    else:
        powers = out.binary("pow", out.apply(ops.Unary("abs"), x), op.p)
        norm = out.binary("pow", guarded(out.apply(ops.Reduce("sum", op.axes, True), powers), "sum"), 1 / op.p)
    return out.binary("div", x, guarded(norm, "norm"))


@emits(ops.LRN)
def lrn(out: Emitter, op: ops.LRN, x: Operand) -> Result:
    axes = axis_indices(op.axes, x.rank)
    # ONNX Runtime takes only images, odd sizes and positive factors.
    if len(axes) == 1 and x.rank + (axes == [0]) == 4 and op.size % 2 and op.alpha > 0 and op.beta > 0:
        wanted = _channels_second(x, axes[0], has_batch=axes != [0])
        attributes = {"size": op.size, "alpha": float(op.alpha), "beta": float(op.beta), "bias": float(op.bias)}
        return Written(out.node("LRN", out.read(x, wanted), **attributes), wanted)
    window = ops.Window(op.size, pad_before=(op.size - 1) // 2, pad_after=op.size // 2)
    squares, others = out.apply(ops.Unary("square"), x), [axis for axis in range(x.rank) if axis not in axes]
    if len(others) in (1, 2):
        letters = dict(zip(others, "nc"[-len(others) :], strict=True))
        layout = "".join(letters.get(axis, ".") for axis in range(x.rank))
        mean = out.apply(ops.Pool("average", (window,) * len(axes), layout, "kernel"), squares)
    else:
        mean = squares
        for axis in axes:
            sizes = product(x.shape[:axis]), x.shape[axis], product(x.shape[axis + 1 :])
            pooled = out.apply(ops.Pool("average", (window,), "nwc", "kernel"), out.reshaped(mean, sizes))
            mean = out.reshaped(pooled, x.shape)
    return out.binary(
        "div", x, out.binary("pow", out.binary("add", out.binary("mul", mean, op.alpha), op.bias), op.beta)
    )


@emits(ops.Softmax)
def softmax(out: Emitter, op: ops.Softmax, x: Operand) -> Result:
    if not x.rank:
        return out.reshaped(out.apply(ops.Softmax(0, op.log), out.reshaped(x, (1,))), ())
    own = arrangement_of(x)
    return Written(
        out.node("LogSoftmax" if op.log else "Softmax", out.read(x, own), axis=own.position(op.axis, x.rank)), own
    )
