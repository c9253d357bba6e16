"""Resizing and sampling images, and transforming signals."""

from __future__ import annotations

from netloupe.dialects.aten import images, signals
from netloupe.dialects.aten.lower.arguments import for_each, keeps_shape, named_input, optional_sizes
from netloupe.dialects.aten.movement import PAD_MODES
from netloupe.model import Fact
from netloupe.ops import Builder, ChannelShuffle, Layer, Slot, UnknownShapeError
from netloupe.rules import Lowerings

lowers = Lowerings()

_BILINEAR = ("F.upsample_bilinear", "nn.UpsamplingBilinear2d")
"""These also align the corners."""
_BEYOND_THE_EDGE = {None: "zeros", "zeros": "zeros", "border": "border", "reflection": "reflection"}


@lowers("resize")
def resize(layer: Layer, graph: Builder) -> Slot:
    x, is_bilinear = layer.input(), layer.alias in _BILINEAR
    usual = images.MODES["bilinear" if is_bilinear else "nearest"]
    mode = layer.choice("mode", {None: usual, **images.MODES}, usual)
    flags = layer.flag("align_corners", is_bilinear), layer.flag("recompute_scale_factor")
    count = max(x.rank - 2, 1)
    if size := optional_sizes(layer, graph, "size", 1):
        return images.interpolate(graph, x, mode, for_each("size", size, count), (), *flags)
    computed = named_input(layer, "scale_factor")
    if scales := graph.numbers(computed) if computed else layer.reals("scale_factor"):
        return images.interpolate(graph, x, mode, (), for_each("scale_factor", scales, count), *flags)
    raise UnknownShapeError("its size is not fixed until the model runs")


@lowers("grid_sample")
def grid_sample(layer: Layer, graph: Builder) -> Slot:
    modes = {name: images.MODES[name or "bilinear"] for name in (None, "bilinear", "nearest", "bicubic")}
    mode, beyond = layer.choice("mode", modes, modes[None]), layer.choice("padding_mode", _BEYOND_THE_EDGE, "zeros")
    return images.grid_sample(graph, layer.input(), layer.input(1), mode, beyond, layer.flag("align_corners"))


@lowers("pixel_shuffle")
def pixel_shuffle(layer: Layer, graph: Builder) -> Slot:
    return images.pixel_shuffle(graph, layer.input(), layer.count("upscale_factor"))


@lowers("pixel_unshuffle")
def pixel_unshuffle(layer: Layer, graph: Builder) -> Slot:
    return images.pixel_shuffle(graph, layer.input(), layer.count("downscale_factor"), is_reverse=True)


@lowers("channel_shuffle")
@keeps_shape
def channel_shuffle(layer: Layer, graph: Builder) -> Slot:
    return graph.add(ChannelShuffle(layer.count("groups"), 1), layer.input())


@lowers("stft")
def stft(layer: Layer, graph: Builder) -> Slot:
    x, n_fft = layer.input(), layer.count("n_fft")
    is_real = not (x.dtype or "").startswith("complex")
    mode = layer.choice("pad_mode", {None: PAD_MODES["reflect"], **PAD_MODES})
    pairs = signals.stft(
        graph,
        x,
        n_fft,
        layer.count("hop_length", n_fft // 4),
        layer.count("win_length", n_fft),
        named_input(layer, "window", 1),
        center=mode if layer.flag("center", True) else None,
        normalized=layer.flag("normalized"),
        onesided=layer.flag("onesided", is_real),
    )
    gives_complex = layer.flag("return_complex", not is_real)
    if is_real and not gives_complex:
        return pairs
    fact = Fact(pairs.known_shape[:-1] if gives_complex else pairs.shape)
    return graph.opaque("it computes with complex numbers", [x], fact)[0]
