"""Quantised activations. "Codes" are the integers that quantisation produces.

The graph carries the real numbers that the codes stand for, and records the rounding on the edge.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.moves import known_sizes
from netloupe.analysis.diff.graph.following import through
from netloupe.analysis.diff.graph.vertices import Edge, Operand, Rounding
from netloupe.analysis.diff.graph.writer import Writer
from netloupe.analysis.diff.numbers.constants import Constant, arithmetic, computed, number
from netloupe.analysis.diff.result import IncomparableError
from netloupe.catalog import kinds
from netloupe.model import Fact, Quantization
from netloupe.model.dtypes import bit_width, is_float, is_integer

_DYNAMIC_ROUNDING = Rounding("uint8", 8, (), (), (2.0**-5,), (113.0,))
"""A placeholder for dynamic quantisation. Any scale and zero point will do, since they cancel in a correct model."""
_CHOSEN_SCALE = 2.0**-5 - 2.0**-23
"""A placeholder for each scale that `ChooseScale` computes at run time. No tool would store this number."""
_KEEP_CODES = (ops.Concat, ops.Resize, ops.Gather)


def rounding_of(quantization: Quantization) -> Rounding:
    scales, zeros = tuple(map(float, quantization.scale)), tuple(map(float, quantization.zero_point))
    each = list(zip(scales * len(zeros) if len(scales) == 1 else scales, zeros * len(scales), strict=False))
    low, high = (tuple((code - zero) * scale for scale, zero in each) for code in quantization.code_range)
    dtype = f"{'' if quantization.signed else 'u'}int{quantization.bits}"
    return Rounding(dtype, quantization.bits, low, high, scales, zeros)


def _stated_rounding(dtype: str | None, scale: Operand, zero: Operand = None) -> Rounding | None:
    """The rounding that a scale and a zero point describe. `None` unless both are known constants."""
    if not isinstance(scale, Constant) or isinstance(zero, Edge) or not dtype:
        return None
    try:
        scales, zeros = (tuple(map(float, part.load().array.flat)) if part else (0.0,) for part in (scale, zero))
    except (IncomparableError, ValueError, TypeError):
        return None
    if is_float(dtype):
        return Rounding(dtype, bit_width(dtype) or 8, (), (), scales, zeros)
    zeros = zeros[:1] if len(set(zeros)) == 1 else zeros
    return rounding_of(Quantization(scales, zeros, bits=bit_width(dtype) or 8, signed=dtype.startswith("int")))


def quantize(out: Writer, op: ops.Quantize, operands: Sequence[Operand], facts: Sequence[Fact]) -> list[Edge] | None:
    x, rounding = operands[0], _stated_rounding(op.dtype, *operands[1:])
    if not isinstance(x, Edge) or rounding is None or x.codes:
        return None
    if narrower := _with_own_clip(out, x, rounding):
        x, rounding = through(x, x.source.edges[0]), narrower
    rounded = x if rounding.scale[:1] == (_CHOSEN_SCALE,) else out.rounded(x, rounding)
    return [replace(rounded, fact=facts[0], codes=rounding)]


def _with_own_clip(out: Writer, x: Edge, rounding: Rounding) -> Rounding | None:
    """Narrows the rounding of a quantiser that first clips off one code, as quantisers with a symmetric range do."""
    clip = x.source.op
    if not (isinstance(clip, ops.Clip) and x.source.node is out.node and x.source.edges and len(rounding.low) == 1):
        return None
    (low,), (high,), step = rounding.low, rounding.high, rounding.scale[0] * 1.001
    is_near = abs(clip.low - low) <= step and abs(clip.high - high) <= step
    is_quantizer = out.node is not None and not out.node.activation and out.node.kind not in kinds.ACTIVATIONS
    return (
        rounding._replace(low=(max(low, clip.low),), high=(min(high, clip.high),)) if is_near and is_quantizer else None
    )


def choose_scale(
    _out: Writer, _op: ops.ChooseScale, operands: Sequence[Operand], facts: Sequence[Fact]
) -> list[Constant] | None:
    sizes = known_sizes(facts[0].shape)
    if sizes is None or not isinstance(operands[0], Edge):
        return None
    return [number(_CHOSEN_SCALE, "float32").expanded(sizes), number(113, "int32").expanded(sizes)]


def quantize_dynamically(x: Edge, facts: Sequence[Fact]) -> list[Operand]:
    """The outputs of dynamic quantisation: the codes, and placeholders for their scale and zero point."""
    codes = _DYNAMIC_ROUNDING
    return [replace(x, fact=facts[0], codes=codes), number(codes.scale[0]), number(int(codes.zero_point[0]), "uint8")]


def dequantize(
    out: Writer, op: ops.Dequantize, operands: Sequence[Operand], facts: Sequence[Fact]
) -> list[Edge] | None:
    x = operands[0]
    if not isinstance(x, Edge):
        return None
    if table := _real_table(x, op, operands):
        source = x.source
        node, out.node = out.node, source.node
        (gathered,) = out.add(source.family, ops.Gather(source.op.axis), [table, source.operands[1]], source.outputs)  # type: ignore[union-attr]
        out.node = node
        return [replace(x, source=gathered.source, fact=facts[0])]
    rounding = _stated_rounding(x.fact.dtype, *operands[1:])
    if rounding is None:
        return None
    if x.codes and (x.codes.scale, x.codes.zero_point) == (rounding.scale, rounding.zero_point):
        return [replace(x, fact=facts[0], codes=None)]
    if not x.codes and x.source.family == "input":
        return [replace(out.rounded(x, rounding), fact=facts[0])]
    if len(rounding.scale) > 1 or len(rounding.zero_point) > 1:
        return None
    (scale,), (zero,) = rounding.scale, rounding.zero_point
    if x.codes and x.codes.zero_point == (zero,) and len(x.codes.scale) == 1 and x.codes.scale[0]:
        return [_affine(out, replace(x, codes=None), "mul", scale / x.codes.scale[0])]
    return [_affine(out, _affine(out, as_numbers(out, x), "sub", zero), "mul", scale)]


def _real_table(x: Edge, op: ops.Dequantize, operands: Sequence[Operand]) -> Constant | None:
    """The dequantised table, if rows are gathered from a table of codes and only then dequantised."""
    source, parameters = x.source, [part for part in operands[1:] if part]
    if not isinstance(source.op, ops.Gather) or source.op.batch_axes or x.codes:
        return None
    table, single = source.operands[0], [part for part in parameters if isinstance(part, Constant) and part.size == 1]
    real = isinstance(table, Constant) and single == parameters and computed(op, [table, *single], [table.shape])
    return real[0] if real else None


def with_scale_in_kernel(out: Writer, x: Operand, kernel: Operand) -> tuple[Operand, Operand]:
    """For an integer product: moves the scale that `dequantize` has just applied to the input into the kernel."""
    if not (isinstance(x, Edge) and isinstance(kernel, Constant)) or x.moves:
        return x, kernel
    source = x.source
    is_scale = source.node is out.node and source.op == ops.Binary("mul") and source.family == "affine"
    if not (is_scale and source.edges[0].fact.dtype != "float32" and kernel.size and source.constants[0].size == 1):
        return x, kernel
    return replace(source.edges[0], fact=x.fact), arithmetic("mul", kernel, source.constants[0])


def on_codes(out: Writer, op: ops.Op, x: Edge, codes: Rounding) -> Edge | None:
    """Applies a clip or a cast to codes: a clip narrows their range, and a cast to their own type does nothing."""
    if isinstance(op, ops.Cast) and op.dtype == x.fact.dtype:
        return x
    if isinstance(op, ops.Clip) and codes.scale[:1] == (_CHOSEN_SCALE,):
        return x if out.node and out.node.kind == "quantize" else None
    if not isinstance(op, ops.Clip) or len(codes.low) != 1:
        return None
    low, high = ((bound - codes.zero_point[0]) * codes.scale[0] for bound in (op.low, op.high))
    narrower = codes._replace(low=(max(low, codes.low[0]),), high=(min(high, codes.high[0]),))
    return replace(out.rounded(replace(x, roundings=x.roundings[:-1]), narrower), codes=narrower)


def on_real_numbers(op: ops.Op, operands: Sequence[Operand], codes: Rounding) -> ops.Op | None:
    """The equivalent on real numbers of an operation that passes codes through, such as max pooling; else `None`."""
    data = operands[:1] if isinstance(op, ops.Gather) else operands
    if (
        len(codes.scale) > 1
        or not codes.scale[0] > 0
        or not all(isinstance(x, Edge) and x.codes == codes for x in data)
    ):
        return None
    if isinstance(op, ops.Pad):
        return replace(op, value=(op.value - codes.zero_point[0]) * codes.scale[0])
    is_maximum = isinstance(op, ops.Pool | ops.AdaptivePool | ops.Reduce) and op.function == "max"
    return op if is_maximum or isinstance(op, _KEEP_CODES) else None


def as_numbers(out: Writer, x: Edge) -> Edge:
    """The integer codes as explicit values, for an operation that does arithmetic on the codes themselves."""
    codes, real = x.codes, replace(x, codes=None)
    if codes is None:
        return x
    if len(codes.scale) > 1 or len(codes.zero_point) > 1 or not codes.scale[0]:
        listed = [Constant((len(part),), op=ops.Constant(part, (len(part),), "float64")) for part in codes[-2:]]
        return out.add("quantize", ops.Quantize(codes.dtype), [real, *listed], [x.fact])[0]
    return _affine(out, _affine(out, real, "div", codes.scale[0]), "add", codes.zero_point[0])


def _affine(out: Writer, x: Edge, function: ops.pointwise.BinaryFunction, operand: float) -> Edge:
    fact = Fact(x.fact.shape, "float32", x.fact.axes)
    if operand == (function in ("mul", "div")):
        return replace(x, fact=fact)
    return out.add("affine", ops.Binary(function), [x, number(operand)], [fact])[0]


def cast(out: Writer, x: Edge, dtype: str, fact: Fact) -> Edge | None:
    """Expresses a cast as a property of the edge. `None` if it changes the numbers by more than rounding them."""
    before = x.fact.dtype
    widths = bit_width(before) or math.inf, bit_width(dtype) or 0
    if is_float(dtype) and widths[1] < 32 and before != dtype and not (is_integer(before) and widths[0] <= 8):
        return replace(out.rounded(x, float_rounding(dtype)), fact=fact)
    # Converters also narrow sizes and indices to 32 bits.
    is_wide = is_integer(before) and dtype in ("int32", "int64")
    is_exact = before == dtype or is_float(dtype) or is_wide or (before == "bool" and is_integer(dtype))
    return replace(x, fact=fact) if is_exact else None


def float_rounding(dtype: str) -> Rounding:
    return Rounding(dtype, bit_width(dtype) or 16, (), ())
