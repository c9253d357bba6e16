"""Where XNNPACK, LiteRT's default delegate, differs from the builtin kernels.

XNNPACK leaves most layers that it can't run to the builtin kernels, but it accepts some 8-bit layers and then fails.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from netloupe.formats.tflite.checks.demands import unlike, zero_points_in_range
from netloupe.formats.tflite.checks.fault import Fault, Faults
from netloupe.formats.tflite.checks.layer import CheckedLayer
from netloupe.formats.tflite.checks.products import off_centre
from netloupe.model import Value
from netloupe.model.text import plural

_RESCALING_LIMIT = 256


def refusal(layer: CheckedLayer, demands: str) -> Fault | None:
    """The first fault on which XNNPACK would fail. `demands` are names in `DEMANDS`."""
    fault = next((fault for name in demands.split() for fault in DEMANDS[name](layer)), None)
    return fault and fault._replace(outcome="xnnpack-refuses")


def _accepts(layer: CheckedLayer, values: Sequence[Value]) -> bool:
    """Whether all `values` are 8-bit tensors with one scale, or weights with one for each channel."""
    counts = ((value, len(layer.scales(value).scales)) for value in values)
    return all(
        layer.dtype(value) in ("int8", "uint8") and (count == 1 or (value.constant and count))
        for value, count in counts
    )


def _valid(layer: CheckedLayer) -> Faults:
    values = [value for value in layer.codes if not value.constant] if _accepts(layer, layer.codes) else []
    yield from zero_points_in_range(layer, values)
    for value in values:
        if not (scale := layer.scales(value).scale) > 0:
            yield layer.fault(value, f"has the scale {scale:.6g}", {"value": scale})


def _equal(layer: CheckedLayer) -> Faults:
    if _accepts(layer, layer.codes):
        yield from unlike(layer, layer.codes, 0, "refused")


def _scaled_output(layer: CheckedLayer) -> Faults:
    """Require the input's quantisation on the output, because XNNPACK accepts the layer based on its input alone."""
    if _accepts(layer, layer.node.inputs[:1]):
        yield from unlike(layer, layer.codes, 0, "refused")


def _valid_weights(layer: CheckedLayer) -> Faults:
    """Require valid zero points on weights and biases. With a scale for each channel, they must be 0."""
    if _accepts(layer, layer.codes):
        for value in (value for value in layer.node.inputs if value.constant):
            yield from zero_points_in_range(layer, [value])
            if len(layer.scales(value).scales) > 1:
                yield from off_centre(layer, value, "needs 0", "refused")


def _like_bias(layer: CheckedLayer) -> Faults:
    """Require that the bias has as many scales as the weight: one in all, or one for each channel."""
    weight, bias = layer.ports.get("weight"), layer.ports.get("bias")
    if weight and bias and layer.output in layer.codes and _accepts(layer, layer.codes):
        has, needs = layer.scales(bias), layer.scales(weight)
        if has.scales and len(has.scales) != len(needs.scales):
            count = len(needs.scales)
            cause = f"has {plural(len(has.scales), 'scale')}, but its weight has {count:,}"
            yield layer.fault(bias, cause, {"value": len(has.scales), "expected": count})
        elif len(has.scales) > 1:
            yield from off_centre(layer, bias, "needs 0", "refused")


def _rescaling(layer: CheckedLayer) -> Faults:
    x, weight, scale = layer.ports.get("input"), layer.ports.get("weight"), layer.scales(layer.output).scale
    if (
        x in layer.codes
        and x
        and weight
        and scale > 0
        and _accepts(layer, layer.codes if layer.node.kind != "dense" else [x, layer.output])
    ):
        factor = layer.scales(x).scale * layer.scales(weight).largest / scale
        if factor >= _RESCALING_LIMIT:
            cause = (
                f"has the scale {scale:.6g}, so its sums are rescaled by {factor:.6g}, not less than {_RESCALING_LIMIT}"
            )
            yield layer.fault(layer.output, cause, {"value": factor, "limit": _RESCALING_LIMIT})


DEMANDS: dict[str, Callable[[CheckedLayer], Faults]] = {
    "valid": _valid,
    "equal": _equal,
    "scaled_output": _scaled_output,
    "valid_weights": _valid_weights,
    "like_bias": _like_bias,
    "rescaling": _rescaling,
}
