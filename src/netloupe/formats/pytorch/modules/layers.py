"""The calls that the `forward` of each standard layer makes, in evaluation mode."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, cast

from netloupe import limits
from netloupe.dialects.aten.signatures import Argument
from netloupe.formats.pytorch.modules import classes
from netloupe.formats.pytorch.modules.module import Place
from netloupe.formats.pytorch.recording import Recorder
from netloupe.model import Value

_REQUIRED = object()


class NoWiringError(Exception):
    """Raised when it is not certain what a module computes. The message says why, without naming the module."""


class Layer:
    """One standard layer, while its calls are recorded."""

    def __init__(self, recorder: Recorder, place: Place, weights: Mapping[str, Value]) -> None:
        self.name = place.module.class_name
        self.rank = classes.spatial_rank(self.name)
        self.op = classes.operator_name(self.name) or ""
        self._recorder = recorder
        self._place = place
        self._weights = weights

    def get(self, name: str, default: Any = _REQUIRED) -> Any:
        """The value of a setting. `default` is for files saved before PyTorch had that setting."""
        value = self._place.module.state.get(name, default)
        items = value if type(value) in (list, tuple) else [value]
        if len(items) > limits.RANK.most or not all(map(_is_plain, items)):
            raise NoWiringError(f"has no usable {name}")
        return list(value) if items is value else value

    def per_axis(self, name: str, default: Any = _REQUIRED, count: int = 0) -> Any:
        """A setting as a list with an item for each axis. A single number applies to all axes."""
        value = self.get(name, default)
        return [value] * (count or self.rank) if type(value) in (int, float) else value

    def weight(self, name: str, *, is_needed: bool = False) -> Value | None:
        module = self._place.module
        tables = (module.table("_parameters"), module.table("_buffers"), module.state)
        if name not in self._weights and (is_needed or any(table.get(name) is not None for table in tables)):
            raise NoWiringError(f"has no plain tensor as its {name}")
        return self._weights.get(name)

    def call(self, op: str, *arguments: Argument, **keywords: Argument) -> Value:
        call = self._recorder.resolve(op, arguments, keywords)
        if call.operator is None or call.results is None:
            raise NoWiringError("has settings that PyTorch does not accept")
        return cast("Value", self._recorder.add(call, scope=self._place.path)[0])


def _is_plain(item: object) -> bool:
    return item is None or type(item) in (bool, float, str) or (type(item) is int and item.bit_length() < 64)


Forward = Callable[[Layer, Value], Value]


def _with_settings(*names: str) -> Forward:
    """The `forward` of a layer that passes these settings to its operator, in this order."""
    return lambda layer, x: layer.call(layer.op, x, *map(layer.get, names))


def _convolution(layer: Layer, x: Value) -> Value:
    stride, padding, dilation = map(layer.per_axis, ("stride", "padding", "dilation"))
    if (mode := layer.get("padding_mode", "zeros")) != "zeros":
        x, padding = layer.call("pad", x, layer.get("_reversed_padding_repeated_twice"), mode), [0] * layer.rank
    weights = layer.weight("weight", is_needed=True), layer.weight("bias")
    return layer.call(layer.op, x, *weights, stride, padding, dilation, layer.get("groups"))


def _transposed_convolution(layer: Layer, x: Value) -> Value:
    if layer.get("padding_mode", "zeros") != "zeros":
        raise NoWiringError("has a padding_mode that PyTorch does not accept")
    weights = layer.weight("weight", is_needed=True), layer.weight("bias")
    sizes = map(layer.per_axis, ("stride", "padding", "output_padding"))
    return layer.call(layer.op, x, *weights, *sizes, layer.get("groups"), layer.per_axis("dilation"))


def _linear(layer: Layer, x: Value) -> Value:
    return layer.call("linear", x, layer.weight("weight", is_needed=True), layer.weight("bias"))


def _embedding(layer: Layer, x: Value) -> Value:
    if layer.get("max_norm", None) is not None:
        raise NoWiringError("changes its own weight, to keep a max_norm")
    return layer.call("embedding", layer.weight("weight", is_needed=True), x)


def _batch_norm(layer: Layer, x: Value) -> Value:
    """BatchNorm. Without stored statistics, it uses those of the batch even in evaluation mode."""
    weight, bias, mean, variance = map(layer.weight, ("weight", "bias", "running_mean", "running_var"))
    uses_batch = mean is None and variance is None
    return layer.call("batch_norm", x, weight, bias, mean, variance, uses_batch, eps=layer.get("eps"))


def _instance_norm(layer: Layer, x: Value) -> Value:
    tensors = map(layer.weight, ("weight", "bias", "running_mean", "running_var"))
    return layer.call("instance_norm", x, *tensors, not layer.get("track_running_stats"), eps=layer.get("eps"))


def _group_norm(layer: Layer, x: Value) -> Value:
    return layer.call(
        "group_norm", x, layer.get("num_groups"), *map(layer.weight, ("weight", "bias")), layer.get("eps")
    )


def _layer_norm(layer: Layer, x: Value) -> Value:
    tensors = map(layer.weight, ("weight",) if layer.op == "rms_norm" else ("weight", "bias"))
    return layer.call(layer.op, x, layer.get("normalized_shape"), *tensors, layer.get("eps"))


def _channel_layer_norm(layer: Layer, x: Value) -> Value:
    return layer.call("permute", _layer_norm(layer, layer.call("permute", x, [0, 2, 3, 1])), [0, 3, 1, 2])


def _local_response_norm(layer: Layer, x: Value) -> Value:
    """LocalResponseNorm. The channels become the rows of an image, so that one pooling works for any input rank."""
    size = layer.get("size")
    if type(size) is not int:
        raise NoWiringError("has no usable size")
    squares = layer.call("unsqueeze", layer.call("flatten", layer.call("mul", x, x), 2), 1)
    padded = layer.call("pad", squares, [0, 0, size // 2, (size - 1) // 2])
    energy = layer.call("reshape_as", layer.call("avg_pool2d", padded, [size, 1], [1, 1]), x)
    scaled = layer.call("add", layer.call("mul", energy, layer.get("alpha")), layer.get("k"))
    return layer.call("div", x, layer.call("pow", scaled, layer.get("beta")))


def _window(layer: Layer) -> list[Any]:
    kernel = layer.per_axis("kernel_size")
    return [kernel, layer.per_axis("stride") or kernel, layer.per_axis("padding", 0)]


def _refuse_indices(layer: Layer) -> None:
    if layer.get("return_indices", False):
        raise NoWiringError("gives a pair of tensors")


def _max_pool(layer: Layer, x: Value) -> Value:
    _refuse_indices(layer)
    return layer.call(layer.op, x, *_window(layer), layer.per_axis("dilation"), layer.get("ceil_mode"))


def _average_pool(layer: Layer, x: Value) -> Value:
    divisor = [layer.get("divisor_override", None)] if layer.rank > 1 else []
    return layer.call(layer.op, x, *_window(layer), layer.get("ceil_mode"), layer.get("count_include_pad"), *divisor)


def _lp_pool(layer: Layer, x: Value) -> Value:
    power, window = layer.get("norm_type"), _window(layer)
    if type(power) not in (int, float) or not 0 < power < float("inf") or not isinstance(window[0], list):
        raise NoWiringError("has a norm_type or kernel_size that is not supported")
    sums = layer.call(f"avg_pool{layer.rank}d", layer.call("pow", x, power), *window, layer.get("ceil_mode"))
    for size in window[0]:
        sums = layer.call("mul", sums, size)
    return layer.call("pow", sums, 1 / power)


def _adaptive_pool(layer: Layer, x: Value) -> Value:
    """Adaptive pooling, in which a size of `None` leaves that axis unchanged."""
    _refuse_indices(layer)
    wanted = layer.per_axis("output_size")
    if not isinstance(wanted, list):
        raise NoWiringError("has no usable output_size")
    sizes = [layer.call("size", x, axis - len(wanted)) if size is None else size for axis, size in enumerate(wanted)]
    return layer.call(layer.op, x, sizes)


def _softmax(layer: Layer, x: Value) -> Value:
    if layer.get("dim", None) is None:
        raise NoWiringError("has no dim, so that its axis depends on the rank of its input")
    x = layer.call("neg", x) if layer.name == "Softmin" else x
    return layer.call(layer.op or "softmax", x, layer.get("dim"))


def _pad(mode: str) -> Forward:
    def forward(layer: Layer, x: Value) -> Value:
        value = layer.get("value") if mode == "constant" else None
        return layer.call("pad", x, layer.per_axis("padding", count=2 * layer.rank), mode, value)

    return forward


def _patches(*names: str) -> Forward:
    settings = (*names, "kernel_size", "dilation", "padding", "stride")
    return lambda layer, x: layer.call(layer.op, x, *(layer.per_axis(name, count=2) for name in settings))


def _dropout(layer: Layer, x: Value) -> Value:
    return layer.call(layer.op, x, layer.get("p"), False)


def _upsample(layer: Layer, x: Value) -> Value:
    """Upsample. A `recompute_scale_factor` of `None` means false in the module, but true in its operator."""
    flags = (bool(layer.get(name, None)) for name in ("align_corners", "recompute_scale_factor"))
    return layer.call(layer.op, x, *map(layer.get, ("size", "scale_factor", "mode")), *flags)


FORWARDS: Mapping[str, Forward] = {
    "ConvNd": _convolution,
    "ConvTransposeNd": _transposed_convolution,
    **dict.fromkeys(("Linear", "NonDynamicallyQuantizableLinear"), _linear),
    "Embedding": _embedding,
    **dict.fromkeys(("BatchNormNd", "SyncBatchNorm", "FrozenBatchNormNd"), _batch_norm),
    "InstanceNormNd": _instance_norm,
    "GroupNorm": _group_norm,
    **dict.fromkeys(("LayerNorm", "RMSNorm"), _layer_norm),
    "LayerNormNd": _channel_layer_norm,
    "LocalResponseNorm": _local_response_norm,
    "MaxPoolNd": _max_pool,
    "AvgPoolNd": _average_pool,
    "LPPoolNd": _lp_pool,
    **dict.fromkeys(("AdaptiveMaxPoolNd", "AdaptiveAvgPoolNd"), _adaptive_pool),
    **dict.fromkeys(("ReLU", "ReLU6", "SELU", "SiLU", "Mish", "Tanh", "Sigmoid", "LogSigmoid"), _with_settings()),
    **dict.fromkeys(("Hardsigmoid", "Hardswish"), _with_settings()),
    "LeakyReLU": _with_settings("negative_slope"),
    "PReLU": lambda layer, x: layer.call("prelu", x, layer.weight("weight", is_needed=True)),
    "RReLU": lambda layer, x: layer.call("rrelu", x, layer.get("lower"), layer.get("upper"), False),
    **dict.fromkeys(("ELU", "CELU"), _with_settings("alpha")),
    "GELU": lambda layer, x: layer.call("gelu", x, approximate=layer.get("approximate", "none")),
    "GLU": _with_settings("dim"),
    "Hardtanh": _with_settings("min_val", "max_val"),
    **dict.fromkeys(("Hardshrink", "Softshrink"), _with_settings("lambd")),
    "Softplus": _with_settings("beta", "threshold"),
    "Threshold": _with_settings("threshold", "value"),
    "Softsign": lambda layer, x: layer.call("div", x, layer.call("add", layer.call("abs", x), 1)),
    "Tanhshrink": lambda layer, x: layer.call("sub", x, layer.call("tanh", x)),
    **dict.fromkeys(("Softmax", "LogSoftmax", "Softmin"), _softmax),
    "SoftmaxNd": lambda layer, x: layer.call("softmax", x, -3),
    **dict.fromkeys(("Dropout", "DropoutNd", "AlphaDropout", "FeatureAlphaDropout"), _dropout),
    **dict.fromkeys(("Upsample", "UpsamplingNearestNd", "UpsamplingBilinearNd"), _upsample),
    "PixelShuffle": _with_settings("upscale_factor"),
    "PixelUnshuffle": _with_settings("downscale_factor"),
    "ChannelShuffle": _with_settings("groups"),
    "Unfold": _patches(),
    "Fold": _patches("output_size"),
    "Flatten": _with_settings("start_dim", "end_dim"),
    "Unflatten": _with_settings("dim", "unflattened_size"),
    "Permute": _with_settings("dims"),
    "Identity": lambda layer, x: x,
    **dict.fromkeys(("ZeroPadNd", "ConstantPadNd"), _pad("constant")),
    "ReflectionPadNd": _pad("reflect"),
    "ReplicationPadNd": _pad("replicate"),
    "CircularPadNd": _pad("circular"),
}
"""The `forward` of each family of layers, as named by `classes.family`."""
