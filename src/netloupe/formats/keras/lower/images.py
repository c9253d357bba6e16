"""Resizing, cropping and rearranging images."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.images import resize
from netloupe.formats.keras.lower.operands import first_of, layout_of, operand, per_axis, sizes, spatial_count, take
from netloupe.model import Dim, Fact
from netloupe.model.dtypes import is_float
from netloupe.ops import (
    Builder,
    DepthToSpace,
    Layer,
    Pad,
    Reduce,
    Resize,
    Slice,
    Slot,
    SpaceToDepth,
    Span,
    Transpose,
    Where,
)
from netloupe.ops.compose import cast, scaled
from netloupe.ops.dims import difference, product, quotient, total
from netloupe.ops.shapes import replace_dim, spatial_indices, spatial_sizes, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_OLD_SAMPLING = "TensorFlow 1 and 2 differ in where it samples, and the file does not say which it was made with"


def _layout(layer: Layer, x: Slot) -> str:
    """The layout of an image input, without the batch axis if it is a single image."""
    layout = layout_of(layer, 2)
    return layout[1:] if x.shape is not None and x.rank == 3 else layout


def _of_size(graph: Builder, x: Slot, layout: str, wanted: Sequence[Dim], why: str) -> Slot:
    shape = with_rank(x.shape, len(layout))
    for axis, size in zip(spatial_indices(layout), wanted, strict=True):
        shape = replace_dim(shape, axis, size)
    return graph.opaque(why, [x], Fact(shape, x.dtype, layout))[0]


def _resized(graph: Builder, x: Slot, layout: str, wanted: Sequence[Dim], method: str, antialias: bool = False) -> Slot:
    """Resize as tf.image.resize does, sampling at the centres of the pixels."""
    given = spatial_sizes(with_rank(x.shape, len(layout)), layout)
    may_shrink = not all(
        isinstance(a, int) and isinstance(b, int) and a <= b for a, b in zip(given, wanted, strict=True)
    )
    if method not in ("nearest", "bilinear", "bicubic") or (antialias and may_shrink) or layout[0] != "n":
        return _of_size(graph, x, layout, wanted, f"its way of resizing ({method:.20}) is not known to be ONNX's")
    if method == "bicubic":
        op = Resize(
            "cubic", tuple(spatial_indices(layout)), tuple(wanted), cubic_coefficient=-0.5, excludes_outside=True
        )
        return graph.add(op, x)
    last = x if layout == "nhwc" else graph.add(Transpose((0, 2, 3, 1)), x)
    y = resize(graph, last, wanted, "nearest" if method == "nearest" else "linear", False, True)
    return y if layout == "nhwc" else graph.add(Transpose((0, 3, 1, 2)), y)


@lowers("upsampling")
def upsampling(layer: Layer, graph: Builder) -> Slot:
    x, layout = take(layer, graph), layout_of(layer, spatial_count(layer))
    factors, method = per_axis(layer, "size", len(layout) - 2, (2,)), layer.text("interpolation", "nearest")
    wanted = tuple(map(product, zip(spatial_sizes(with_rank(x.shape, len(layout)), layout), factors, strict=True)))
    if method != "nearest" and len(factors) == 2:
        if layer.states("keras_version"):
            return _of_size(graph, x, layout, wanted, _OLD_SAMPLING)
        return _resized(graph, x, layout, wanted, method)
    x = x if x.shape is not None else graph.unknown(x, (None,) * len(layout))
    op = Resize("nearest", tuple(spatial_indices(layout)), wanted, (), "half_pixel", "round_prefer_ceil")
    return graph.named(graph.add(op, x), layout)


def _cropped(graph: Builder, x: Slot, layout: str, wanted: Sequence[Dim], starts: Sequence[Dim] | None = None) -> Slot:
    """Crop to the `wanted` sizes, from `starts` or by default from the centre."""
    given = spatial_sizes(with_rank(x.shape, len(layout)), layout)
    starts = starts or [quotient(difference(size, kept), 2) for size, kept in zip(given, wanted, strict=True)]
    if None in starts:
        return _of_size(graph, x, layout, wanted, "the size of its input is not known")
    parts = zip(spatial_indices(layout), starts, wanted, strict=True)
    return graph.add(Slice(tuple(Span(axis, at, total((at, kept)), is_inside=True) for axis, at, kept in parts)), x)


def _to_aspect_ratio(graph: Builder, x: Slot, layout: str, wanted: Sequence[Dim]) -> Slot:
    match (*spatial_sizes(with_rank(x.shape, len(layout)), layout), *wanted):
        case (int(height), int(width), int(rows), int(columns)) if rows > 0 and columns > 0:
            kept = min(height, width * rows // columns), min(width, height * columns // rows)
            return _cropped(graph, x, layout, [max(size, 1) for size in kept])
    return _of_size(graph, x, layout, (None, None), "it crops by sizes that are not known")


@lowers("resizing")
def resizing(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("fill_mode", "fill_value")
    is_layer = layer.defines("height")
    x = take(layer, graph, as_real=True) if is_layer else operand(layer, graph)
    wanted = (layer.count("height"), layer.count("width")) if is_layer else with_rank(sizes(layer, graph, "size"), 2)
    layout, method = _layout(layer, x), layer.text(first_of(layer, "interpolation", "method"))
    x = x if is_float(x.dtype) or method == "nearest" else cast(graph, x, "float32")
    if layer.states("keras_version"):
        return _of_size(graph, x, layout, wanted, _OLD_SAMPLING)
    if layer.flag("preserve_aspect_ratio"):
        return _of_size(graph, x, layout, (None, None), "it keeps the aspect ratio")
    if layer.flag("pad_to_aspect_ratio"):
        return _of_size(graph, x, layout, wanted, "it pads to the aspect ratio")
    x = _to_aspect_ratio(graph, x, layout, wanted) if layer.flag("crop_to_aspect_ratio") else x
    return _resized(graph, x, layout, wanted, method, layer.flag("antialias"))


@lowers("center_crop")
def center_crop(layer: Layer, graph: Builder) -> Slot:
    x, wanted = take(layer, graph, as_real=True), (layer.count("height"), layer.count("width"))
    layout = _layout(layer, x)
    given = spatial_sizes(with_rank(x.shape, len(layout)), layout)
    if layer.op == "RandomCrop":
        return _of_size(graph, x, layout, wanted, "versions of Keras differ in what it does outside training")
    if any(isinstance(size, int) and size < kept for size, kept in zip(given, wanted, strict=True)):
        return _resized(graph, _to_aspect_ratio(graph, x, layout, wanted), layout, wanted, "bilinear")
    return _cropped(graph, x, layout, wanted)


@lowers("image_margins")
def image_margins(layer: Layer, graph: Builder) -> Slot:
    """Pad or crop images. For each axis, the file states two of the two margins and the final size."""
    x, sign = operand(layer, graph), 1 if layer.kind == "pad" else -1
    layout, noun = _layout(layer, x), "padding" if sign > 0 else "cropping"
    shape = with_rank(x.shape, len(layout))
    margins: dict[int, tuple[Dim, Dim]] = {}
    for axis, sides, size in zip(
        spatial_indices(layout), (("top", "bottom"), ("left", "right")), ("height", "width"), strict=True
    ):
        before, after = (layer.optional_integer(f"{side}_{noun}") for side in sides)
        change = difference(layer.optional_integer(f"target_{size}"), shape[axis])
        margins[axis] = (
            difference(change, sign * (after or 0)) if before is None else sign * before,
            difference(change, sign * (before or 0)) if after is None else sign * after,
        )
    return graph.add(Pad(tuple(margins.get(axis, (0, 0)) for axis in range(len(layout)))), x)


@lowers("auto_contrast")
def auto_contrast(layer: Layer, graph: Builder) -> Slot:
    """Stretch each channel to the value range. A constant channel stays unchanged."""
    layer.ignore("bounding_box_format")
    x, (start, end) = take(layer, graph, as_real=True), (*layer.reals("value_range"), 0.0, 0.0)[:2]
    if layer.raw("data_format") == "channels_first" or x.rank != 4:
        graph.inexact("it is known only for a batch of images with the channels last")
    low, high = (graph.add(Reduce(function, (-3, -2), keeps_axes=True), x) for function in ("min", "max"))
    spread = graph.binary("sub", high, low)
    shares = graph.binary("div", graph.binary("sub", x, low), spread)
    return graph.add(Where(), graph.binary("equal", spread, 0), x, scaled(graph, shares, end - start, start))


@lowers("grayscale")
def grayscale(layer: Layer, graph: Builder) -> Slot:
    x = operand(layer, graph)
    axis = -3 if layer.raw("data_format") == "channels_first" else -1
    shares = graph.constant((0.2989, 0.5870, 0.1140), x.dtype, (3, *[1] * (-1 - axis)))
    if not is_float(x.dtype):
        graph.inexact("it rounds its result to whole numbers")
    return graph.add(Reduce("sum", (axis,), keeps_axes=True), graph.binary("mul", x, shares))


@lowers("depth_blocks")
def depth_blocks(layer: Layer, graph: Builder) -> Slot:
    layout = layout_of(layer, 2)
    move = DepthToSpace if layer.kind == "depth_to_space" else SpaceToDepth
    return graph.add(move((layer.count("block_size"),) * 2, layout), operand(layer, graph))
