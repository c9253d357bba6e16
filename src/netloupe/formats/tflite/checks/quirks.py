"""Demands that come from how single kernels are written, and not from what their operators mean."""

from __future__ import annotations

import math

from netloupe.formats.tflite.catalog import Kernel
from netloupe.formats.tflite.checks.fault import Fault, Faults
from netloupe.formats.tflite.checks.layer import CheckedLayer
from netloupe.model.shape import element_count

_NO_SHIFTS = "Turn pot_scale_int16 off, or quantise the model again."


def _one_scale(layer: CheckedLayer, _: Kernel) -> Faults:
    for value in layer.node.inputs:
        if (count := len(layer.scales(value).scales)) > 1:
            cause = f"has {count:,} scales, which {layer.node.op} takes only with a float output"
            yield layer.fault(value, cause, {"value": count, "expected": 1})


def activation_range(layer: CheckedLayer) -> Faults:
    """Require that the bounds of a fused activation fit the 32-bit codes to which the kernel converts them."""
    bound, scale = {"relu6": 6, "clip": 1}.get(layer.node.activation or ""), layer.scales(layer.output).scale
    if bound and layer.output in layer.codes and 0 < scale < bound / 2**31:
        cause = f"has the scale {scale:.6g}, which is too small for the bounds of its activation"
        yield layer.fault(layer.output, cause, {"value": scale, "minimum": bound / 2**31})


def _target(layer: CheckedLayer, _: Kernel) -> Faults:
    """Require an int32 shape input. RESHAPE ignores a shape of any other type, and uses its option instead."""
    shape, node = layer.ports.get("shape"), layer.node
    if shape and (dtype := layer.dtype(shape)) not in (None, "int32") and not node.get("new_shape"):
        is_scalar = all(size == 1 for size in node.inputs[0].shape or (None,))
        cause, details = (
            f"{layer.name(shape)} is {dtype}, but RESHAPE reads only int32",
            {"value": dtype, "expected": ["int32"]},
        )
        yield Fault("type-mismatch", cause, "Cast it to int32.", shape, details, "suspect" if is_scalar else "refused")


def _powers_of_two(layer: CheckedLayer) -> list[int]:
    """The exponents of the scales of a, b and the output, if an int16 kernel will shift instead of multiplying."""
    scales = [layer.scales(value).scale for value in (*layer.node.inputs, layer.output)]
    powers = [math.log2(scale) for scale in scales if 0 < scale < math.inf]
    may_shift = layer.node.attributes.get("pot_scale_int16", True) and len(powers) == len(scales) == 3
    return [round(power) for power in powers] if may_shift and all(abs(p - round(p)) < 0.001 for p in powers) else []


def _shifts(layer: CheckedLayer, _: Kernel) -> Faults:
    """Require power-of-two scales that the kernel can handle: it shifts only one input, and only to the right."""
    if (powers := _powers_of_two(layer)) and max(powers[:2]) != powers[2]:
        has, needs = 2.0 ** powers[2], 2.0 ** max(powers[:2])
        cause = f"has the scale {has:.9g}, but where all int16 scales are powers of two it must be {needs:.9g}"
        yield layer.fault(layer.output, cause, {"value": has, "expected": needs}, remedy=_NO_SHIFTS)


def _shifts_alike(layer: CheckedLayer, _: Kernel) -> Faults:
    """Require inputs of equal size where the scales are powers of two, because the shifting kernel can't broadcast."""
    sizes = [element_count(value.shape) for value in layer.node.inputs] if _powers_of_two(layer) else []
    if None not in sizes and len(set(sizes)) > 1:
        cause = f"has int16 scales that are all powers of two, and {layer.node.op} can't broadcast then"
        yield Fault("quantization-mismatch", cause, _NO_SHIFTS, None, {}, "nonsense")


DEMANDS = {"one_scale": _one_scale, "target": _target, "shifts": _shifts, "shifts_alike": _shifts_alike}
