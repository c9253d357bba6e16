"""Operations that change an image's resolution, or move pixels to or from the channels or the batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from netloupe.dialects.tensorflow.images import batch_to_space, resize_op, space_to_batch
from netloupe.dialects.tensorflow.operands import pairs
from netloupe.formats.coreml.program.lower.operands import for_each_axis, sizes
from netloupe.model import Details, Dim, format_shape
from netloupe.ops import (
    Builder,
    DepthToSpace,
    Layer,
    Resize,
    ShapeError,
    Slice,
    Slot,
    SpaceToDepth,
    Span,
)
from netloupe.ops.compose import nearest_pixels
from netloupe.ops.compose.indexing import sample_cells
from netloupe.ops.dims import difference, exact_quotient
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.images import Coordinates
from netloupe.ops.movement import END
from netloupe.rules import Lowerings

lowers = Lowerings()

_COORDINATES: Mapping[str, Coordinates] = {
    "DEFAULT": "asymmetric",
    "STRICT_ALIGN_CORNERS": "align_corners",
    "ALIGN_CORNERS": "align_corners",
    "UNALIGN_CORNERS": "half_pixel",
}
SAMPLING_MODES = {name: name for name in (*_COORDINATES, "OFFSET_CORNERS")}


def _last_axes(x: Slot, count: int) -> tuple[int, ...]:
    if not 0 <= count <= x.rank:
        details: Details = {"shape": x.shape, "value": count, "unit": "axes"}
        raise ShapeError(f"resizes {count} axes of {format_shape(x.shape)}", details=details)
    return tuple(range(x.rank - count, x.rank))


def _grows_by_whole_factors(x: Slot, wanted: Sequence[Dim]) -> bool:
    own = x.known_shape[x.rank - len(wanted) :]
    return all(isinstance(factor, int) for factor in map(exact_quotient, wanted, own))


def _nearest(graph: Builder, x: Slot, wanted: Sequence[Dim], takes_centres: bool) -> Slot:
    op, axes = resize_op("nearest", False, takes_centres), _last_axes(x, len(wanted))
    if None in wanted or _grows_by_whole_factors(x, wanted):
        return graph.add(replace(op, axes=axes, sizes=tuple(wanted)), x)
    for axis, size in zip(axes, wanted, strict=True):
        x = nearest_pixels(graph, x, axis, size, op.coordinates)
    return x


def _linear(graph: Builder, x: Slot, wanted: Sequence[Dim], mode: str) -> Slot:
    targets = dict(zip(_last_axes(x, len(wanted)), wanted, strict=True))
    if mode == "OFFSET_CORNERS":
        for axis, size in targets.items():
            x = sample_cells(graph, x, axis, size)
        return x
    if mode == "ALIGN_CORNERS":  # a single pixel is taken from the middle
        for axis in [axis for axis, size in targets.items() if size == 1]:
            x = graph.add(Resize("linear", (axis,), (targets.pop(axis),)), x)
    op = Resize("linear", tuple(targets), tuple(targets.values()), coordinates=_COORDINATES[mode])
    return graph.add(op, x) if targets else x


def _scaled_sizes(layer: Layer, graph: Builder, x: Slot) -> Sequence[Dim]:
    """The output sizes for a layer's scale factors. The sampling positions follow from the sizes, not the factors."""
    factors = layer.real("scale_factor_height"), layer.real("scale_factor_width")
    wanted = (Resize("nearest", _last_axes(x, 2), scales=factors).infer(x.fact).outputs[0].shape or ())[-2:]
    if None in wanted:
        graph.inexact("it scales a free size by a fraction")
    return wanted


def _target_sizes(layer: Layer) -> Sequence[Dim]:
    return layer.count("target_size_height"), layer.count("target_size_width")


@lowers("upsample_nearest_neighbor")
def upsample_nearest_neighbor(layer: Layer, graph: Builder) -> Slot:
    return _nearest(graph, layer.input(), _scaled_sizes(layer, graph, layer.input()), takes_centres=False)


@lowers("resize_nearest_neighbor")
def resize_nearest_neighbor(layer: Layer, graph: Builder) -> Slot:
    return _nearest(graph, layer.input(), _target_sizes(layer), takes_centres=True)


@lowers("upsample_bilinear")
def upsample_bilinear(layer: Layer, graph: Builder) -> Slot:
    x, aligns = layer.input(), layer.flag("align_corners")
    takes_centres = layer.flag("half_pixel_centers", not aligns)
    if aligns and takes_centres:
        graph.inexact("it both aligns the corners and takes the centres of the pixels")
    mode = "STRICT_ALIGN_CORNERS" if aligns else "UNALIGN_CORNERS" if takes_centres else "DEFAULT"
    return _linear(graph, x, _scaled_sizes(layer, graph, x), mode)


@lowers("resize_bilinear")
def resize_bilinear(layer: Layer, graph: Builder) -> Slot:
    return _linear(graph, layer.input(), _target_sizes(layer), layer.choice("sampling_mode", SAMPLING_MODES, "DEFAULT"))


@lowers("resize")
def resize(layer: Layer, graph: Builder) -> Slot:
    """Resize to the last `resized_dims` sizes of the `shape` argument, where a 0 keeps the input's size."""
    x, listed, count = layer.input(), sizes(layer, "shape").values, layer.integer("resized_dims")
    if not 0 <= count <= len(listed):
        details: Details = {"attribute": "resized_dims", "value": count, "limit": len(listed)}
        raise ShapeError(f"resizes {count} axes, but has {len(listed)} sizes", "invalid-attribute", details=details)
    own = [x.known_shape[axis] for axis in _last_axes(x, count)]
    wanted = [old if new == 0 else new for old, new in zip(own, listed[len(listed) - count :], strict=True)]
    if None in wanted:
        graph.inexact(COMPUTED_SIZES)
    mode = layer.choice("sampling_mode", SAMPLING_MODES, "DEFAULT")
    if layer.choice("interpolation_mode", {"LINEAR": True, "NEAREST_NEIGHBOR": False}, True):
        return _linear(graph, x, wanted, mode)
    # Converters write the same operation for PyTorch's rule and for TensorFlow's. For whole factors the two agree.
    if mode != "DEFAULT" or not _grows_by_whole_factors(x, wanted):
        graph.inexact("it is not defined which pixel is nearest, unless the sizes grow by whole factors")
    return _nearest(graph, x, wanted, takes_centres=False)


@lowers("crop")
def crop(layer: Layer, graph: Builder) -> Slot:
    x, amounts = layer.input(), [for_each_axis(layer, name, 2) for name in ("crop_height", "crop_width")]
    spans = tuple(
        Span(axis, before, difference(x.known_shape[axis], after) if after else END, is_inside=True)
        for axis, (before, after) in zip(_last_axes(x, 2), amounts, strict=True)
    )
    return graph.add(Slice(spans), x)


@lowers("depth_blocks")
def depth_blocks(layer: Layer, graph: Builder) -> Slot:
    """Move blocks between depth and space. PyTorch's shuffles order by channel first, and TensorFlow's by position."""
    name = next(filter(layer.defines, ("upscale_factor", "downscale_factor")), "block_size")
    form = DepthToSpace if layer.kind == "depth_to_space" else SpaceToDepth
    return graph.add(form((layer.count(name),) * 2, "nchw", channels_first=name != "block_size"), layer.input())


@lowers("batch_blocks")
def batch_blocks(layer: Layer, graph: Builder) -> Slot:
    """TensorFlow's space_to_batch and batch_to_space, with a block size of 1 on the channel axis."""
    function, name = (space_to_batch, "paddings") if layer.kind == "space_to_batch" else (batch_to_space, "crops")
    amounts = pairs(for_each_axis(layer, name, 4))
    return function(graph, layer.input(), (1, *for_each_axis(layer, "block_shape", 2)), ((0, 0), *amounts))
