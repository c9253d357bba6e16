"""Fourier transforms, whose complex numbers are a last axis of two, and decoding sequences."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.operands import integers_at, sizes_at
from netloupe.formats.openvino.lower.settings import gives, stated_dtype
from netloupe.model import Dim, Fact
from netloupe.ops import Builder, Layer, OnnxOp, Slice, Slot, Span, Unsqueeze
from netloupe.ops.compose import select, swap_axes
from netloupe.ops.dims import difference, product, quotient, total
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.shapes import axis_index, replace_dim, size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def _transformed(graph: Builder, x: Slot, axis: int, length: Dim, is_inverse: bool) -> Slot:
    """Transform one axis. ONNX's DFT needs an axis before the one that it transforms, so one is added."""
    x = graph.add(Unsqueeze((0,)), x)
    shape = (*replace_dim(x.known_shape, axis + 1, length)[:-1], 2)
    op = OnnxOp("DFT", (Fact(shape, x.dtype),), (("inverse", int(is_inverse)),), since=20)
    return select(graph, graph.add(op, x, graph.scalar(length, "int64"), graph.scalar(axis + 1, "int64")), 0, 0)


@lowers("fourier")
def fourier(layer: Layer, graph: Builder) -> Slot:
    """A Fourier transform, in which a length of -1 means the input's length."""
    x, takes_reals, gives_reals = layer.input(0), layer.op == "RDFT", layer.op == "IRDFT"
    x = graph.add(Unsqueeze((-1,)), x) if takes_reals else x
    axes = [axis_index(axis, x.rank - 1) for axis in integers_at(layer, 1)]
    lengths = [size_along(x.shape, axis) for axis in axes]
    if gives_reals and axes:
        lengths[-1] = product((difference(lengths[-1], 1), 2))
    if layer.input_count > 2:
        lengths = [own if new == -1 else new for own, new in zip(lengths, sizes_at(layer, 2, len(axes)), strict=True)]
    graph.inexact(COMPUTED_SIZES if None in lengths else "")
    for axis, length in zip(axes, lengths, strict=True):
        x = _transformed(graph, x, axis, length, is_inverse=layer.op.startswith("I"))
    if gives_reals:
        return gives(layer, graph, Fact(x.known_shape[:-1], x.dtype))[0]
    if takes_reals and axes:
        return graph.add(Slice((Span(axes[-1], 0, total((quotient(lengths[-1], 2), 1)), is_inside=True),)), x)
    return x


@lowers("stft")
def stft(layer: Layer, graph: Builder) -> Slot:
    from netloupe.dialects.aten.signals import stft

    x, window, (size,), (step,) = layer.input(0), layer.input(1), integers_at(layer, 2, 1), integers_at(layer, 3, 1)
    (length,) = with_rank(window.shape, 1)
    graph.inexact("" if isinstance(length, int) else "the length of its window is free")
    known = length if isinstance(length, int) else size
    y = stft(graph, x, size, step, known, window, center=None, normalized=False, onesided=True)
    return y if layer.flag("transpose_frames") else swap_axes(graph, y, -3, -2)


@lowers("istft")
def istft(layer: Layer, graph: Builder) -> Slot:
    x, (size,), (step,) = layer.input(0), sizes_at(layer, 2, 1), sizes_at(layer, 3, 1)
    span = product((difference(size_along(x.known_shape, -2), 1), step))
    cut = product((quotient(size, 2), -2)) if layer.flag("center") else 0
    length = sizes_at(layer, 4, 1)[0] if layer.input_count > 4 else total((span, size, cut))
    return gives(layer, graph, Fact((*x.known_shape[:-3], length), x.dtype))[0]


@lowers("ctc_decoder")
def ctc_decoder(layer: Layer, graph: Builder) -> Slot:
    x = layer.input(0)
    steps, batch, _ = with_rank(x.shape, 3)
    return gives(layer, graph, Fact((batch, steps, 1, 1), x.dtype))[0]


@lowers("ctc_decoder_with_lengths")
def ctc_decoder_with_lengths(layer: Layer, graph: Builder) -> Sequence[Slot]:
    batch, steps, _ = with_rank(layer.input(0).shape, 3)
    classes, lengths = (stated_dtype(layer, name) for name in ("classes_index_type", "sequence_length_type"))
    return gives(layer, graph, Fact((batch, steps), classes), Fact((batch,), lengths))


@lowers("one_for_each_sample")
def one_for_each_sample(layer: Layer, graph: Builder) -> Slot:
    x = layer.input(0)
    return gives(layer, graph, Fact(x.known_shape[:1], x.dtype))[0]


@lowers("random")
def random(layer: Layer, graph: Builder) -> Slot:
    if layer.kind == "multinomial":
        fact = Fact((*layer.input(0).known_shape[:-1], *sizes_at(layer, 1, 1)), stated_dtype(layer, "convert_type"))
    else:
        fact = Fact(sizes_at(layer, 0), stated_dtype(layer, "output_type"))
    return gives(layer, graph, fact, why="it draws random numbers")[0]
