"""Resize, and its forerunner Upsample."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

from msgspec.structs import replace

from netloupe.formats.onnx.lower.kept import keep
from netloupe.formats.onnx.lower.operands import are_integers, dims_of, is_known, numbers_of, opset
from netloupe.model import Dim, Fact, Shape
from netloupe.ops import Builder, Layer, Resize, Slot
from netloupe.ops.images import Coordinates, NearestRounding
from netloupe.ops.op import resized
from netloupe.ops.shapes import size_along, unknown_like
from netloupe.rules import Lowerings

lowers = Lowerings()

_MODES: Mapping[str, Literal["nearest", "linear", "cubic"]] = {
    "nearest": "nearest",
    "linear": "linear",
    "bilinear": "linear",
    "cubic": "cubic",
}
_COORDINATES: Mapping[str, Coordinates] = {name: name for name in get_args(Coordinates)}
_ROUNDINGS: Mapping[str, NearestRounding] = {name: name for name in get_args(NearestRounding)}
_FIRST_WITH_COORDINATE_MODES = 11


@lowers("resize")
def resize(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    if layer.op == "Upsample" or opset(layer) < _FIRST_WITH_COORDINATE_MODES:
        return _early_resize(layer, graph, x)
    coordinates = layer.text("coordinate_transformation_mode", "half_pixel")
    since = 19 if coordinates == "half_pixel_symmetric" else 13
    sizes, scales = dims_of(layer.optional_input(3)), numbers_of(layer.optional_input(1 + (layer.input_count > 2)))
    is_cropped = coordinates == "tf_crop_and_resize"
    # Runtimes disagree on whether the scales apply to the cropped region or to the whole input.
    if x.shape is None or not (sizes or (scales and not is_cropped)):
        return keep(layer, graph, resized(x.fact, unknown_like(x.shape)), since=since)[0]
    axes = layer.integers("axes") or tuple(range(x.rank))
    op = Resize(layer.choice("mode", _MODES, "nearest"), axes, sizes or (), () if sizes else scales or ())
    fact, policy = op.infer(x.fact).outputs[0], layer.text("keep_aspect_ratio_policy", "stretch")
    if sizes and policy != "stretch":
        fitted = _fitted(tuple(size_along(x.shape, axis) for axis in axes), sizes, policy)
        return keep(layer, graph, *replace(op, sizes=fitted).infer(x.fact).outputs, since=since)[0]
    if is_cropped or not is_known(op.sizes):
        return keep(layer, graph, fact, since=since)[0]
    layer.optional_input(1)  # the region, which only a crop has
    layer.ignore("extrapolation_value", "nearest_mode", "cubic_coeff_a")
    op = replace(
        op,
        coordinates=layer.choice("coordinate_transformation_mode", _COORDINATES, "half_pixel"),
        excludes_outside=layer.flag("exclude_outside"),
        antialias=layer.flag("antialias"),
    )
    if op.mode == "nearest":
        op = replace(op, nearest_rounding=layer.choice("nearest_mode", _ROUNDINGS, "floor"))
    elif op.mode == "cubic":
        op = replace(op, cubic_coefficient=layer.real("cubic_coeff_a", -0.75))
    return graph.add(_only_changes(op, x.shape), x)


def _only_changes(op: Resize, shape: Shape) -> Resize:
    """The same resize, without the axes whose size does not change."""
    if op.sizes:
        sizes = {axis: size for axis, size in zip(op.axes, op.sizes, strict=True) if size != shape[axis]}
        return replace(op, axes=tuple(sizes), sizes=tuple(sizes.values()))
    scales = {axis: scale for axis, scale in zip(op.axes, op.scales, strict=True) if scale != 1}
    return replace(op, axes=tuple(scales), scales=tuple(scales.values()))


def _fitted(old: Shape, limits: Shape, policy: str) -> tuple[Dim, ...]:
    """The sizes scaled by one common factor, so that none is larger (or, by `policy`, smaller) than `limits`."""
    if not (are_integers(old) and are_integers(limits)) or 0 in old:
        return (None,) * len(old)
    scale = (min if policy == "not_larger" else max)(limit / size for size, limit in zip(old, limits, strict=True))
    return tuple(math.floor(size * scale + 0.5) for size in old)


def _early_scales(layer: Layer) -> Sequence[float] | None:
    if layer.states("height_scale"):
        return 1.0, 1.0, layer.real("height_scale"), layer.real("width_scale")
    return layer.reals("scales") or numbers_of(layer.optional_input(1))


def _early_resize(layer: Layer, graph: Builder, x: Slot) -> Slot:
    """Upsample, or Resize before opset 11. Nearest rounds down where an axis grows, and up where it shrinks."""
    mode, scales = layer.choice("mode", _MODES, "nearest"), _early_scales(layer)
    if x.shape is None or not scales:
        fact = resized(x.fact, unknown_like(x.shape))
        if not (given := layer.optional_input(1)) or (mode == "nearest" and layer.op != "Upsample"):
            return graph.opaque("its scales are computed while it runs", [x, given], fact)[0]
        changes: dict[str, Any] = {
            "coordinate_transformation_mode": "asymmetric",
            "nearest_mode": "floor",
            "mode": mode,
        }
        return keep(layer, graph, fact, name="Resize", inputs=[x, None, given], changes=changes)[0]
    op = Resize(mode, tuple(range(x.rank)), scales=tuple(scales), coordinates="asymmetric")
    op.infer(Fact(x.shape))  # raises unless there is a scale for each axis
    if mode == "nearest" and min(scales) < 1:
        shrinking = replace(op, scales=tuple(min(scale, 1.0) for scale in scales), nearest_rounding="ceil")
        op = replace(op, scales=tuple(max(scale, 1.0) for scale in scales))
        x = graph.add(_only_changes(shrinking, x.shape), x)
        if max(scales) <= 1:
            return x
    return graph.add(_only_changes(op, x.known_shape), x)
