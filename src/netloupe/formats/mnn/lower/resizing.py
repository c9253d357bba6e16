"""Changing an image's resolution."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec.structs import replace

from netloupe.formats.mnn.lower.operands import layout_of, packed_only
from netloupe.model import Details, Dim, Shape
from netloupe.model.dtypes import as_float32, is_float
from netloupe.ops import Builder, Gather, Layer, Resize, ShapeError, Slot
from netloupe.ops.dims import equals, is_at_most
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.images import Coordinates, NearestRounding
from netloupe.ops.shapes import spatial_indices, unknown_like
from netloupe.rules import Lowerings

lowers = Lowerings()

_MODES: Mapping[int, tuple[Literal["nearest", "linear", "cubic"], NearestRounding]] = {
    1: ("nearest", "floor"),
    2: ("linear", "floor"),
    3: ("cubic", "floor"),
    4: ("nearest", "round_prefer_floor"),
}
_COORDINATES: Mapping[str, Coordinates] = {
    "AlignCorners": "align_corners",
    "HalfPixels": "half_pixel",
    "PytorchHalfPixels": "pytorch_half_pixel",
    "Asymmetric": "asymmetric",
}
_ALMOST_HALF = as_float32(0.499)
_MAX_COMPARED_LENGTH = 2**12
"""Longest axis for which MNN's and ONNX's choices of pixel are compared one by one."""


def _method(layer: Layer, graph: Builder, has_scales: bool) -> Resize:
    """A layer's `Resize`, without its axes and sizes. Old files have two flags in place of `ctm`."""
    mode, rounding = layer.choice("resizeType", _MODES)
    centers, corners, name = layer.flag("halfPixelCenters"), layer.flag("alignCorners"), layer.text("ctm", "")
    layer.ignore("cubicCoeffA", "widthOffset", "heightOffset", "depthOffset")  # the CPU kernel ignores these
    coordinates: Coordinates
    if name == "NotSet":
        is_centered = centers and (mode, rounding) != _MODES[1]
        coordinates = "half_pixel" if is_centered else "align_corners" if corners and not has_scales else "asymmetric"
    elif name == "TensorflowHalfPixels" and (mode, rounding) == _MODES[1]:
        coordinates, rounding = "half_pixel", "round_prefer_ceil"
    else:
        coordinates = layer.choice("ctm", _COORDINATES, "half_pixel")
    return Resize(mode, (), coordinates=coordinates, nearest_rounding=rounding)


@lowers("interpolate")
def interpolate(layer: Layer, graph: Builder) -> Slot:
    """Interp. A second input has a size or a scale for every axis, or else only the height and the width."""
    x, given = layer.input(), layer.optional_input(1)
    axes = tuple(spatial_indices(layout_of(layer, x.rank - 2)))
    names = ("Depth", "Height", "Width") if x.rank == 5 else ("Height", "Width")
    layer.ignore("depthScale", "outputDepth")
    sizes: Sequence[Dim] = [layer.integer(f"output{name}") for name in names]
    factors = tuple(layer.real(f"{name.lower()}Scale") for name in names)
    if not 3 <= x.rank <= 5:
        raise ShapeError(f"resizes inputs of 3 to 5 axes, not {x.rank}", details={"shape": x.shape})
    has_scales = bool(given and is_float(given.dtype) and given.shape == (x.rank,))
    op = _method(layer, graph, has_scales)
    if x.rank == 5 and (op.mode, op.nearest_rounding, op.coordinates) != (*_MODES[1], "asymmetric"):
        graph.inexact("MNN resizes a volume only by the nearest voxel")
    if shape := layer.integers("staticShape"):
        return _static(graph, x, replace(op, axes=axes, sizes=shape[2:]), factors)
    if given is None:
        if 0 in sizes:
            return _by_factors(graph, x, replace(op, axes=axes, scales=factors[: len(axes)]))
        return _resize(graph, x, replace(op, axes=axes, sizes=tuple(sizes[: len(axes)])))
    if has_scales:
        scales = graph.numbers(given)
        if scales is None:
            return graph.unknown(x, unknown_like(x.shape))
        axes = tuple(axis for axis, scale in enumerate(scales) if axis in axes or scale != 1)
        return _resize(graph, x, replace(op, axes=axes, scales=tuple(scales[axis] for axis in axes)))
    listed = graph.dims(given) or (None,) * x.rank
    if len(listed) == x.rank:
        kept = (axis for axis, size in enumerate(listed) if size is None or equals(size, x.known_shape[axis]))
        axes = tuple(sorted({*axes, *set(range(x.rank)).difference(kept)}))
        listed = tuple(listed[axis] for axis in axes)
    elif len(listed) != 2:
        details: Details = {"value": len(listed), "expected": x.rank, "unit": "values"}
        raise ShapeError(f"has {len(listed)} sizes for {x.rank} axes", details=details)
    return _resize(graph, x, replace(op, axes=axes, sizes=listed))


def _static(graph: Builder, x: Slot, op: Resize, steps: Sequence[float]) -> Slot:
    """Resize in a static model, which stores the result's size and the input steps that the converter computed."""
    edge = op.coordinates == "align_corners"
    for old, new, step in zip(x.known_shape[2:], op.sizes, steps, strict=False):
        if not (
            isinstance(old, int)
            and isinstance(new, int)
            and math.isclose(step * (new - edge), old - edge, rel_tol=1e-6)
        ):
            graph.inexact("its steps do not follow from its sizes")
    return _resize(graph, x, op)


@lowers("resize")
def resize(layer: Layer, graph: Builder) -> Slot:
    if layout_of(layer) != "nchw":
        packed_only(layer, graph)
    scales = layer.real("yScale"), layer.real("xScale")
    return _by_factors(graph, layer.input(), Resize("linear", (2, 3), scales=scales, coordinates="asymmetric"))


def _by_factors(graph: Builder, x: Slot, op: Resize) -> Slot:
    """Resize by scale attributes. They determine only the size, from which the coordinates then follow."""
    shape = op.infer(x.fact).outputs[0].shape
    if shape is None or all(scale.is_integer() for scale in op.scales):
        return _resize(graph, x, op)
    sizes = tuple(shape[axis] for axis in op.axes)
    if None in sizes:
        graph.inexact(COMPUTED_SIZES)
    return _resize(graph, x, replace(op, scales=(), sizes=sizes))


def _resize(graph: Builder, x: Slot, op: Resize) -> Slot:
    shape = op.infer(x.fact).outputs[0].shape or ()
    if any(shape[axis] == 0 for axis in op.axes if shape):
        raise ShapeError("resizes its input to nothing", "invalid-attribute", details={"shape": shape})
    if op.mode == "cubic" and "half" in op.coordinates and not _only_shrinks(x.shape, shape):
        graph.inexact("at the top and the left, MNN's cubic code reads other pixels than the formula does")
    if op.mode != "nearest" or x.shape is None:
        return graph.add(op, x)
    picks = {}
    for index, axis in enumerate(op.axes):
        old, new = x.shape[axis], shape[axis]
        if not (isinstance(old, int) and isinstance(new, int) and old > 0 and new <= _MAX_COMPARED_LENGTH):
            return graph.add(op, x)
        picks[axis] = _picks(op, old, new, op.scales[index] if op.scales else None)
    if all(own == usual for own, usual in picks.values()):
        return graph.add(op, x)
    for axis, (own, _) in picks.items():
        x = graph.named(graph.add(Gather(axis), x, graph.constant(own, "int32")), x.fact.axes)
    return x


def _only_shrinks(old: Shape | None, new: Shape) -> bool:
    return old is not None and all(map(is_at_most, new, old))


def _picks(op: Resize, old: int, new: int, scale: float | None) -> tuple[list[int], list[int]]:
    """The pixels that MNN picks along an axis, and those that ONNX does.

    MNN multiplies by a step in float32 where ONNX divides by a scale, and rounds up only from 0.501.
    """
    step, scale = as_float32(1 / scale if scale else old / new), as_float32(scale or new / old)
    shift = 0.5 if "half" in op.coordinates and (new > 1 or op.coordinates == "half_pixel") else 0
    exact = [as_float32(as_float32((index + shift) / scale) - shift) for index in range(new)]
    if op.coordinates == "align_corners":
        step = as_float32((old - 1) / max(new - 1, 1))
        exact = [as_float32(index * (old - 1) / max(new - 1, 1)) for index in range(new)]
    rounding = op.nearest_rounding
    offset = as_float32(shift * step - (0 if rounding == "round_prefer_ceil" else shift))
    places = (as_float32(as_float32(index * step) + offset) for index in range(new))
    own = (math.floor(as_float32(place + _ALMOST_HALF * (rounding == "round_prefer_floor"))) for place in places)
    usual = (
        math.ceil(place - 0.5) if rounding == "round_prefer_floor" else math.floor(place + 0.5 * (rounding != "floor"))
        for place in exact
    )
    return [min(max(index, 0), old - 1) for index in own], [min(max(index, 0), old - 1) for index in usual]
