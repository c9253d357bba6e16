"""Resizing and sampling an image."""

from __future__ import annotations

from typing import Any, Literal

from msgspec.structs import replace

from netloupe import ops
from netloupe.formats.ncnn.blobs import size_of
from netloupe.formats.ncnn.lower.expressions import listed_sizes
from netloupe.formats.ncnn.lower.operands import float_input, ignore_other_forms, seen_as
from netloupe.model import Details, Dim, Shape, format_shape
from netloupe.model.dtypes import as_float32
from netloupe.ops import Builder, Layer, ShapeError, Slot, compose
from netloupe.ops.compose import nearest_pixels
from netloupe.ops.dims import differs, equals, exact_quotient, product
from netloupe.rules import Lowerings

lowers = Lowerings()

_MODES: dict[Any, Literal["nearest", "linear", "cubic"]] = {1: "nearest", 2: "linear", 3: "cubic"}
_CUBIC_TAPS = 4
_MAX_CHECKED_LENGTH = 2048
"""The longest axis for which each index that "nearest" picks is compared with ONNX's."""


@lowers("interp")
def interp(layer: Layer, graph: Builder) -> Slot:
    x = float_input(layer, graph)
    if x.shape is None:
        return graph.unknown(x)
    ignore_other_forms(layer)
    rank = x.rank
    x = graph.add(ops.Unsqueeze((1, 2)), x) if rank == 1 else x if rank == 2 else seen_as(graph, x, 3)
    axes, before = tuple(range(1, x.rank)), x.known_shape[1:]
    sizes = _stated_sizes(layer, x.known_shape)[-len(axes) :]
    scales = () if sizes else (layer.real("height_scale"), layer.real("width_scale"))[-len(axes) :]
    after = sizes or (ops.Resize("nearest", axes, scales=scales).infer(x.fact).outputs[0].shape or ())[1:]
    if rank == 1:  # each element is a channel, and fills it
        return graph.named(graph.add(ops.Expand((1, *after)), x), "chw")
    mode, aligns_corners = layer.choice("resize_type", _MODES, "linear"), layer.flag("align_corner")
    if any(equals(old, new) and scale != 1 for old, new, scale in zip(before, after, scales, strict=False)):
        graph.inexact("its scale leaves a size as it is, and runtimes differ on whether it moves the pixels")
    is_whole = all(map(_is_whole_product, before, scales, after))
    if not is_whole and (layer.flag("output_height") or layer.flag("output_width")):
        graph.inexact("it states one of its output sizes, and scales that do not give whole sizes")
    op = ops.Resize(mode, axes, after, coordinates="align_corners" if aligns_corners else "half_pixel")
    needs_scales = mode == "nearest" or not aligns_corners or None in after
    if needs_scales and not is_whole:
        op = replace(op, sizes=(), scales=scales)
    if mode == "nearest":
        y = _nearest(graph, replace(op, coordinates="asymmetric"), x, after, scales)
    else:
        if mode == "cubic" and any(isinstance(size, int) and size < _CUBIC_TAPS for size in before):
            graph.inexact("its input is too small for the runtime's bicubic interpolation")
        if aligns_corners and 1 in after and before != after:
            graph.inexact("it aligns the corners of an output with one pixel, for which the runtime divides by 0")
        y = graph.add(op, x)
    return graph.named(y, "chw" if x.rank == 3 else x.fact.axes)


def _stated_sizes(layer: Layer, shape: Shape) -> Shape:
    """The output height and width; empty if scales decide them."""
    if sizes := listed_sizes(layer, "size_expr"):
        return (*sizes, shape[-2])[1::-1]
    if layer.flag("dynamic_target_size"):
        return tuple(size_of(layer.input(1).shape, axis) for axis in "hw")
    stated = layer.integer("output_height", 0), layer.integer("output_width", 0)
    return stated if all(stated) else ()


def _is_whole_product(old: Dim, scale: float, new: Dim) -> bool:
    """Whether `new` is exactly `old` × `scale`, so that the sizes alone imply the scale."""
    if isinstance(old, int):
        return as_float32(old * as_float32(scale)) == new
    numerator, denominator = scale.as_integer_ratio()
    return equals(product((old, numerator)), product((new, denominator)))


def _nearest(graph: Builder, op: ops.Resize, x: Slot, sizes: Shape, scales: tuple[float, ...]) -> Slot:
    """Nearest resize: output i takes input trunc(i × step). The step is 1 / scale, or else the ratio of the sizes."""
    axes, before = op.axes, x.known_shape[1:]
    each_scale = scales or (None,) * len(axes)
    if None in sizes and None not in before:
        graph.inexact("its output size can't be written in terms of the free sizes")
    if graph.inexact_reason or sizes == before or all(map(_picks_as_onnx_does, before, sizes, each_scale)):
        return graph.add(op, x)
    for axis, new, scale in zip(axes, sizes, each_scale, strict=True):
        x = nearest_pixels(graph, x, axis, new, step=scale and 1 / as_float32(scale))
    return x


def _picks_as_onnx_does(old: Dim, new: Dim, scale: float | None) -> bool:
    """Whether ncnn, which multiplies by a float32 step, picks the same pixels as ONNX, which divides by the scale."""
    if old is None or new is None:
        return True
    factor = exact_quotient(new, old) if scale is None else scale
    if isinstance(factor, int | float) and factor > 0 and factor % 1 == 0 and as_float32(1 / factor) * factor >= 1:
        return True
    if not isinstance(old, int) or not isinstance(new, int) or not (old and 0 < new <= _MAX_CHECKED_LENGTH):
        return False
    step = as_float32(1 / as_float32(scale) if scale else old / new)
    ratios = as_float32(new / old), as_float32(scale or new / old)
    return all(
        int(as_float32(i * step)) == int(i / ratio) == int(as_float32(i / ratio))
        for i in range(new)
        for ratio in ratios
    )


@lowers("grid_sample")
def grid_sample(layer: Layer, graph: Builder) -> Slot:
    x, grid, is_fused = float_input(layer, graph), float_input(layer, graph, 1), layer.flag("permute_fusion")
    if x.shape and grid.shape and (x.rank != grid.rank or x.rank < 3):
        details: Details = {"shape": x.shape, "other_shape": grid.shape}
        message = f"can't sample {format_shape(x.shape)} with a grid of {format_shape(grid.shape)}"
        raise ShapeError(message, details=details)
    if grid.shape is None:
        return graph.unknown(x, x.shape and (x.shape[0], *(None,) * (x.rank - 1)))
    if is_fused:
        grid = graph.add(ops.Transpose((*range(1, grid.rank), 0)), grid)
    *sizes, coordinates = grid.known_shape
    mode = layer.choice("sample_type", {1: "linear", 2: "nearest", 3: "cubic"}, "linear")
    padding = layer.choice("padding_mode", {1: "zeros", 2: "border", 3: "reflection"}, "zeros")
    if mode == "nearest":
        graph.inexact("it rounds a position halfway between two pixels up, and ONNX to the even one")
    if padding == "reflection":
        graph.inexact("it reflects a position only once, and ONNX until it is inside")
    if differs(coordinates, len(sizes)) or (mode == "cubic" and len(sizes) > 2):
        graph.inexact("its grid does not fit its input and its sample_type")
    image, grid = (graph.add(ops.Unsqueeze((0,)), each) for each in (x, grid))
    sampled = compose.grid_sample(graph, image, grid, mode, padding, layer.flag("align_corner"))
    return graph.named(graph.add(ops.Squeeze((0,)), sampled), x.fact.axes)
