"""Computing a constant from the tensors that it is made of, and carrying their rounding errors along."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from netloupe import ops
from netloupe.analysis.diff.elements.moves import MOVES, BasicMove, Sizes, Take, basic_moves
from netloupe.analysis.diff.numbers.constants import MAX_LOADED_ELEMENTS, MISFIT, Constant
from netloupe.analysis.diff.numbers.formulas import elementwise
from netloupe.analysis.diff.numbers.indexing import gathered, scattered
from netloupe.analysis.diff.numbers.resampling import resized
from netloupe.analysis.diff.numbers.storage import NO_ERROR, Numbers, precision, read_whole, rounding_error, stored_as
from netloupe.analysis.diff.result import IncomparableError
from netloupe.model import Quantization
from netloupe.model.dtypes import bit_width, is_float, numpy_dtype

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

SETTING_PRECISION = 2.5e-5
"""The relative error of a number in a layer's settings, which text formats print with five or six digits."""
_ARITHMETIC_PRECISION = 1e-6
"""The relative error that a converter's own float32 arithmetic may add to each operand."""
_HALF_A_CODE: Array = np.full((), 0.5, np.float32)


def load(constant: Constant) -> Numbers:
    if (constant.size or 0) > MAX_LOADED_ELEMENTS:
        raise IncomparableError("they are too large to reorder in memory")
    op, shape = constant.op, constant.sizes
    try:
        if constant.numbers:
            numbers = constant.numbers
            absolute = np.broadcast_to(numbers.absolute, numbers.array.shape).reshape(shape)
            return numbers._replace(array=numbers.array.reshape(shape), absolute=absolute)
        if constant.tensor:
            numbers = read_whole(constant.tensor, constant.is_real)
            absolute = numbers.absolute.reshape(shape if numbers.absolute.size > 1 else ())
            return numbers._replace(array=numbers.array.reshape(shape), absolute=absolute)
        if isinstance(op, ops.Constant):
            array = np.array(op.values, np.float64 if is_float(op.dtype) else None).reshape(shape)
            is_setting = is_float(op.dtype) and op.dtype != "float64" and bool((array != np.floor(array)).any())
            relative = max(SETTING_PRECISION, precision(op.dtype)) if is_setting else 0.0
            return Numbers(array, relative)
        operands = [operand and load(operand) for operand in constant.operands]
        with np.errstate(all="ignore"):
            result = _apply(cast("ops.Op", op), cast("list[Numbers]", operands), constant.output, shape)
        return result._replace(
            array=np.broadcast_to(result.array, shape), relative=result.relative + constant.precision
        )
    except (ValueError, TypeError, IndexError, OverflowError, AttributeError):
        raise IncomparableError(MISFIT) from None


def _apply(op: ops.Op, operands: Sequence[Numbers], output: int, shape: Sizes) -> Numbers:
    x = operands[0]
    if isinstance(op, MOVES):
        moves = basic_moves(op, output, x.array.shape, shape)
        return _moved(lambda array: functools.reduce(_move, moves, array), [x])
    if isinstance(op, ops.Concat):
        return _moved(lambda *arrays: np.concatenate(arrays, op.axis), operands)
    if isinstance(op, ops.Gather | ops.GatherElements | ops.GatherND):
        return _moved(lambda array: gathered(op, array, operands[1].array), [x])
    if isinstance(op, ops.OnnxOp):
        return _onnx_operator(op, operands)
    if isinstance(op, ops.CumSum):
        return _accumulated(op, x)
    if isinstance(op, ops.MatMul):
        return _multiplied(x, operands[1])
    if isinstance(op, ops.Resize):
        return resized(op, _with_arithmetic(x), shape)
    if isinstance(op, ops.Pad):
        amounts = cast("Any", op.amounts)
        padded = _moved(lambda array: np.pad(array, amounts), [x])
        return padded._replace(array=np.pad(x.array, amounts, constant_values=op.value))
    if isinstance(op, ops.Range):
        return Numbers(x.array.item() + np.arange(shape[0]) * operands[2].array.item(), x.relative)
    if isinstance(op, ops.Cast):
        return _cast(x, op.dtype)
    if isinstance(op, ops.Quantize | ops.Dequantize):
        return _requantized(op, *operands)
    if isinstance(op, ops.Reduce):
        return _reduced(op, x)
    return _computed(op, operands)


def _move(array: Array, move: BasicMove) -> Array:
    if isinstance(move, Take):
        return np.take(array, np.asarray(move.indices), move.axis)
    if isinstance(move, ops.Transpose):
        return array.transpose(move.order)
    shape = cast("Sizes", move.shape)
    return array.reshape(shape) if isinstance(move, ops.Reshape) else np.broadcast_to(array, shape)


def _moved(move: Callable[..., Array], operands: Sequence[Numbers]) -> Numbers:
    absolute = operands[0].absolute
    if any(x.absolute.ndim or x.absolute != absolute for x in operands):
        absolute = move(*(np.broadcast_to(x.absolute, x.array.shape) for x in operands))
    relative, are_codes = max(x.relative for x in operands), all(x.are_codes for x in operands)
    dtype = operands[0].dtype if len({x.dtype for x in operands}) == 1 else ""
    return Numbers(move(*(x.array for x in operands)), relative, absolute, are_codes, dtype)


def _onnx_operator(op: ops.OnnxOp, operands: Sequence[Numbers]) -> Numbers:
    x, *others = operands
    if op.name == "ScatterND":
        return _moved(lambda array, updates: scattered(array, others[0].array, updates), [x, others[1]])
    keep = np.triu if dict(op.attributes).get("upper", 1) else np.tril
    return _moved(lambda array: keep(array, int(others[0].array.item()) if any(others) else 0), [x])


def _accumulated(op: ops.CumSum, x: Numbers) -> Numbers:
    def sums(array: Array) -> Array:
        array = np.moveaxis(array, op.axis, 0)[:: -1 if op.reverse else 1]
        totals = np.cumsum(array, 0)
        if op.exclusive:
            totals = np.concatenate([np.zeros_like(totals[:1]), totals[:-1]])
        return np.moveaxis(totals[:: -1 if op.reverse else 1], 0, op.axis)

    return Numbers(sums(x.array), 0.0, sums(np.broadcast_to(_with_arithmetic(x).error(), x.array.shape)))


def _cast(x: Numbers, dtype: str) -> Numbers:
    if not is_float(dtype):
        return x._replace(array=x.array.astype(numpy_dtype(dtype)), relative=0.0)
    if precision(dtype) <= max(x.relative, precision("float32")):
        return x if x.array.dtype.kind == "f" else x._replace(array=x.array.astype(np.float64))
    rounded = stored_as(x.array.astype(numpy_dtype(dtype)), dtype)
    return x._replace(array=rounded.array, relative=rounded.relative, absolute=x.absolute + rounded.absolute, dtype="")


def _requantized(op: ops.Quantize | ops.Dequantize, x: Numbers, scale: Numbers, zero: Numbers | None = None) -> Numbers:
    def lined_up(part: Array) -> Array:
        if part.size == 1:
            return part.reshape(())
        axis = op.axis % x.array.ndim
        if op.block_size:
            return np.take(part, np.arange(x.array.shape[axis]) // op.block_size, axis)
        return part.reshape([-1 if each == axis else 1 for each in range(x.array.ndim)])

    steps, zeros = lined_up(scale.array).astype(np.float32), lined_up(zero.array) if zero else 0
    if isinstance(op, ops.Quantize):
        if is_float(op.dtype):
            return _cast(Numbers(x.array / steps), op.dtype)
        low, high = Quantization(bits=bit_width(op.dtype) or 8, signed=op.dtype.startswith("int")).code_range
        return Numbers(np.clip(np.rint(x.array / steps) + zeros, low, high).astype(np.int32))
    real = (x.array.astype(np.float32) - np.asarray(zeros, np.float32)) * steps
    if x.array.dtype.kind == "f":
        return Numbers(real, x.relative + scale.relative, x.absolute * np.abs(steps))
    relative = max(scale.relative, precision("float32"))
    # PyTorch's exporter truncates the codes of a bias instead of rounding them, which may also cost a whole step.
    error = rounding_error(steps, op.block_size > 0 or x.dtype == "int32", real if x.array.itemsize == 1 else None)
    return Numbers(real, relative, error, True, x.dtype)


def _reduced(op: ops.Reduce, x: Numbers) -> Numbers:
    if op.function not in ("sum", "mean", "max", "min", "prod"):
        raise IncomparableError(f"they are computed by a {op.function}, which is not followed")
    reduce = functools.partial(getattr(np, op.function), axis=op.axes, keepdims=op.keeps_axes)
    error = np.broadcast_to(_with_arithmetic(x).error(), x.array.shape)
    return Numbers(np.asarray(reduce(x.array)), 0.0, np.asarray(reduce(error)))


def _multiplied(left: Numbers, right: Numbers) -> Numbers:
    if any(x.are_codes or x.relative > SETTING_PRECISION * 4 for x in (left, right)):
        # The summed rounding errors would give a tolerance so wide that almost any result would pass.
        raise IncomparableError("they are a product of matrices that were rounded")
    a, b = (x.array.astype(np.float64) for x in (left, right))
    a_error, b_error = (np.broadcast_to(_with_arithmetic(x).error(), x.array.shape) for x in (left, right))
    return Numbers(a @ b, 0.0, a_error @ np.abs(b) + np.abs(a) @ b_error)


def _with_arithmetic(x: Numbers) -> Numbers:
    return x._replace(relative=x.relative + _ARITHMETIC_PRECISION) if x.array.dtype.kind == "f" else x


def _computed(op: ops.Op, operands: Sequence[Numbers]) -> Numbers:
    arrays = [x.array for x in operands]
    result, function = elementwise(op, arrays), getattr(op, "function", "")
    if result.dtype.kind != "f":
        return Numbers(result)
    if function in ("floor", "round"):
        return Numbers(result, 0.0, _HALF_A_CODE, are_codes=True)
    operands = [_with_arithmetic(x) for x in operands]
    is_product = function in ("mul", "div") and len(operands) == 2 and not operands[1].absolute.any()
    if is_product:  # avoids a full-size error array for a large kernel
        x, factor = operands
        absolute = elementwise(op, [x.absolute, np.abs(factor.array)]) if x.absolute.any() else NO_ERROR
        return Numbers(result, x.relative + factor.relative, absolute, x.are_codes)
    absolute = NO_ERROR
    for index, x in enumerate(operands):
        if (error := x.error()).any():
            ends = (elementwise(op, [*arrays[:index], x.array + e, *arrays[index + 1 :]]) for e in (error, -error))
            absolute = absolute + np.nan_to_num(np.fmax(*(np.abs(end - result) for end in ends)), posinf=0)
    return Numbers(result, _ARITHMETIC_PRECISION, absolute)
