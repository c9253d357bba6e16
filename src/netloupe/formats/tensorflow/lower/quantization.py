"""Quantising by a range of real numbers, which TensorFlow passes as inputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

from netloupe.dialects.tensorflow.casts import fake_quantize
from netloupe.dialects.tensorflow.images import resize
from netloupe.dialects.tensorflow.lower.reshaping import reshaped
from netloupe.dialects.tensorflow.operands import integers_at, single_number, sizes_at
from netloupe.formats.tensorflow.lower.products import matrix_product
from netloupe.formats.tensorflow.lower.settings import all_inputs
from netloupe.formats.tensorflow.lower.shapes_only import gives
from netloupe.formats.tensorflow.lower.windows import convolve, pooled
from netloupe.model.dtypes import integer_range
from netloupe.ops import Builder, Clip, Concat, Layer, Reduce, Slot, Unary, UnknownShapeError, Where
from netloupe.ops.compose import align, cast, divide_unless_zero, reshape, round_half_away, scaled
from netloupe.ops.op import like
from netloupe.rules import Lowerings

lowers = Lowerings()


def _range_at(layer: Layer, graph: Builder, x: Slot) -> tuple[Slot, Slot]:
    """The range in the second and third inputs, ready to broadcast.

    An `axis` of -1 means one range for all elements.
    """
    axis = layer.integer("axis", -1)
    low, high = (
        layer.input(index) if axis == -1 else align(graph, layer.input(index), x.rank, axis) for index in (1, 2)
    )
    return low, high


def _rounded(graph: Builder, x: Slot, mode: str = "HALF_AWAY_FROM_ZERO") -> Slot:
    if mode == "HALF_TO_EVEN":
        return graph.add(Unary("round"), x)
    if mode == "HALF_UP":
        return graph.add(Unary("floor"), graph.binary("add", x, 0.5))
    return round_half_away(graph, x)


def _symmetric_step(graph: Builder, low: Slot, high: Slot, first: int, last: int) -> Slot:
    """The smallest step at which the codes from `first` to `last` span the range, if the code of zero is 0."""
    step = graph.binary("div", high, last)
    return graph.binary("max", graph.binary("div", low, first), step) if first else step


def _codes(dtype: str | None) -> tuple[int, int]:
    if dtype not in ("int8", "uint8", "int16", "uint16", "int32"):
        raise UnknownShapeError(f"its codes have the type {dtype}")
    return integer_range(dtype)


@lowers("fake_quantize")
def fake_quantize_(layer: Layer, graph: Builder) -> Slot:
    x, bits, is_narrow = layer.input(0), layer.integer("num_bits"), layer.flag("narrow_range")
    if layer.defines("min"):
        return fake_quantize(graph, x, layer.real("min"), layer.real("max"), bits, is_narrow)
    low, high = layer.input(1), layer.input(2)
    least, most = single_number(low), single_number(high)
    if least is not None and most is not None and least < most:
        return fake_quantize(graph, x, least, most, bits, is_narrow)
    if not 2 <= bits <= 16:
        return graph.opaque("its number of bits makes no sense", [x], like(x.fact))[0]
    last = 2**bits - 1 - is_narrow
    step = graph.binary("div", graph.binary("sub", high, low), last)
    zero = graph.add(Clip(0, last), divide_unless_zero(graph, graph.add(Unary("neg"), low), step))
    zero = _rounded(graph, zero, "HALF_UP")
    code = _rounded(graph, graph.binary("add", divide_unless_zero(graph, x, step), zero), "HALF_UP")
    return graph.binary("mul", graph.binary("sub", graph.add(Clip(0, last), code), zero), step)


@lowers("quantize_and_dequantize")
def quantize_and_dequantize(layer: Layer, graph: Builder) -> Slot:
    x = layer.input(0)
    (low, high), axis = _range_at(layer, graph, x), layer.integer("axis")
    bits = layer.integer("num_bits") if layer.defines("num_bits") else single_number(layer.input(3))
    is_signed, is_narrow = layer.flag("signed_input"), layer.flag("narrow_range")
    if not isinstance(bits, int) or not 2 <= bits <= 24:
        return graph.opaque("its number of bits is not known, or makes no sense", [x], like(x.fact))[0]
    first, last = (is_narrow - 2 ** (bits - 1), 2 ** (bits - 1) - 1) if is_signed else (0, 2**bits - 1)
    if not layer.flag("range_given"):
        axes = None if axis == -1 else tuple(each for each in range(x.rank) if each != axis % x.rank)
        low, high = (
            graph.add(Reduce("min", axes, keeps_axes=True), x),
            graph.add(Reduce("max", axes, keeps_axes=True), x),
        )
    step = graph.binary("max", _symmetric_step(graph, low, high, first, last), 0)
    code = graph.add(Clip(first if layer.flag("range_given") else -math.inf, last), divide_unless_zero(graph, x, step))
    return graph.binary("mul", _rounded(graph, code, layer.text("round_mode", "HALF_TO_EVEN")), step)


_MODES = {name: name for name in ("MIN_COMBINED", "MIN_FIRST", "SCALED")}


@lowers("dequantize")
def dequantize(layer: Layer, graph: Builder) -> Slot:
    codes, mode, is_narrow = layer.input(0), layer.choice("mode", _MODES), layer.flag("narrow_range")
    (first, last), (low, high) = _codes(codes.dtype), _range_at(layer, graph, codes)
    x = cast(graph, codes, "float32")
    if mode == "SCALED":
        x = graph.binary("mul", x, _symmetric_step(graph, low, high, first and first + is_narrow, last))
    else:
        step = graph.binary("div", graph.binary("sub", high, low), last - first)
        if mode == "MIN_FIRST":  # the range is moved so that zero has a code
            whole = graph.binary("mul", _rounded(graph, divide_unless_zero(graph, low, step)), step)
            low = graph.add(Where(), graph.binary("equal", step, 0), low, whole)
        x = graph.binary("add", graph.binary("mul", scaled(graph, x, 1, -first), step), low)
    return cast(graph, x, layer.text("dtype"))


@lowers("quantize")
def quantize(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """QuantizeV2, which first widens the range to include zero and to have a minimum width."""
    x, dtype, mode = layer.input(0), layer.text("T"), layer.choice("mode", _MODES)
    (first, last), (given_low, high) = _codes(dtype), _range_at(layer, graph, x)
    is_narrow, rounding = layer.flag("narrow_range"), layer.text("round_mode")
    if dtype == "int32":
        graph.inexact("float32 can't hold its codes")
    extent = graph.binary("max", graph.add(Unary("abs"), given_low), graph.add(Unary("abs"), high))
    width = scaled(graph, graph.binary("max", extent, 1), layer.real("ensure_minimum_range"))
    low = graph.binary("min", given_low, 0)
    high = graph.binary("max", graph.binary("max", high, graph.binary("add", low, width)), 0)
    if mode == "SCALED":
        first += is_narrow
        step = _symmetric_step(graph, low, high, min(first, 0), last)
        low, high = graph.binary("mul", step, first), graph.binary("mul", step, last)
        code = _rounded(graph, graph.binary("div", x, step), rounding)
    else:
        factor = graph.binary("div", last - first, graph.binary("sub", high, low))
        if mode == "MIN_FIRST":
            own, lowest = (_rounded(graph, graph.binary("mul", each, factor)) for each in (x, low))
            code = scaled(graph, graph.binary("sub", own, lowest), 1, first)
        else:
            code = _rounded(graph, scaled(graph, graph.binary("mul", graph.binary("sub", x, low), factor), 1, first))
    bounds = (reshape(graph, each, layer.input(1).known_shape) for each in (low, high))
    return [cast(graph, graph.add(Clip(first, last), code), dtype), *bounds]


@lowers("on_codes")
def on_codes(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """An operator that takes codes with their ranges has the shapes and the MACs of its float form."""
    why = "it computes on integer codes"
    graph.inexact(why)
    if layer.kind == "convolution":
        result = convolve(layer, graph, layer.input(0), layer.input(1))
    elif layer.kind == "concat":
        result = graph.add(
            Concat(*integers_at(layer, 0, 1)), *(all_inputs(layer, 1)[: layer.input_count // 3] or [layer.input(3)])
        )
    elif layer.kind == "resize":
        result = resize(graph, layer.input(0), sizes_at(layer, 1, 2), "linear", False, False)
    else:
        lowerings: Mapping[str, Callable[[Layer, Builder], Slot]] = {"matmul": matrix_product, "reshape": reshaped}
        result = lowerings.get(layer.kind, pooled)(layer, graph)
    return gives(layer, graph, why, result.shape, ())
