"""Resizing and sampling images, and the regions of object detectors."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import detection, images
from netloupe.dialects.aten.catalog import OperatorExtra
from netloupe.dialects.aten.lower.arguments import (
    NOT_IN_ONNX,
    for_each,
    integer,
    keeps_shape,
    named_input,
    open_sizes,
    optional_sizes,
    sizes,
)
from netloupe.dialects.aten.lower.results import with_training_results
from netloupe.dialects.aten.lower.settings import count, real, reals
from netloupe.dialects.aten.sizes import any_computed
from netloupe.model import Fact
from netloupe.ops import Builder, ChannelShuffle, Layer, Slot, UnknownShapeError
from netloupe.ops.compose import max_roi_pool
from netloupe.ops.dims import per_group
from netloupe.ops.op import like
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_BILINEAR = ("F.upsample_bilinear", "nn.UpsamplingBilinear2d")
"""The bilinear resizes that also align the corners."""
_MODES_BY_NAME: Sequence[tuple[str, images.Mode]] = (
    ("exact", "nearest-exact"),
    ("linear", "linear"),
    ("cubic", "cubic"),
)
_BEYOND_THE_EDGE = {None: "zeros", "zeros": "zeros", "border": "border", "reflection": "reflection"}


@lowers("resize")
def resize(layer: Layer, graph: Builder) -> Slot:
    x, is_bilinear = layer.input(), layer.alias in _BILINEAR
    usual = images.MODES["bilinear" if is_bilinear else "nearest"]
    mode = layer.choice("mode", {None: usual, **images.MODES}, usual)
    flags = layer.flag("align_corners", is_bilinear), layer.flag("recompute_scale_factor"), layer.flag("antialias")
    axis_count = max(x.rank - 2, 1)
    if size := optional_sizes(layer, graph, "size", 1):
        return images.interpolate(graph, x, mode, for_each("size", size, axis_count), (), *flags)
    if scales := reals(layer, graph, "scale_factor"):
        return images.interpolate(graph, x, mode, (), for_each("scale_factor", scales, axis_count), *flags)
    raise UnknownShapeError("its size is not fixed until the model runs")


@lowers("upsample")
def upsample(layer: Layer, graph: Builder) -> Slot:
    """ATen's `upsample_*`, which has a size or scales. If it has both, the scales position the samples."""
    x, spatial = layer.input(), OperatorExtra.of(layer.operator).spatial
    mode: images.Mode = next((each for word, each in _MODES_BY_NAME if word in layer.op), "nearest")
    with_rank(x.known_shape, len(spatial) + 2)
    names = "scale_factors", "scales", *(f"scales_{axis}" for axis in spatial)
    scales = [scale for name in names for scale in reals(layer, graph, name) if scale > 0]
    align_corners = layer.flag("align_corners")
    if named_input(layer, "output_size") and not scales and mode in ("linear", "cubic") and layer.op.endswith("2d"):
        computed = for_each("output_size", tuple(open_sizes(layer, graph, "output_size")), len(spatial))
        if any_computed(computed):
            return images.interpolate_to_computed(graph, x, mode, computed, align_corners)
    size = optional_sizes(layer, graph, "output_size")
    size = for_each("output_size", size, len(spatial)) if size else ()
    if not size and not scales:
        raise UnknownShapeError("its size is not fixed until the model runs")
    if size and len(scales) == len(spatial) and images.scaled_sizes(x, scales) == size:
        size = ()
    elif size and scales and not align_corners:
        graph.inexact("its scales do not give its size")
    return images.interpolate(graph, x, mode, size, scales, align_corners, antialias=layer.op.endswith("_aa"))


@lowers("grid_sample")
def grid_sample(layer: Layer, graph: Builder) -> Slot:
    modes = {name: images.MODES[name or "bilinear"] for name in (None, "bilinear", "nearest", "bicubic")}
    mode = layer.choice("interpolation_mode" if layer.defines("interpolation_mode") else "mode", modes, modes[None])
    beyond = layer.choice("padding_mode", _BEYOND_THE_EDGE, "zeros")
    return images.grid_sample(graph, layer.input(), layer.input(1), mode, beyond, layer.flag("align_corners"))


@lowers("affine_grid")
def affine_grid(layer: Layer, graph: Builder) -> Slot:
    return images.affine_grid(graph, layer.input(), sizes(layer, graph, "size"), layer.flag("align_corners"))


@lowers("pixel_shuffle")
def pixel_shuffle(layer: Layer, graph: Builder) -> Slot:
    return images.pixel_shuffle(graph, layer.input(), count(layer, graph, "upscale_factor"))


@lowers("pixel_unshuffle")
def pixel_unshuffle(layer: Layer, graph: Builder) -> Slot:
    return images.pixel_shuffle(graph, layer.input(), count(layer, graph, "downscale_factor"), is_reverse=True)


@lowers("channel_shuffle")
@keeps_shape
def channel_shuffle(layer: Layer, graph: Builder) -> Slot:
    return graph.add(ChannelShuffle(count(layer, graph, "groups"), 1), layer.input())


@lowers("nms")
def nms(layer: Layer, graph: Builder) -> Slot:
    return detection.nms(graph, layer.input(), layer.input(1), real(layer, graph, "iou_threshold"))


def _region_settings(layer: Layer, graph: Builder) -> tuple[tuple[int, int], float]:
    size = count(layer, graph, "pooled_height"), count(layer, graph, "pooled_width")
    return size, real(layer, graph, "spatial_scale")


@lowers("roi_align")
def roi_align(layer: Layer, graph: Builder) -> Slot:
    sampling = integer(layer, graph, "sampling_ratio"), layer.flag("aligned")
    return detection.roi_align(graph, layer.input(), layer.input(1), *_region_settings(layer, graph), *sampling)


@lowers("position_sensitive_pooling")
def position_sensitive_pooling(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, regions, (height, width) = layer.input(), layer.input(1), _region_settings(layer, graph)[0]
    channels = per_group(with_rank(x.shape, 4)[1], height * width, "channels")
    pooled = Fact((with_rank(regions.shape, 2)[0], channels, height, width), x.dtype, "nchw")
    return graph.opaque(NOT_IN_ONNX, [x, regions], pooled, like(pooled, "int32"))


@lowers("roi_pool")
def roi_pool(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, regions = layer.input(), layer.input(1)
    with_rank(x.known_shape, 4), with_rank(regions.known_shape, 2)
    pooled = max_roi_pool(graph, x, regions, *_region_settings(layer, graph))
    return with_training_results(layer, graph, [pooled], like(pooled.fact, "int32"))
