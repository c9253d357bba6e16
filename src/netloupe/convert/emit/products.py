"""Matrix products and recurrent layers."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from netloupe import ops
from netloupe.convert.emit.lstm_steps import lstm_by_steps
from netloupe.convert.emit.pointwise import onnx_name
from netloupe.convert.emitter import Emits, Emitter, Result, Written, arrangement_of
from netloupe.convert.errors import NotConvertibleError
from netloupe.convert.operands import PLAIN, Arrangement, Computed, Const, Operand
from netloupe.model.dtypes import is_float
from netloupe.model.shape import element_count

emits = Emits()

_RECURRENT_PARAMETERS = {
    **dict.fromkeys(("relu", "tanh", "sigmoid", "softsign", "softplus"), 0),
    **dict.fromkeys(("leaky_relu", "thresholded_relu", "elu"), 1),
    "hard_sigmoid": 2,
}


def _swapped(out: Emitter, x: Operand) -> Operand:
    return out.apply(ops.Transpose((*range(x.rank - 2), x.rank - 1, x.rank - 2)), x) if x.rank > 1 else x


@emits(ops.Dense)
def dense(out: Emitter, op: ops.Dense, x: Operand, kernel: Operand, bias: Operand | None = None) -> Result:
    if kernel.dtype != x.dtype:
        raise NotConvertibleError(f"it multiplies {x.dtype} by a weight of {kernel.dtype}")
    if isinstance(x, Computed) and x.unflattened and isinstance(kernel, Const):
        x, kernel = _in_own_order(out, x, x.unflattened, kernel, op.kernel_layout)
    own = Arrangement(None, x.rank == 1 or (x.rank > 2 and arrangement_of(x).batched))
    bias = bias if bias is None or bias.rank == 1 else out.reshaped(bias, (-1,))
    if x.rank <= 2 and is_float(x.dtype):
        inputs = out.read(x, own), out.read(kernel), out.optional(bias)
        return Written(out.node("Gemm", *inputs, transB=1 if op.kernel_layout == "oi" else None), own)
    result = out.apply(ops.MatMul(transposes_right=op.kernel_layout == "oi"), x, kernel)
    return out.binary("add", result, bias) if bias else result


def _in_own_order(out: Emitter, flat: Computed, image: Computed, kernel: Const, layout: str) -> tuple[Operand, Operand]:
    """Flatten the image in its current arrangement, without a Transpose, and reorder the kernel's columns to match."""
    own, first = image.arrangement, 0 if image.arrangement.batched else 1
    rows = kernel if layout == "oi" else kernel.transposed((1, 0))
    sizes = [dim for dim in image.shape[first:] if isinstance(dim, int)]
    by_axis = rows.reshaped((rows.sizes[0], *sizes)) if element_count(image.shape[first:]) == rows.sizes[1] else None
    order = [0, *(axis + 1 - first for axis in own.axes(image.rank)[first:])]
    reordered = by_axis.transposed(order).reshaped(rows.sizes) if by_axis else None
    if reordered is None:
        return flat, kernel
    value = out.node("Flatten", image.value, axis=1)
    made, replaced = value.producer(), flat.value.producer()
    if made and replaced:  # the new node replaces the layer that flattened the image
        made.name, replaced.name, value.name, flat.value.name = replaced.name, made.name, flat.value.name, value.name
    result = Computed(flat.fact, value, Arrangement(None, own.batched), codes=image.codes)
    return result, reordered if layout == "oi" else reordered.transposed((1, 0))


@emits(ops.ExpertDense)
def expert_dense(
    out: Emitter, op: ops.ExpertDense, x: Operand, kernel: Operand, bias: Operand | None, choices: Operand
) -> Result:
    columns = out.apply(ops.MatMul(), out.apply(ops.Gather(), kernel, choices), out.apply(ops.Unsqueeze((3,)), x))
    result = out.apply(ops.Squeeze((3,)), columns)
    return out.binary("add", result, out.apply(ops.Gather(), bias, choices)) if bias else result


@emits(ops.MatMul)
def matmul(out: Emitter, op: ops.MatMul, left: Operand, right: Operand) -> Result:
    left, right = (
        _swapped(out, left) if op.transposes_left else left,
        _swapped(out, right) if op.transposes_right else right,
    )
    if min(left.rank, right.rank) < 2:
        return Written(out.node("MatMul", out.read(left), out.read(right)))
    rank = max(left.rank, right.rank)
    each = [Arrangement(None, arrangement_of(x).batched) for x in (left, right)]
    is_batched = any(own.batched and x.rank == rank for own, x in zip(each, (left, right), strict=True))
    return Written(out.node("MatMul", out.read(left, each[0]), out.read(right, each[1])), Arrangement(None, is_batched))


@emits(ops.Einsum)
def einsum(out: Emitter, op: ops.Einsum, *operands: Operand) -> Result:
    return Written(out.node("Einsum", *map(out.read, operands), equation=op.equation.replace(" ", "")), PLAIN)


@emits(ops.Recurrent)
def recurrent(out: Emitter, op: ops.Recurrent, *operands: Operand | None) -> Sequence[Result]:
    padded = (*operands, *[None] * 11)[:11]
    x, kernel, recurrence, bias, lengths, hidden, cell, peepholes, projection, projection_bias, norms = padded
    if x and (op.cell_clip or op.projection_clip or projection_bias or norms or (projection and hidden)):
        if op.directions == 1:
            return lstm_by_steps(out, op, x, *padded[1:])
        halves = [
            out.apply_all(ops.Split(0, (1, 1)), each) if each and each is not lengths else [each] * 2
            for each in padded[1:]
        ]
        forward, backward = (
            lstm_by_steps(out, replace(op, direction=direction), x, *half)
            for direction, half in zip(("forward", "reverse"), zip(*halves, strict=True), strict=True)
        )
        return [out.apply(ops.Concat(axis), a, b) for axis, a, b in zip((1, 0, 0), forward, backward, strict=True)]
    if projection and recurrence:
        # The projection is linear, so it is folded into the recurrent weights, and applied to the results afterwards.
        inner = out.apply(ops.MatMul(), recurrence, projection)
        steps, last, last_cell = out.apply_all(op, x, kernel, inner, bias, lengths, None, cell, peepholes)
        return [*(out.apply(ops.MatMul(transposes_right=True), y, projection) for y in (steps, last)), last_cell]
    if not isinstance(op.hidden_size, int):
        raise NotConvertibleError("the size of its state is not known")
    if unknown := [each.function for each in op.activations if each.function not in _RECURRENT_PARAMETERS]:
        raise NotConvertibleError(f"ONNX's recurrent layers have no {unknown[0]}")
    activations = op.activations * op.directions
    attributes = {
        "hidden_size": op.hidden_size,
        "direction": None if op.direction == "forward" else op.direction,
        "activations": [onnx_name(each.function) for each in activations] or None,
        "activation_alpha": [float(a.alpha) for a in activations if _RECURRENT_PARAMETERS[a.function]] or None,
        "activation_beta": [float(a.beta) for a in activations if _RECURRENT_PARAMETERS[a.function] == 2] or None,
        "clip": op.clip and float(op.clip),
        "linear_before_reset": int(op.linear_before_reset) or None,
        "input_forget": int(op.couples_input_and_forget) or None,
    }
    lengths = out.apply(ops.Cast("int32"), lengths) if lengths else None
    inputs = [out.optional(each) for each in (x, kernel, recurrence, bias, lengths, hidden, cell, peepholes)]
    return list(map(Written, out.node_outputs(op.cell.upper(), inputs, 3 if op.cell == "lstm" else 2, attributes)))
