"""PaddleSlim's quantisers. A scale is the real number for which the largest code stands, and zero has the code 0."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Details
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Clip, Dequantize, Identity, Layer, Quantize, Reduce, ShapeError, Slot, Unary
from netloupe.ops.compose import align, cast, reshape, round_half_away
from netloupe.ops.norms import channel_problem
from netloupe.ops.shapes import axis_index
from netloupe.rules import Lowerings

lowers = Lowerings()

_TRAINING = "it was saved for training, and adapts its scale to each batch"
_LEAST_SCALE = 1e-30


def _top_code(bits: int) -> int:
    if not 2 <= bits <= 16:
        details: Details = {"value": bits, "minimum": 2, "limit": 16}
        raise ShapeError(f"can't quantise to {bits} bits", "invalid-attribute", details=details)
    return int(2 ** (bits - 1) - 1)


def _ignore_training(layer: Layer, first_input: int) -> None:
    """Ignore the settings and running averages from which training derives the scale."""
    layer.ignore("moving_rate", "window_size", "is_test")
    for index in range(first_input, layer.input_count):
        layer.optional_input(index)


def _flat(graph: Builder, scale: Slot) -> Slot:
    """A scale as a single number or a vector. Files may store it with extra axes of size 1."""
    count = element_count(scale.shape)
    return reshape(graph, scale, () if count == 1 else (count or -1,))


def _spread(graph: Builder, x: Slot, scale: Slot, axis: int) -> Slot:
    """A scale, ready to be broadcast against `x`."""
    scale = cast(graph, _flat(graph, scale), x.dtype)
    return align(graph, scale, x.rank, axis) if scale.rank else scale


def _rounded(layer: Layer, graph: Builder, x: Slot, scale: Slot, low: int, high: int) -> Slot:
    """The codes, as real numbers. `round_type` 0 rounds a tie to even, and 1 rounds it away from zero."""
    steps = graph.binary("div", graph.binary("mul", x, high), graph.binary("max", scale, _LEAST_SCALE))
    if layer.choice("round_type", {0: True, 1: False}):
        return graph.add(Clip(low, high), graph.add(Unary("round"), steps))
    steps = graph.add(Clip(-high, high), steps)
    return round_half_away(graph, steps)


def _linear_settings(layer: Layer, graph: Builder) -> tuple[Slot, int, int, int]:
    """The scale, its axis, and the smallest and largest code. Paddle's kernels do not use the zero point."""
    top, scale, axis = _top_code(layer.integer("bit_length")), layer.input(1), layer.integer("quant_axis")
    _ignore_training(layer, 2)
    if element_count(scale.shape) != 1:
        graph.report(channel_problem(layer.input(0).fact, axis, {"scale": scale.fact}))
    low, high = (
        layer.integer(name) if layer.states(name) else code for name, code in (("qmin", -top - 1), ("qmax", top))
    )
    if not low <= 0 < high <= 2**31:
        raise ShapeError(f"can't have codes from {low} to {high}", "invalid-attribute", details={"value": (low, high)})
    return scale, axis, low, high


def _int8_operands(graph: Builder, scale: Slot, top: int) -> tuple[Slot, Slot]:
    """The step between two codes, and the zero point, as ONNX has them."""
    step = graph.binary("div", graph.binary("max", cast(graph, _flat(graph, scale), "float32"), _LEAST_SCALE), top)
    return step, cast(graph, graph.binary("mul", step, 0), "int8")


@lowers("quantize_linear")
def quantize_linear(layer: Layer, graph: Builder) -> Slot:
    """Quantise. Paddle holds the codes as real numbers; where only dequantisers read them, we make them int8."""
    x, (scale, axis, low, high) = layer.input(0), _linear_settings(layer, graph)
    if not layer.flag("is_test"):
        graph.inexact(_TRAINING)
    if layer.flag("only_observer"):
        layer.ignore("round_type")
        return graph.add(Identity(), x)
    readers = [reader for value in layer.node.outputs[:1] for reader in value.consumers]
    is_paired = bool(readers) and all(each.kind == "dequantize" and not each.get("only_observer") for each in readers)
    if is_paired and x.dtype == "float32" and (low, high) == (-128, 127) and layer.integer("round_type") == 0:
        return graph.add(Quantize("int8", max(axis, 0)), x, *_int8_operands(graph, scale, high))
    return _rounded(layer, graph, x, _spread(graph, x, scale, axis), low, high)


@lowers("dequantize_linear")
def dequantize_linear(layer: Layer, graph: Builder) -> Slot:
    x, (scale, axis, low, high) = layer.input(0), _linear_settings(layer, graph)
    layer.ignore("round_type")
    if layer.flag("only_observer"):
        return graph.add(Identity(), x)
    is_weight = layer.node.inputs[0].constant is not None
    if x.dtype == "int8" or (is_weight and x.dtype == "float32" and (low, high) == (-128, 127)):
        return graph.add(Dequantize(max(axis, 0)), cast(graph, x, "int8"), *_int8_operands(graph, scale, high))
    return graph.binary("div", graph.binary("mul", x, _spread(graph, x, scale, axis)), high)


def _through_int8(layer: Layer, graph: Builder, x: Slot, scale: Slot, axis: int) -> Slot:
    """Quantise to int8 and back with ONNX's operations, which differ only in how they round an exact tie."""
    if layer.choice("round_type", {0: False, 1: True}) and scale.source == "input":  # it leaves the code -128 out
        known = scale.fact.contents or ()
        if len(known) == 1 and isinstance(known[0], float):
            x = graph.add(Clip(-known[0], known[0]), x)
        else:
            x = graph.binary("max", x, graph.add(Unary("neg"), _spread(graph, x, scale, axis)))
    operands = _int8_operands(graph, scale, 127)
    return graph.add(Dequantize(axis), graph.add(Quantize("int8", axis), x, *operands), *operands)


@lowers("fake_quantize")
def fake_quantize(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Fake quantisation, with a stored scale or the input's largest magnitude. It returns codes or rounded values."""
    x, top = layer.input(0), _top_code(layer.integer("bit_length"))
    axis = axis_index(layer.integer("quant_axis"), x.rank) if layer.defines("quant_axis") else None
    if len(layer.operator.inputs) > 1:
        scale = layer.input(1)
        if not layer.flag("is_test"):
            graph.inexact(_TRAINING)
    else:
        others = None if axis is None else tuple(each for each in range(x.rank) if each != axis)
        scale = graph.add(Reduce("max", others), graph.add(Unary("abs"), x))
    _ignore_training(layer, 2)
    spread = _spread(graph, x, scale, axis or 0)
    if layer.kind == "quantize":
        result = _rounded(layer, graph, x, spread, -top - 1, top)
    elif top == 127 and x.dtype == "float32":
        result = _through_int8(layer, graph, x, scale, axis or 0)
    else:
        codes = _rounded(layer, graph, x, spread, -top - 1, top)
        result = graph.binary("div", graph.binary("mul", codes, spread), top)
    return [result, reshape(graph, scale, (1,)) if axis is None else scale]


@lowers("fake_dequantize")
def fake_dequantize(layer: Layer, graph: Builder) -> Slot:
    x = cast(graph, layer.input(0), layer.input(1).dtype)
    if layer.defines("max_range"):
        return graph.binary(
            "div", graph.binary("mul", x, _spread(graph, x, layer.input(1), 0)), layer.real("max_range")
        )
    # With two scales, this follows a layer: the kernel's scale for each channel comes first, then the input's.
    scales, bits = layer.inputs()[1:], layer.integers("quant_bits")
    axis, columns = layer.integer("quant_axis"), layer.integer("x_num_col_dims")
    if len(scales) > len(bits):
        raise ShapeError(f"has {len(scales)} scales, but {len(bits)} numbers of bits", "invalid-attribute")
    for scale, width in zip(scales, bits, strict=False):
        factor = _spread(graph, x, scale, axis if len(scales) == 1 else columns)
        x = graph.binary("mul", x, graph.binary("div", factor, _top_code(width)))
    return x


@lowers("observe")
def observe(layer: Layer, graph: Builder) -> Slot:
    _ignore_training(layer, 1)
    return graph.add(Identity(), layer.input(0))
