"""Layers that change an image's size."""

from __future__ import annotations

from netloupe import ops
from netloupe.formats.darknet.lower.operands import as_image, as_vector, image_sizes, nonsense
from netloupe.model import Details, Dim, Shape, format_shape
from netloupe.ops import Builder, Layer, ShapeError, Slot, Span, Window
from netloupe.ops.compose import darknet_reorg, scaled
from netloupe.ops.dims import difference, product, quotient, total
from netloupe.rules import Lowerings

lowers = Lowerings()


def _divides(divisor: int, *sizes: Dim) -> bool:
    return not any(isinstance(size, int) and size % divisor for size in sizes)


def _scrambled(graph: Builder, x: Slot, shape: Shape, need: str) -> Slot:
    return nonsense(graph, x, shape, ShapeError(f"Darknet scrambles the result, or crashes, unless {need}"))


@lowers("upsample")
def upsample(layer: Layer, graph: Builder) -> Slot:
    x, stride, scale = as_image(graph, layer.input()), layer.integer("stride"), layer.real("scale")
    if stride > 0:
        return scaled(graph, graph.add(ops.Resize("nearest", (2, 3), (), (stride,) * 2, "asymmetric"), x), scale)
    window = Window(-stride, -stride)
    y = graph.add(ops.Pool("average", (window, window), "nchw"), x)
    if not _divides(-stride, *image_sizes(x)[2:]):
        return _scrambled(graph, x, y.known_shape, f"{-stride} divides the height and the width")
    return scaled(graph, y, scale * stride**2)


@lowers("reorg", "reorg3d")
def reorg(layer: Layer, graph: Builder) -> Slot:
    """reorg and reorg3d. Each moves plain blocks in one direction, but misreads the image's size in the other."""
    x, stride, is_reverse = as_image(graph, layer.input()), layer.count("stride"), layer.flag("reverse")
    (batch, channels, *sizes), block, area = image_sizes(x), (stride, stride), stride**2
    if (extra := layer.integer("extra", 0)) > 0 and not layer.flag("flatten"):
        return graph.add(ops.Pad(((0, 0), (0, extra))), as_vector(graph, x))
    if extra:
        graph.inexact("the effect of its extra is not known")
    is_plain = is_reverse == (layer.operator.rule == "reorg")
    if is_reverse:
        shape = (batch, quotient(channels, area), *(product((size, stride)) for size in sizes))
    else:
        shape = (batch, product((channels, area)), *(quotient(size, stride) for size in sizes))
    if not is_reverse and not _divides(stride, *sizes):
        return _scrambled(graph, x, shape, f"{stride} divides the height and the width")
    depth = area ** (is_reverse + (not is_plain))
    if not _divides(depth, channels):
        return _scrambled(graph, x, shape, f"{depth} divides the channels")
    if is_plain:
        return graph.add((ops.DepthToSpace if is_reverse else ops.SpaceToDepth)(block, "nchw"), x)
    if not is_reverse:
        return darknet_reorg(graph, x, block)
    as_result = ops.Reshape((0, *shape[1:]), copies_zeros=True)
    spread = graph.add(ops.DepthToSpace(block, "nchw"), graph.add(as_result, x))
    return graph.named(graph.add(as_result, spread), "nchw")


@lowers("crop")
def crop(layer: Layer, graph: Builder) -> Slot:
    x, wanted = as_image(graph, layer.input()), (layer.count("crop_height"), layer.count("crop_width"))
    batch, channels, *sizes = image_sizes(x)
    starts = [quotient(difference(size, length), 2) for size, length in zip(sizes, wanted, strict=True)]
    if any(isinstance(start, int) and start < 0 for start in starts):
        details: Details = {"shape": x.shape, "other_shape": wanted}
        error = ShapeError(
            f"can't cut {format_shape(wanted)} out of a smaller image", "window-too-large", details=details
        )
        return nonsense(graph, x, (batch, channels, *wanted), error)
    if None in starts:
        return graph.unknown(x, (batch, channels, *wanted))
    spans = (Span(2 + i, start, total((start, wanted[i])), is_inside=True) for i, start in enumerate(starts))
    y = graph.add(ops.Slice(tuple(spans)), x)
    return y if layer.flag("noadjust") else scaled(graph, y, 2, -1)
