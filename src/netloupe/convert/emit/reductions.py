"""Reductions and similar operations. They work on their input's current arrangement of axes."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import ops
from netloupe.convert.emitter import Emits, Emitter, Result, Written, arrangement_of
from netloupe.convert.operands import Operand
from netloupe.ops.shapes import axis_indices

emits = Emits()


@emits(ops.Reduce)
def reduce(out: Emitter, op: ops.Reduce, x: Operand) -> Result:
    if x.dtype == "bool":
        return out.binary("greater", out.apply(op, out.apply(ops.Cast("int32"), x)), 0)
    axes = list(range(x.rank)) if op.axes is None else axis_indices(op.axes, x.rank)
    if not axes:  # to ONNX, no axes would mean all axes
        return out.apply(ops.Reduce(op.function, (-1,)), out.apply(ops.Unsqueeze((-1,)), x))
    own, op_type = arrangement_of(x), "Reduce" + op.function.title().replace("_", "")
    value, positions = out.read(x, own), sorted(own.position(axis, x.rank) for axis in axes)
    if out.opset >= 18 or op.function == "sum":
        value = out.node(op_type, value, out.literal(positions), keepdims=int(op.keeps_axes))
    else:
        value = out.node(op_type, value, axes=positions, keepdims=int(op.keeps_axes))
    return Written(value, own if op.keeps_axes else own.without(axes, x.rank))


@emits(ops.ChooseScale)
def choose_scale(out: Emitter, op: ops.ChooseScale, x: Operand) -> Sequence[Result]:
    x = out.apply(ops.Cast("float32"), x)
    below = out.apply(ops.Clip(0), out.apply(ops.Unary("neg"), out.apply(ops.Reduce("min", op.axes), x)))
    above = out.apply(ops.Clip(0), out.apply(ops.Reduce("max", op.axes), x))
    if op.is_symmetric:
        below = above = out.binary("max", below, above)
    scale = out.apply(ops.Clip(op.least_scale), out.binary("div", out.binary("add", below, above), op.high - op.low))
    if op.is_symmetric:
        zero = out.binary("add", out.binary("mul", scale, 0), int((op.low + op.high + 1) / 2))
    else:
        zero = out.binary("add", out.apply(ops.Unary("round"), out.binary("div", below, scale)), op.low)
    return scale, out.apply(ops.Cast("int32"), zero)


@emits(ops.ArgReduce)
def arg_reduce(out: Emitter, op: ops.ArgReduce, x: Operand) -> Result:
    own = arrangement_of(x)
    attributes = {"axis": own.position(op.axis, x.rank), "keepdims": int(op.keeps_axis)}
    value = out.node(
        f"Arg{op.function.title()}", out.read(x, own), **attributes, select_last_index=int(op.takes_last) or None
    )
    return Written(value, own if op.keeps_axis else own.without([op.axis % x.rank], x.rank))


@emits(ops.TopK)
def top_k(out: Emitter, op: ops.TopK, x: Operand) -> Sequence[Result]:
    own = arrangement_of(x)
    attributes = {"axis": own.position(op.axis, x.rank), "largest": int(op.largest)}
    return [
        Written(value, own)
        for value in out.node_outputs("TopK", [out.read(x, own), out.sizes([op.count])], 2, attributes)
    ]


@emits(ops.CumSum)
def cumulative_sum(out: Emitter, op: ops.CumSum, x: Operand) -> Result:
    own = arrangement_of(x)
    inputs = out.read(x, own), out.literal(own.position(op.axis, x.rank))
    return Written(
        out.node("CumSum", *inputs, exclusive=int(op.exclusive) or None, reverse=int(op.reverse) or None), own
    )
