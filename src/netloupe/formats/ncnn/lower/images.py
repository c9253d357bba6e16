"""Resizing and sampling an image."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from netloupe import ops
from netloupe.formats.ncnn.blobs import size_of
from netloupe.formats.ncnn.lower.expressions import listed_sizes
from netloupe.formats.ncnn.lower.operands import float_input, ignore_other_forms, positions, real_size, seen_as
from netloupe.model import Dim, Fact, Shape, format_shape
from netloupe.model.dtypes import as_float32
from netloupe.ops import Builder, Layer, ShapeError, Slot
from netloupe.ops.compose import cast
from netloupe.ops.dims import difference, differs, exact_quotient
from netloupe.rules import Lowerings

lowers = Lowerings()

_MODES: dict[Any, Literal["nearest", "linear", "cubic"]] = {1: "nearest", 2: "linear", 3: "cubic"}
_CUBIC_TAPS = 4
_MOST_CHECKED = 2048
"""The longest axis for which each index that "nearest" picks is compared with ONNX's."""


@lowers("interp")
def interp(layer: Layer, graph: Builder) -> Slot:
    x = float_input(layer, graph)
    if x.shape is None:
        return graph.unknown(x)
    ignore_other_forms(layer)
    if x.rank == 1:  # each element is a channel, and fills it
        x = graph.add(ops.Unsqueeze((1, 2)), x)
        return graph.named(graph.add(ops.Expand((1, *_output_sizes(layer, x.known_shape))), x), "chw")
    x = x if x.rank == 2 else seen_as(graph, x, 3)
    axes = tuple(range(1, x.rank))
    before, after = x.known_shape[1:], _output_sizes(layer, x.known_shape)[-len(axes) :]
    if None in after and None not in before:
        graph.inexact("its output size can't be written in terms of the free sizes")
    mode, aligns_corners = layer.choice("resize_type", _MODES, "linear"), layer.flag("align_corner")
    if mode == "nearest":
        y = _nearest(layer, graph, x, after)
    else:
        if mode == "cubic" and any(isinstance(size, int) and size < _CUBIC_TAPS for size in before):
            graph.inexact("its input is too small for the runtime's bicubic interpolation")
        if aligns_corners and 1 in after and before != after:
            graph.inexact("it aligns the corners of an output with one pixel, for which the runtime divides by 0")
        y = graph.add(ops.Resize(mode, axes, after, coordinates="align_corners" if aligns_corners else "half_pixel"), x)
    return graph.named(y, "chw" if x.rank == 3 else x.fact.axes)


def _output_sizes(layer: Layer, shape: Shape) -> Shape:
    """The height and the width."""
    if sizes := listed_sizes(layer, "size_expr"):
        return (*sizes, shape[-2])[1::-1]
    if layer.flag("dynamic_target_size"):
        return tuple(size_of(layer.input(1).shape, axis) for axis in "hw")
    if all(stated := (layer.integer("output_height", 0), layer.integer("output_width", 0))):
        return stated
    scales = layer.real("height_scale"), layer.real("width_scale")
    return ops.Resize("nearest", (0, 1), scales=scales).infer(Fact(shape[-2:])).outputs[0].shape or ()


def _nearest(layer: Layer, graph: Builder, x: Slot, sizes: Sequence[Dim]) -> Slot:
    """Output i takes input trunc(i × step). The step is 1 / scale, unless the size of that axis is stated."""
    axes, before = tuple(range(1, x.rank)), x.known_shape[1:]
    scales = [
        None if layer.text("size_expr", "") or layer.flag(f"output_{name}") else layer.real(f"{name}_scale", 1)
        for name in ("height", "width")[-len(axes) :]
    ]
    if 0 in scales:
        graph.inexact("it has a scale of 0")
    if graph.inexact_reason or tuple(sizes) == before or all(map(_picks_as_onnx_does, before, sizes, scales)):
        return graph.add(ops.Resize("nearest", axes, tuple(sizes), coordinates="asymmetric"), x)
    for axis, old, new, scale in zip(axes, before, sizes, scales, strict=True):
        dividend, divisor = (
            (graph.scalar(1, x.dtype), scale) if scale else (real_size(graph, old), real_size(graph, new))
        )
        places = graph.binary("mul", positions(graph, new, "float32"), graph.binary("div", dividend, divisor))
        indices = graph.binary("min", cast(graph, places, "int64"), graph.scalar(difference(old, 1), "int64"))
        x = graph.add(ops.Gather(axis), x, indices)
    return x


def _picks_as_onnx_does(old: Dim, new: Dim, scale: float | None) -> bool:
    """ONNX takes input floor(i × old / new). Rounding in float32 can move a pick, here or in ONNX's runtimes."""
    if old is None or new is None:
        return True
    factor = exact_quotient(new, old)
    if isinstance(factor, int) and factor > 0 and scale in (None, factor) and as_float32(1 / factor) * factor >= 1:
        return True
    if not isinstance(old, int) or not isinstance(new, int) or not (old and 0 < new <= _MOST_CHECKED):
        return False
    step, ratio = as_float32(1 / (as_float32(scale) or 1) if scale else old / new), as_float32(new / old)
    return all(
        min(as_float32(i * step), old - 1) // 1 == i * old // new == as_float32(i / ratio) // 1 for i in range(new)
    )


@lowers("grid_sample")
def grid_sample(layer: Layer, graph: Builder) -> Slot:
    x, grid, is_fused = float_input(layer, graph), float_input(layer, graph, 1), layer.flag("permute_fusion")
    if x.shape and grid.shape and (x.rank != grid.rank or x.rank < 3):
        raise ShapeError(f"can't sample {format_shape(x.shape)} with a grid of {format_shape(grid.shape)}")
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
    attributes = ("align_corners", int(layer.flag("align_corner"))), ("mode", mode), ("padding_mode", padding)
    op = ops.OnnxOp("GridSample", (Fact((1, size_of(x.shape, "c"), *sizes), x.dtype),), attributes, since=20)
    sampled = graph.add(op, *(graph.add(ops.Unsqueeze((0,)), each) for each in (x, grid)))
    return graph.named(graph.add(ops.Squeeze((0,)), sampled), x.fact.axes)
