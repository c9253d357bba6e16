"""Pooling, and the blur with which a layer can stride without aliasing."""

from __future__ import annotations

from netloupe import ops
from netloupe.formats.darknet.lower.operands import as_image, channels_of, image_sizes
from netloupe.model import Fact
from netloupe.ops import Builder, Layer, Slot, Window
from netloupe.rules import Lowerings

lowers = Lowerings()


def blur(graph: Builder, x: Slot, antialiasing: int, strides: tuple[int, int]) -> Slot:
    taps, padding = ((1 / 2, 1 / 2), 0) if antialiasing == 2 else ((1 / 4, 1 / 2, 1 / 4), 1)
    size, (batch, channels, *sizes) = len(taps), image_sizes(x)
    windows = tuple(Window(size, stride, 1, padding, padding) for stride in strides)
    if not isinstance(channels, int):
        return graph.unknown(x, (batch, channels, *map(Window.output_size, windows, sizes)), None)
    one = graph.constant([row * column for row in taps for column in taps], x.dtype, (1, 1, size, size))
    return graph.add(ops.Conv(windows, channels, "nchw", "oihw"), x, graph.add(ops.Tile((channels, 1, 1, 1)), one))


def _strides(layer: Layer) -> tuple[int, int]:
    layer.ignore("stride")
    return layer.integer("stride_y"), layer.integer("stride_x")


def _windows(layer: Layer, graph: Builder, strides: tuple[int, int]) -> tuple[Window, ...]:
    size = layer.count("size")
    padding = layer.integer("padding", size - 1)
    before = int(padding / 2)
    if padding - before >= size:
        graph.inexact("some of its windows may hold nothing but padding")
    return tuple(Window(size, stride, 1, before, padding - before, "truncate") for stride in strides)


@lowers("max_pool")
def max_pool(layer: Layer, graph: Builder) -> Slot:
    x, strides = as_image(graph, layer.input()), _strides(layer)
    if layer.flag("maxpool_depth"):
        return _across_channels(layer, graph, x)
    layer.ignore("out_channels")
    antialiasing = layer.integer("antialiasing")
    y = graph.add(ops.Pool("max", _windows(layer, graph, (1, 1) if antialiasing else strides), "nchw"), x)
    return blur(graph, y, antialiasing, strides) if antialiasing else y


def _across_channels(layer: Layer, graph: Builder, x: Slot) -> Slot:
    layer.ignore("size", "padding")
    count, channels, (batch, _, *sizes) = layer.count("out_channels"), channels_of(x), image_sizes(x)
    if not isinstance(channels, int) or channels % count:
        why = "its out_channels do not divide its channels"
        return graph.opaque(why, [x], Fact((batch, count, *sizes), x.dtype, "nchw"))[0]
    runs = graph.add(ops.Reshape((0, channels // count, count, *sizes), copies_zeros=True), x)
    return graph.named(graph.add(ops.Reduce("max", (1,)), runs), "nchw")


@lowers("average_pool")
def average_pool(layer: Layer, graph: Builder) -> Slot:
    return graph.add(
        ops.Pool("average", _windows(layer, graph, _strides(layer)), "nchw"), as_image(graph, layer.input())
    )


@lowers("global_pool")
def global_pool(layer: Layer, graph: Builder) -> Slot:
    return graph.add(ops.AdaptivePool("average", (1, 1), "nchw"), as_image(graph, layer.input()))
