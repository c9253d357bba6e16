"""The short-time Fourier transform and its inverse, as convolutions with windowed sines and cosines."""

from __future__ import annotations

import math

from netloupe import ops
from netloupe.formats.ncnn.blobs import size_of
from netloupe.formats.ncnn.lower.movement import PAD_MODES
from netloupe.formats.ncnn.lower.operands import float_input
from netloupe.model import Fact
from netloupe.ops import Builder, Layer, Slot, Unary, Window
from netloupe.ops.compose import cast, divide_unless_zero, filled, positions, reshape, scaled, stack
from netloupe.ops.dims import differs, product, total
from netloupe.rules import Lowerings

lowers = Lowerings()

_COSINE_SHARES = {0: 0.0, 1: 0.5, 2: 0.46}
"""The cosine's share for each window_type. The window is 1 - share - share × cos."""
_LONGEST_TRANSFORM = 4096
_MISFIT = "its input, or the length of its window, does not fit its n_fft"


def _window(layer: Layer, graph: Builder, size: int) -> Slot:
    length, share = layer.integer("winlen", size), layer.choice("window_type", _COSINE_SHARES, 0.0)
    wave = graph.add(Unary("cos"), scaled(graph, positions(graph, length, "float32"), 2 * math.pi / length))
    before = (size - length) // 2
    return graph.add(
        ops.Pad(((before, size - length - before),)), graph.binary("sub", 1 - share, scaled(graph, wave, share))
    )


def _norm(layer: Layer, graph: Builder, window: Slot, size: int) -> Slot:
    """What the transform is divided by."""
    kind = layer.integer("normalized", 0)
    return (
        graph.add(ops.Reduce("l2", None), window)
        if kind == 2
        else graph.scalar(math.sqrt(size) if kind == 1 else 1, "float32")
    )


def _waves(graph: Builder, frequencies: int, size: int) -> tuple[Slot, Slot]:
    """Cosines and negated sines, each as a matrix of frequencies × samples."""
    turns = graph.binary("mul", graph.add(ops.Unsqueeze((1,)), positions(graph, frequencies)), positions(graph, size))
    angles = scaled(graph, cast(graph, graph.binary("mod", turns, size), "float32"), -2 * math.pi / size)
    return graph.add(Unary("cos"), angles), graph.add(Unary("sin"), angles)


def _fits(layer: Layer, size: int) -> bool:
    return 0 < layer.integer("winlen", size) <= size <= _LONGEST_TRANSFORM and layer.integer("center", 0) in (0, 1)


@lowers("spectrogram")
def spectrogram(layer: Layer, graph: Builder) -> Slot:
    x, size, power = float_input(layer, graph), layer.integer("n_fft"), layer.integer("power", 0)
    pad, hop = size // 2 if layer.flag("center") else 0, layer.integer("hoplen", size // 4)
    frames = Window(size, hop, 1, pad, pad).output_size(size_of(x.shape, "w"))
    frequencies = size // 2 + 1 if layer.flag("onesided") else size
    if len(x.shape or ()) != 1 or not _fits(layer, size) or power not in (0, 1, 2):
        shape = (frequencies, frames) if power else (frequencies, frames, 2)
        return graph.opaque(_MISFIT, [x], Fact(shape, x.dtype))[0]
    mode, window = layer.choice("pad_type", PAD_MODES, "constant"), _window(layer, graph, size)
    if mode == "reflect" and isinstance(length := x.known_shape[0], int) and pad >= length:
        graph.inexact("its input is too short to be reflected")
    window = graph.binary("div", window, _norm(layer, graph, window, size))
    kernel = graph.binary("mul", stack(graph, _waves(graph, frequencies, size), 1), window)
    x = graph.add(ops.Pad(((0, 0), (pad, pad)), mode), graph.add(ops.Unsqueeze((0,)), x))
    y = graph.add(ops.Conv((Window(size, hop),), 1, "cw", "oiw"), x, reshape(graph, kernel, (2 * frequencies, 1, size)))
    y = graph.add(ops.Reshape((frequencies, 2, frames)), y)
    graph.macs = 0  # a Fourier transform does not count towards MACs
    return graph.add(ops.Reduce("l2" if power == 1 else "sum_square", (1,)) if power else ops.Transpose((0, 2, 1)), y)


@lowers("inverse_spectrogram")
def inverse_spectrogram(layer: Layer, graph: Builder) -> Slot:
    x, size, returns = float_input(layer, graph), layer.integer("n_fft"), layer.integer("returns", 0)
    pad, hop = size // 2 if layer.flag("center") else 0, layer.integer("hoplen", size // 4)
    frequencies, frames = size_of(x.shape, "c"), size_of(x.shape, "h")
    length = total((product((total((frames, -1)), hop)), size - 2 * pad))
    is_complex = len(x.shape or ()) == 3 and not differs(size_of(x.shape, "w"), 2)
    is_sound = is_complex and _fits(layer, size) and hop > 0 and length != 0 and returns in (0, 1, 2)
    if not is_sound or not isinstance(frequencies, int) or frequencies not in (size, size // 2 + 1):
        return graph.opaque(_MISFIT, [x], Fact((length,) if returns else (length, 2), x.dtype))[0]
    if frequencies < size:  # the missing half mirrors the given one, conjugated
        mirrored = graph.add(ops.Slice((ops.Span(0, size - frequencies, 0, -1),)), x)
        x = graph.add(ops.Concat(0), x, graph.binary("mul", mirrored, graph.constant([1, -1], x.dtype)))
    window, (cos, negated_sin) = _window(layer, graph, size), _waves(graph, size, size)
    sin = graph.add(Unary("neg"), negated_sin)
    # Frequencies × the input's two parts × the output's parts × samples.
    parts = [stack(graph, pair, 1) for pair in ((cos, negated_sin), (sin, cos))]
    kernel = stack(graph, parts[returns - 1 : returns] if returns else parts, 2)
    norm = _norm(layer, graph, window, size)
    kernel = graph.binary("mul", kernel, graph.binary("mul", window, scaled(graph, norm, 1 / size)))
    overlap = ops.ConvTranspose((Window(size, hop, 1, pad, pad),), 1, "cw", "iow")
    x = graph.add(ops.Flatten(0, 1), graph.add(ops.Transpose((0, 2, 1)), x))
    y = graph.add(overlap, x, graph.add(ops.Flatten(0, 1), kernel))
    ones = filled(graph, (1, frames), 1, x.dtype)
    weights = graph.add(overlap, ones, reshape(graph, graph.add(Unary("square"), window), (1, 1, size)))
    y = divide_unless_zero(graph, y, weights)
    graph.macs = 0  # a Fourier transform does not count towards MACs
    return graph.named(graph.add(ops.Squeeze((0,)) if returns else ops.Transpose((1, 0)), y), "")
