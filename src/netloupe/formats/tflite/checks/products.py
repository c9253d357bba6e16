"""What the kernels of convolutions, dense layers and embeddings demand of their weights and biases."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import cycle

from netloupe.formats.tflite.catalog import Kernel
from netloupe.formats.tflite.checks.fault import Fault, Faults, Outcome
from netloupe.formats.tflite.checks.layer import CheckedLayer
from netloupe.formats.tflite.tensors import DTYPES
from netloupe.model import Value

# How far a bias's scale may be from the input's scale times the weight's, in units of the output's scale.
_BIAS_SCALE_TOLERANCE = 0.02
_FUSED = "fused_activation_function"
_RELU, _RELU6 = 1, 3


def weight_of(layer: CheckedLayer) -> Value | None:
    return layer.ports.get("weight") or layer.ports.get("table")


def _channel_axis(layer: CheckedLayer) -> int:
    return 3 if layer.node.op == "DEPTHWISE_CONV_2D" else 0


def _channels(layer: CheckedLayer, _: Kernel) -> Faults:
    """Require that per-channel scales run along the output channels."""
    weight, axis = weight_of(layer), _channel_axis(layer)
    if weight in layer.codes and weight and len((stated := layer.scales(weight)).scales) > 1 and stated.axis != axis:
        cause = f"has its scales along axis {stated.axis}, but its output channels are axis {axis}"
        yield layer.fault(weight, cause, {"axis": stated.axis, "expected": axis}, "nonsense")


def _each_channel(layer: CheckedLayer, kernel: Kernel) -> Faults:
    """Require a scale for each output channel. One scale for the whole weight is not enough."""
    yield from _channels(layer, kernel)
    if (weight := weight_of(layer)) in layer.codes and weight and len(layer.scales(weight).scales) == 1:
        channels = dict(enumerate(weight.stored_shape or ())).get(_channel_axis(layer))
        if isinstance(channels, int) and channels > 1:
            cause = f"has one scale, but here {layer.node.op} needs one for each of its {channels:,} channels"
            yield layer.fault(weight, cause, {"value": 1, "expected": channels}, "nonsense")


def _grouped_channels(layer: CheckedLayer, kernel: Kernel) -> Faults:
    x, weight = layer.ports.get("input"), layer.ports.get("weight")
    if x and weight in layer.codes and weight and x.shape and weight.shape:
        given, taken = x.shape[-1], weight.shape[-1]
        if isinstance(given, int) and given != taken:
            yield from (fault._replace(outcome="refused") for fault in _each_channel(layer, kernel))


def _centred_weights(layer: CheckedLayer, _: Kernel) -> Faults:
    yield from off_centre(layer, weight_of(layer), "needs 0", "refused")


def _centred_bias(layer: CheckedLayer, _: Kernel) -> Faults:
    if (bias := layer.ports.get("bias")) and layer.scales(bias).zero_point:
        yield from off_centre(layer, bias, "needs 0", "refused")


def off_centre(layer: CheckedLayer, value: Value | None, need: str, outcome: Outcome) -> Faults:
    if value and (zero := layer.scales(value).offset):
        cause = f"has the zero point {zero}, but {layer.node.op} {need} there"
        yield layer.fault(value, cause, {"value": zero, "expected": 0}, outcome)


def _bias(layer: CheckedLayer, _: Kernel) -> Faults:
    if "bias" not in layer.ports:
        cause = f"has no bias, but {layer.node.op} needs one"
        yield Fault("port-count", cause, "Give it a bias of zeros.", None, {"input": "bias"})


def _scaled_bias(layer: CheckedLayer, _: Kernel) -> Faults:
    if (bias := layer.ports.get("bias")) and not layer.scales(bias).largest:
        yield layer.fault(bias, "has no scale", {})


def _bias_type(layer: CheckedLayer, _: Kernel) -> Faults:
    bias, stated = layer.ports.get("bias"), DTYPES.get(layer.node.get("quantized_bias_type", 0))
    if stated != "float32" and (stated not in ("int32", "int64") or (bias and layer.dtype(bias) != stated)):
        cause = f"its quantized_bias_type is {stated}, but must be int32 or int64, as its bias is"
        details = {"attribute": "quantized_bias_type", "value": stated}
        yield Fault("invalid-attribute", cause, "Convert the model again.", None, details)


def _bias_scale(layer: CheckedLayer, _: Kernel) -> Faults:
    """Require that the bias's scale is the input's times the weight's. Kernels check this only for one weight scale."""
    x, weight, bias = (layer.ports.get(name) for name in ("input", "weight", "bias"))
    if x and weight and bias and len(layer.scales(weight).scales) == 1:
        product, stated = layer.scales(x).scale * layer.scales(weight).scale, layer.scales(bias).scale
        if not abs(product - stated) <= _BIAS_SCALE_TOLERANCE * layer.scales(layer.output).scale:
            yield _wrong_bias_scale(layer, bias, stated, product, "refused")


def _wrong_bias_scale(layer: CheckedLayer, bias: Value, stated: float, product: float, outcome: Outcome) -> Fault:
    has = f"the scale {stated:.6g}" if stated else layer.scales(bias)
    cause = f"has {has}, but LiteRT takes its input's times its weight's, which is {product:.6g}"
    return layer.fault(bias, cause, {"value": stated, "expected": product}, outcome)


def _clamps(layer: CheckedLayer, _: Kernel) -> Faults:
    if layer.node.activation and layer.node.get(_FUSED) > _RELU6:
        cause = f"{layer.node.op} can't have {layer.node.label(_FUSED)} fused into it"
        details = {"attribute": _FUSED, "value": layer.node.get(_FUSED)}
        yield Fault("invalid-attribute", cause, "Make the activation a layer of its own.", None, details)


def _relu(layer: CheckedLayer, _: Kernel) -> Faults:
    if layer.node.get(_FUSED) != _RELU:
        cause = f"its activation is {layer.node.label(_FUSED)}, but an integer {layer.node.op} takes only RELU"
        details = {"attribute": _FUSED, "value": layer.node.get(_FUSED), "expected": _RELU}
        yield Fault("invalid-attribute", cause, "Keep this layer in float32.", None, details)


def doubtful(layer: CheckedLayer) -> Faults:
    """Faults that kernels accept without checking: zero points and bias scales that their sums then ignore."""
    x, weight, bias = (layer.ports.get(name) for name in ("input", "weight", "bias"))
    if layer.node.kind not in ("convolution", "deconvolution", "dense") or not x or not weight:
        return
    stated = layer.scales(weight)
    is_general = layer.node.kind == "dense" and x in layer.codes and len(stated.scales) == 1
    if layer.dtype(weight) == "int8" and not is_general:
        yield from off_centre(layer, weight, "computes with 0", "suspect")
    # Check a bias only at its first consumer, so that the time stays proportional to the file's size.
    if bias and bias.consumers[:1] == [layer.node] and x in layer.codes:
        for has, scale in zip(layer.scales(bias).scales, cycle(stated.scales)):
            product = scale * layer.scales(x).scale
            if not math.isclose(has, product, rel_tol=0.01, abs_tol=1e-12) and math.isfinite(has + product):
                yield _wrong_bias_scale(layer, bias, has, product, "suspect")
                return


DEMANDS: dict[str, Callable[[CheckedLayer, Kernel], Faults]] = {
    "channels": _channels,
    "grouped_channels": _grouped_channels,
    "each_channel": _each_channel,
    "centred_weights": _centred_weights,
    "centred_bias": _centred_bias,
    "bias": _bias,
    "scaled_bias": _scaled_bias,
    "bias_type": _bias_type,
    "bias_scale": _bias_scale,
    "clamps": _clamps,
    "relu": _relu,
}
