"""PyTorch's resizing and sampling of images."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from netloupe.dialects.aten.nearest import nearest
from netloupe.dialects.aten.sizes import Size, as_dims, as_vector, length_of
from netloupe.dialects.aten.windows import adaptive_pool
from netloupe.model import Details, Dim, Fact, Shape, format_shape
from netloupe.ops import Builder, DepthToSpace, OnnxOp, Resize, ShapeError, Slot, SpaceToDepth, compose
from netloupe.ops.compose import reshape
from netloupe.ops.dims import product
from netloupe.ops.shapes import with_rank

Mode = Literal["nearest", "nearest-exact", "linear", "cubic", "area"]
MODES: dict[str, Mode] = {
    "nearest": "nearest",
    "nearest-exact": "nearest-exact",
    "linear": "linear",
    "bilinear": "linear",
    "trilinear": "linear",
    "bicubic": "cubic",
    "area": "area",
}


def interpolate(
    graph: Builder,
    x: Slot,
    mode: Mode,
    size: Sequence[Dim] = (),
    scale_factor: Sequence[float] = (),
    align_corners: bool = False,
    recompute_scale_factor: bool = False,
    antialias: bool = False,
) -> Slot:
    """`F.interpolate`. Give `size` or `scale_factor`, with one element for each axis after the channels."""
    axes, sizes, scales = tuple(range(2, x.rank)), tuple(size), () if size else tuple(scale_factor)
    if not axes:
        details: Details = {"shape": x.shape}
        raise ShapeError(f"needs a batch, channels and positions, but gets {format_shape(x.shape)}", details=details)
    before, in_float32 = x.known_shape[2:], _sizes_in_onnx(x, sizes, scales)
    sizes = scaled_sizes(x, scales) if scales else sizes
    if mode == "area":
        return adaptive_pool(graph, x, "average", sizes)
    if recompute_scale_factor or align_corners:
        scales = ()
    if mode == "nearest" or mode == "nearest-exact":
        return nearest(graph, x, mode == "nearest-exact", sizes, scales, sizes == in_float32)
    if scales and mode == "linear":  # an axis that keeps its size is copied
        scales = tuple(1.0 if old == new else scale for old, new, scale in zip(before, sizes, scales, strict=True))
    if scales and sizes != in_float32:
        graph.inexact("ONNX would round the size that its scale gives in another way")
        scales = ()
    elif scales and any(old == new and scale != 1 for old, new, scale in zip(before, sizes, scales, strict=True)):
        graph.inexact("its scale moves the samples of an axis whose size stays")
    coordinates: Literal["align_corners", "half_pixel"] = "align_corners" if align_corners else "half_pixel"
    op = Resize(mode, axes, () if scales else sizes, scales, coordinates)
    if antialias:
        op = replace(op, cubic_coefficient=-0.5, excludes_outside=True, antialias=True)
        if align_corners:
            graph.inexact("ONNX would place its samples elsewhere, since it both smooths and aligns the corners")
    return graph.add(op, x)


def interpolate_to_computed(graph: Builder, x: Slot, mode: Mode, size: Sequence[Size], align_corners: bool) -> Slot:
    """Linear or cubic interpolation to sizes that are known only at run time."""
    target = as_vector(graph, [length_of(graph, x, 0), length_of(graph, x, 1), *size])
    coordinates = "align_corners" if align_corners else "half_pixel"
    result = Fact((*x.known_shape[:2], *as_dims(size)), x.dtype, x.fact.axes)
    op = OnnxOp("Resize", (result,), (("mode", mode), ("coordinate_transformation_mode", coordinates)), since=13)
    return graph.add(op, x, None, None, target)


def scaled_sizes(x: Slot, scales: Sequence[float]) -> Shape:
    """The output sizes of the axes after the channels. PyTorch multiplies by the scales in double precision."""
    triples = zip(x.known_shape[2:], scales, _sizes_in_onnx(x, (), tuple(scales)), strict=True)
    return tuple(math.floor(old * scale) if isinstance(old, int) else new for old, scale, new in triples)


def _sizes_in_onnx(x: Slot, sizes: Shape, scales: tuple[float, ...]) -> Shape:
    op = Resize("nearest", tuple(range(2, x.rank)), sizes, scales)
    return with_rank(op.infer(x.fact).outputs[0].shape, x.rank)[2:]


def grid_sample(graph: Builder, x: Slot, grid: Slot, mode: Mode, padding_mode: str, align_corners: bool) -> Slot:
    with_rank(x.shape or grid.shape, max(len(x.shape or grid.shape or ()), 4))
    return graph.named(compose.grid_sample(graph, x, grid, mode, padding_mode, align_corners), x.fact.axes)


def affine_grid(graph: Builder, theta: Slot, size: Sequence[Dim], align_corners: bool) -> Slot:
    """`F.affine_grid`. `size` is the shape of the images that the grid is for."""
    batch, _, *spatial = with_rank(tuple(size), 5 if len(size) == 5 else 4)
    grid = Fact((batch, *spatial, len(spatial)), theta.dtype)
    if align_corners and 1 in spatial:
        graph.inexact("ONNX can't align the corners of an axis of one element")
    op = OnnxOp("AffineGrid", (grid,), (("align_corners", int(align_corners)),), since=20)
    return graph.add(op, theta, graph.constant(size, "int64"))


def pixel_shuffle(graph: Builder, x: Slot, factor: int, is_reverse: bool = False) -> Slot:
    """`pixel_shuffle`, or `pixel_unshuffle` if `is_reverse`. Any number of axes may come before the channels."""
    shape = x.known_shape
    if len(shape) > 4:
        images = reshape(graph, x, (product(shape[:-3]), *shape[-3:]))
        moved = pixel_shuffle(graph, images, factor, is_reverse)
        return reshape(graph, moved, (*shape[:-3], *moved.known_shape[1:]))
    op = (SpaceToDepth if is_reverse else DepthToSpace)((factor, factor), "chw" if len(shape) == 3 else "nchw", True)
    return graph.add(op, x)
