"""Convolutions and poolings, over one, two or three axes."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.acuity.dialect import Dialect
from netloupe.formats.acuity.rules.layer import Image, Layer, Rules, TraitRules
from netloupe.model import Dim, Shape, Tensor
from netloupe.model.shape import conflicts
from netloupe.rules import Outcome, ShapeError, Traits
from netloupe.rules.dims import per_group, product
from netloupe.rules.window import Window, transposed_output, window_macs, window_outputs


def _suffixes(layer: Layer) -> Sequence[str]:
    """What its parameters end in, for each spatial axis."""
    return ("",) if layer.takes("ksize") else ("_d", "_h", "_w") if layer.takes("ksize_d") else ("_h", "_w")


def _dilations(layer: Layer, rank: int) -> Sequence[int]:
    dilation = layer.integers("dilation") or [1]
    if len(dilation) == rank + 2:
        return dilation[1:-1]
    if len(dilation) not in (1, rank):
        raise ShapeError(f"its dilation has {len(dilation)} numbers for {rank} axes", "invalid-attribute")
    return dilation * (rank // len(dilation))


def _paddings(layer: Layer, suffixes: Sequence[str]) -> Sequence[int] | None:
    """Before and after, for each axis; `None` for "same" padding."""
    if layer.word("pad_method") == "padding_const":
        pad = layer.integers("pad")
        if len(pad) < 2 * len(suffixes):
            raise ShapeError(f"its pad has {len(pad)} numbers for {len(suffixes)} axes", "invalid-attribute")
        return pad
    if layer.word("padding") == "same":
        return None
    if layer.dialect is Dialect.TENSORFLOW or len(suffixes) == 1:
        return [0, 0] * len(suffixes)
    return [layer.integer(f"pad{suffix}", 0) for suffix in suffixes for _ in range(2)]


def _windows(layer: Layer) -> list[Window]:
    suffixes = _suffixes(layer)
    dilations, pads = _dilations(layer, len(suffixes)), _paddings(layer, suffixes)
    return [
        Window(
            layer.integer(f"ksize{suffix}"),
            layer.integer(f"stride{suffix}"),
            dilations[axis],
            pads[2 * axis] if pads else 0,
            pads[2 * axis + 1] if pads else 0,
            rounding="ceil" if layer.word("round_type") == "ceil" else "floor",
            same=None if pads else "upper",
        )
        for axis, suffix in enumerate(suffixes)
    ]


def _kernel(windows: Sequence[Window]) -> Shape:
    return tuple(window.kernel for window in windows)


def _weights(layer: Layer, weight: Shape, channels: Dim, is_firm: bool = True) -> list[Tensor]:
    """None for the operators that take their filters as an input."""
    if not (layer.node.operator and layer.node.operator.weights):
        return []
    bias = {"bias": (channels,)} if layer.flag("bias") else {}
    return layer.weights({"weight": weight, **bias}, is_firm=is_firm)


def _convolve(layer: Layer, filters: Dim) -> Outcome:
    windows = _windows(layer)
    batch, channels, sizes = layer.image(len(windows))
    groups = layer.integer("group_number")
    weight = (*_kernel(windows), per_group(channels, groups), filters)
    per_group(filters, groups, "output channels")
    sizes = window_outputs(sizes, windows)
    macs = window_macs(weight, (batch, *sizes))
    return layer.gives(Image(batch, filters, sizes), macs, _weights(layer, weight, filters))


def _convolution_op(layer: Layer) -> Outcome:
    """The filters are taken to be laid out as stored ones are, if their shape starts with the kernel."""
    filters = layer.shape(1) or ()
    is_usual = len(filters) == 4 and filters[:2] == _kernel(_windows(layer))
    return _convolve(layer, filters[-1] if is_usual else None)


def _winograd(layer: Layer) -> Outcome:
    """Its transformed weights, and so its cost, are not those of a plain convolution."""
    plain = _convolve(layer, layer.count("weights"))
    return Outcome(plain.shapes, axes=plain.axes)


def _depthwise(layer: Layer) -> Outcome:
    windows = _windows(layer)
    batch, channels, sizes = layer.image(len(windows))
    multiplier = layer.count("multiplier")
    weight, filters = (*_kernel(windows), channels, multiplier), product((channels, multiplier))
    sizes = window_outputs(sizes, windows)
    macs = window_macs(weight, (batch, *sizes))
    return layer.gives(Image(batch, filters, sizes), macs, _weights(layer, weight, filters, is_firm=False))


def _stated_output(layer: Layer, rank: int) -> Image | None:
    stated = layer.integers("output_shape")
    if len(stated) != rank + 2:
        return None
    if layer.dialect.is_channels_first:
        return Image(stated[0], stated[1], stated[2:])
    return Image(stated[0], stated[-1], stated[1:-1])


def _deconvolution(layer: Layer) -> Outcome:
    windows = _windows(layer)
    batch, channels, sizes = layer.image(len(windows))
    stated, groups = _stated_output(layer, len(windows)), layer.integer("group_number")
    filters = layer.count("weights") if layer.takes("weights") else stated.channels if stated else None
    per_group(channels, groups)
    weight = (*_kernel(windows), per_group(filters, groups, "output channels"), channels)
    extras = [layer.integer(f"output_padding{suffix}", 0) for suffix in _suffixes(layer)]
    enlarged = stated.sizes if stated else tuple(map(transposed_output, sizes, windows, extras))
    macs = window_macs(weight, (batch, *sizes))
    outcome = layer.gives(Image(batch, filters, enlarged), macs, _weights(layer, weight, filters, groups == 1))
    if stated and layer.node.inputs[0].is_resized and conflicts(window_outputs(enlarged, windows), tuple(sizes)):
        outcome.problem = ShapeError("its output_shape is fixed for another input size")
    return outcome


def _pool(layer: Layer) -> Outcome:
    batch, channels, sizes = layer.image(len(_suffixes(layer)))
    sizes = [1] * len(sizes) if layer.flag("global_pooling") else window_outputs(sizes, _windows(layer))
    return layer.gives(Image(batch, channels, sizes))


def _explicit_windows(layer: Layer) -> list[Window]:
    windows = _windows(layer)
    return list(map(Window.with_explicit_padding, windows, layer.image(len(windows)).sizes))


def _convolution_traits(layer: Layer) -> Traits:
    return Traits(_explicit_windows(layer), layer.integer("group_number"))


def _depthwise_traits(layer: Layer) -> Traits:
    windows = _explicit_windows(layer)
    channels = layer.image(len(windows)).channels
    return Traits(windows, channels if isinstance(channels, int) else None)


def _deconvolution_traits(layer: Layer) -> Traits:
    windows = _windows(layer)
    stated, sizes = _stated_output(layer, len(windows)), layer.image(len(windows)).sizes
    enlarged = stated.sizes if stated else map(transposed_output, sizes, windows)
    return Traits(list(map(Window.with_explicit_padding, windows, enlarged)), layer.integer("group_number"))


def _pool_traits(layer: Layer) -> Traits:
    """Converters write a global pooling as a window as large as the input."""
    windows = _explicit_windows(layer)
    is_unpadded = not any(window.pad_before or window.pad_after for window in windows)
    if layer.flag("global_pooling") or (is_unpadded and _kernel(windows) == layer.image(len(windows)).sizes):
        return Traits(is_global=True)
    return Traits(windows)


RULES: Rules = {
    "convolution": lambda layer: _convolve(layer, layer.count("weights")),
    "convolution_op": _convolution_op,
    "winograd": _winograd,
    "depthwise": _depthwise,
    "deconvolution": _deconvolution,
    "deconvolution_op": _deconvolution,
    "pool": _pool,
}
TRAITS: TraitRules = {
    "convolution": _convolution_traits,
    "convolution_op": _convolution_traits,
    "winograd": _convolution_traits,
    "depthwise": _depthwise_traits,
    "deconvolution": _deconvolution_traits,
    "deconvolution_op": _deconvolution_traits,
    "pool": _pool_traits,
}
