"""Attention and its cache, written with basic operators, since few runtimes support ONNX's own for them yet."""

from __future__ import annotations

from msgspec.structs import replace

from netloupe import ops
from netloupe.convert.emitter import Emits, Emitter, Result, Written
from netloupe.convert.errors import NotConvertibleError
from netloupe.convert.operands import Const, Operand
from netloupe.model import Dim
from netloupe.model.shape import element_count
from netloupe.ops.dims import difference, exact_quotient
from netloupe.ops.shapes import replace_dim

emits = Emits()


@emits(ops.Attention)
def attention(
    out: Emitter, op: ops.Attention, query: Operand, key: Operand, value: Operand, *more: Operand | None
) -> Result:
    mask, start, sinks = (*more, None, None, None)[:3]
    if op.scale is None and not isinstance(query.shape[-1], int):
        raise NotConvertibleError("its scale depends on a size that is free")
    if op.scale is None:
        op = replace(op, scale=(element_count(query.shape[-1:]) or 1) ** -0.5)
    key, value = (_for_each_head(out, x, query.shape[-3]) if x.rank > 2 else x for x in (key, value))
    scores = out.binary("mul", out.apply(ops.MatMul(transposes_right=True), query, key), op.scale or 0.0)
    if op.softcap:
        scores = out.binary("mul", out.apply(ops.Activation("tanh"), out.binary("div", scores, op.softcap)), op.softcap)
    hidden = Const.of(float("-inf"), scores.dtype)
    if mask:
        scores = (
            out.apply(ops.Where(), mask, scores, hidden) if mask.dtype == "bool" else out.binary("add", scores, mask)
        )
    if op.is_causal or op.window is not None:
        rows, columns = out.apply(ops.Unsqueeze((1,)), _positions(out, query.shape[-2])), _positions(out, key.shape[-2])
        rows = out.binary("add", rows, start) if start else rows
        if op.is_causal:
            scores = out.apply(ops.Where(), out.binary("less_equal", columns, rows), scores, hidden)
        if op.window is not None:
            is_near = out.binary("greater", columns, out.binary("sub", rows, op.window))
            scores = out.apply(ops.Where(), is_near, scores, hidden)
    if sinks:
        scores = out.apply(ops.Concat(-1), scores, out.apply(ops.Expand((*query.shape[:-1], 1)), sinks))
    shares = out.apply(ops.Softmax(-1), scores)
    if sinks:
        shares = out.apply(ops.Slice((ops.Span(-1, 0, -1),)), shares)
    if op.zeroes_empty_rows or (mask and mask.dtype == "bool"):
        shares = out.apply(ops.Where(), out.apply(ops.Unary("is_nan"), shares), Const.of(0, shares.dtype), shares)
    return out.apply(ops.MatMul(), shares, value)


def _size(out: Emitter, size: Dim) -> Operand:
    return out.apply(ops.Constant((size,), (), "int64"))


def _positions(out: Emitter, count: Dim) -> Operand:
    return out.apply(ops.Range(), *(_size(out, dim) for dim in (0, count, 1)))


def _for_each_head(out: Emitter, x: Operand, heads: Dim) -> Operand:
    repeats = exact_quotient(heads, x.shape[-3])
    if repeats == 1 or x.shape[-3] == 1:
        return x
    repeated = out.apply(ops.Expand((repeats, 1, 1)), out.apply(ops.Unsqueeze((-3,)), x))
    return out.apply(ops.Flatten(-4, -3), repeated)


@emits(ops.WriteCache)
def write_cache(out: Emitter, op: ops.WriteCache, cache: Operand, new: Operand, start: Operand) -> Result:
    axis, ones = op.axis % new.rank, (1,) * new.rank
    if (room := difference(op.length, cache.shape[axis])) != 0:
        cache = out.apply(ops.Pad(tuple((0, room if each == axis else 0) for each in range(new.rank))), cache)
    steps = out.reshaped(_positions(out, new.shape[axis]), replace_dim(ones, axis, -1))
    places = out.binary("add", out.reshaped(start, replace_dim(ones, 0, -1)), steps)
    if op.wraps:
        places = out.binary("mod", places, _size(out, op.length))
    places = out.apply(ops.Expand(new.shape), places)
    return Written(out.node("ScatterElements", *map(out.read, (cache, places, new)), axis=axis))
