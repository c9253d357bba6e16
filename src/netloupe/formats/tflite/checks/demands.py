"""What kernels require of scales and zero points, under the names that the catalogue uses."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from netloupe.formats.tflite.catalog import Kernel
from netloupe.formats.tflite.checks import products, quirks
from netloupe.formats.tflite.checks.fault import Faults, Outcome
from netloupe.formats.tflite.checks.layer import CheckedLayer
from netloupe.formats.tflite.checks.scales import scale_text
from netloupe.formats.tflite.lower.codes import TAKE_CODES_AS_THEY_ARE
from netloupe.model import Details, Value

_CODE_RANGES = {"int8": (-128, 127), "uint8": (0, 255), "int16": (-32768, 32767)}


def faults(layer: CheckedLayer, kernel: Kernel) -> Faults:
    """A layer's quantisation faults: first those that the kernel refuses, then those that make its results suspect."""
    for name in kernel.demands.split():
        yield from DEMANDS[name](layer, kernel)
    if layer.codes:
        yield from quirks.activation_range(layer)
        if kernel.output:
            yield from _fixed_output(layer, kernel, 0.01, True, "suspect")
        yield from _codes_passed_on(layer)
        yield from products.doubtful(layer)


def _scales(layer: CheckedLayer, kernel: Kernel) -> Faults:
    """Require one scale for each quantised tensor. A weight may have several if the kernel takes `channels`."""
    takes_channels = "channel" in kernel.demands
    weight = products.weight_of(layer)
    yield from _usable_scales(layer, lambda value: takes_channels and value is weight)


def _scales_by_channel(layer: CheckedLayer, _: Kernel) -> Faults:
    yield from _usable_scales(layer, lambda _: True)


def _scales_or_none(layer: CheckedLayer, kernel: Kernel) -> Faults:
    """Require scales on all quantised tensors or on none. With none, the kernel computes on plain integers."""
    if any(layer.scales(value).scales for value in layer.codes):
        yield from _scales(layer, kernel)


def _usable_scales(layer: CheckedLayer, may_have_several: Callable[[Value], bool]) -> Faults:
    for value in layer.codes:
        stated, op = layer.scales(value), layer.node.op
        if stated.by_block:
            continue
        if not stated.largest:
            lack = "a scale of 0" if stated.scales else "no scale"
            yield layer.fault(value, f"is {layer.dtype(value)} with {lack}, but {op} needs one", {}, "nonsense")
        elif len(stated.scales) > 1 and not may_have_several(value):
            details = {"value": len(stated.scales), "expected": 1}
            yield layer.fault(value, f"has {stated}, but {op} takes only one there", details, "nonsense")
        # The check of the weights' values reports a constant's scale that is not finite.
        elif (scale := stated.unusable) is not None and (math.isfinite(scale) or not value.constant):
            yield layer.fault(value, f"has the scale {scale_text(scale)}", {"value": scale}, "nonsense")


def _symmetric(layer: CheckedLayer, _: Kernel) -> Faults:
    for value in layer.codes:
        if layer.dtype(value) == "int16" and (zero := layer.scales(value).zero_point):
            cause = f"has the zero point {zero}, but {layer.node.op} needs 0 for int16"
            yield layer.fault(value, cause, {"value": zero, "expected": 0})


def _codes(layer: CheckedLayer, _: Kernel) -> Faults:
    yield from zero_points_in_range(layer, layer.codes)


def _output_code(layer: CheckedLayer, _: Kernel) -> Faults:
    yield from zero_points_in_range(layer, layer.node.outputs)


def zero_points_in_range(layer: CheckedLayer, values: Sequence[Value]) -> Faults:
    for value in values:
        (least, most), zero = _CODE_RANGES.get(layer.dtype(value) or "", (0, 0)), layer.scales(value).zero_point
        if least < most and not least <= zero <= most:
            cause = f"has the zero point {zero}, which is beyond {layer.dtype(value)}"
            yield layer.fault(value, cause, {"value": zero, "minimum": least, "limit": most})


def _equal(layer: CheckedLayer, _: Kernel) -> Faults:
    yield from unlike(layer, layer.data, 0, "refused")


def _equal_filling(layer: CheckedLayer, _: Kernel) -> Faults:
    if (filling := layer.ports.get("value")) in layer.codes and filling:
        yield from unlike(layer, [filling, layer.output], 0, "refused")


def _codes_passed_on(layer: CheckedLayer) -> Faults:
    if layer.node.kind in TAKE_CODES_AS_THEY_ARE:
        # Converters leave tensors without a scale where no kernel reads it, and round scales differently.
        scaled = [value for value in layer.codes if layer.scales(value).scale]
        yield from unlike(layer, scaled, 0.001, "suspect")


def unlike(layer: CheckedLayer, values: Sequence[Value], tolerance: float, outcome: Outcome) -> Faults:
    def alike(first: Value, second: Value) -> bool:
        a, b = layer.scales(first), layer.scales(second)
        return a.zero_point == b.zero_point and math.isclose(a.scale, b.scale, rel_tol=tolerance)

    values = [value for value in values if layer.dtype(value) == layer.dtype(layer.output)]
    if len(values) < 2:
        return
    # Blame the tensor that differs from the others.
    usual = values[-1] if len(values) > 2 and any(alike(value, values[-1]) for value in values[:-1]) else values[0]
    if odd := next((value for value in values if not alike(value, usual)), None):
        has, needs = layer.scales(odd), layer.scales(usual)
        need = "needs them equal" if outcome == "refused" else "does not rescale, so its results are off"
        cause = f"has {has}, but {layer.name(usual)} has {needs}, and {layer.node.op} {need}"
        details: Details = {"value": [has.scale, has.zero_point], "expected": [needs.scale, needs.zero_point]}
        yield layer.fault(
            odd, cause, details, outcome, "Quantise the model again, or put a QUANTIZE layer between them."
        )


def _output_scale(layer: CheckedLayer, kernel: Kernel) -> Faults:
    yield from _fixed_output(layer, kernel, 0, False, "refused")


def _near_output_scale(layer: CheckedLayer, kernel: Kernel) -> Faults:
    yield from _fixed_output(layer, kernel, 0.001, False, "refused")


def _output_zero(layer: CheckedLayer, kernel: Kernel) -> Faults:
    yield from _fixed_output(layer, kernel, math.inf, True, "refused")


def _fixed_output(layer: CheckedLayer, kernel: Kernel, tolerance: float, with_zero: bool, outcome: Outcome) -> Faults:
    (steps, zero), stated = kernel.output or (1, 0), layer.scales(layer.output)
    if abs(stated.scale * steps - 1) > tolerance or (with_zero and stated.zero_point != zero):
        dtype = layer.dtype(layer.output)
        cause = f"has {stated}, but {layer.node.op} gives {dtype} with scale 1/{steps} and zero point {zero}"
        details: Details = {"value": [stated.scale, stated.zero_point], "expected": [1 / steps, zero]}
        yield layer.fault(layer.output, cause, details, outcome)


DEMANDS: dict[str, Callable[[CheckedLayer, Kernel], Faults]] = {
    "scales": _scales,
    "scales_by_channel": _scales_by_channel,
    "scales_or_none": _scales_or_none,
    "symmetric": _symmetric,
    "codes": _codes,
    "output_code": _output_code,
    "equal": _equal,
    "equal_filling": _equal_filling,
    "output_scale": _output_scale,
    "near_output_scale": _near_output_scale,
    "output_zero": _output_zero,
    **products.DEMANDS,
    **quirks.DEMANDS,
}
