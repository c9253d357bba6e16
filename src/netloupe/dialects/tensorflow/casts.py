"""Bit casts and fake quantisation."""

from __future__ import annotations

import math

from netloupe.model import Fact
from netloupe.model.dtypes import as_float32, bit_width, is_integer
from netloupe.ops import Builder, Clip, Identity, ShapeError, Slot, Unary
from netloupe.ops.compose import cast
from netloupe.ops.op import like


def bitcast(graph: Builder, x: Slot, source: str | None, dtype: str | None) -> Slot:
    """Reinterpret the bits of `x`, stored as `source`. An extra last axis holds the narrow parts of a wide element."""
    shape, before, after = x.shape, bit_width(source), bit_width(dtype)
    if before == after and (dtype == x.dtype or (is_integer(dtype) and is_integer(x.dtype))):
        return cast(graph, graph.add(Identity(), x), dtype)
    if shape is None or not before or not after:
        shape = None
    elif before != after:
        if before < after and shape and isinstance(shape[-1], int) and shape[-1] * before != after:
            message = f"its input's last axis has {shape[-1]:,} elements, but one {dtype} takes {after // before}"
            raise ShapeError(message, details={"value": shape[-1], "expected": after // before})
        shape = (*shape, before // after) if before > after else shape[:-1]
    return graph.opaque("it reads the bits of its input as another type", [x], Fact(shape, dtype))[0]


def fake_quantize(graph: Builder, x: Slot, low: float, high: float, bits: int, is_narrow: bool = False) -> Slot:
    """Round to evenly spaced levels, shifted so that zero is one of them. A narrow range has one level fewer."""
    last = 2**bits - 1 - is_narrow if 1 <= bits <= 24 else 0
    scale = as_float32(as_float32(high - low) / last) if last else 0.0
    if not 0 < scale < math.inf:
        return graph.opaque("its range or its number of bits makes no sense", [x], like(x.fact))[0]
    code = as_float32(is_narrow - as_float32(low / scale))
    zero = math.floor(min(max(code - is_narrow, 0), last) + 0.5)
    low, high = -zero * scale, (last - zero) * scale
    steps = graph.binary("mul", graph.binary("sub", graph.add(Clip(low, high), x), low), 1 / scale)
    level = graph.add(Unary("floor"), graph.binary("add", steps, 0.5))
    return graph.binary("add", graph.binary("mul", level, scale), low)
