"""Layers that pad, crop or resize an image."""

from __future__ import annotations

from collections.abc import Sized

from netloupe.formats.bigdl.lower.settings import by_axis, image_input
from netloupe.model import Details
from netloupe.ops import END, Builder, Layer, Pad, Resize, ShapeError, Slice, Slot, Span
from netloupe.ops.images import Coordinates
from netloupe.ops.shapes import spatial_indices
from netloupe.rules import Lowerings

lowers = Lowerings()


def _spatial_axes(layout: str, settings: Sized) -> tuple[int, ...]:
    """The positions of the spatial axes, for each of which there must be one of `settings`."""
    axes = tuple(spatial_indices(layout))
    if len(axes) != len(settings):
        details: Details = {"value": len(settings), "expected": len(axes), "unit": "values"}
        message = f"has {len(settings)} settings for {len(axes)} spatial axes"
        raise ShapeError(message, "invalid-attribute", details=details)
    return axes


@lowers("zero_padding")
def zero_padding(layer: Layer, graph: Builder) -> Slot:
    x, layout = image_input(layer, graph)
    sides = [(layer.integer(f"pad{a}"), layer.integer(f"pad{b}")) for a, b in (("Top", "Bottom"), ("Left", "Right"))]
    amounts = dict(zip(_spatial_axes(layout, sides), sides, strict=True))
    return graph.named(graph.add(Pad(tuple(amounts.get(axis, (0, 0)) for axis in range(x.rank))), x), layout)


@lowers("cropping")
def cropping(layer: Layer, graph: Builder) -> Slot:
    x, layout = image_input(layer, graph)
    names = ("dim1Crop", "dim2Crop", "dim3Crop") if "d" in layout else ("heightCrop", "widthCrop")
    spans = []
    for axis, name in zip(_spatial_axes(layout, names), names, strict=True):
        cuts, size = layer.integers(name) or (0, 0), x.known_shape[axis]
        if len(cuts) != 2 or min(cuts) < 0:
            details: Details = {"attribute": name, "minimum": 0}
            raise ShapeError(f"its {name} must be two numbers, neither below 0", "invalid-attribute", details=details)
        if isinstance(size, int) and sum(cuts) > size:
            details = {"value": sum(cuts), "size": size}
            raise ShapeError(f"can't crop {sum(cuts)} from an axis of {size}", details=details)
        spans.append(Span(axis, cuts[0], -cuts[1] or END, is_inside=True))
    return graph.named(graph.add(Slice(tuple(spans)), x), layout)


@lowers("upsampling")
def upsampling(layer: Layer, graph: Builder) -> Slot:
    x, layout = image_input(layer, graph)
    factors = tuple(map(float, by_axis(layer, "size") or by_axis(layer, "length")))
    resize = Resize("nearest", _spatial_axes(layout, factors), scales=factors, coordinates="asymmetric")
    return graph.named(graph.add(resize, x), layout)


@lowers("resize")
def resize_bilinear(layer: Layer, graph: Builder) -> Slot:
    x, layout = image_input(layer, graph)
    sizes = layer.count("outputHeight"), layer.count("outputWidth")
    coordinates: Coordinates = "align_corners" if layer.flag("alignCorners") else "asymmetric"
    resize = Resize("linear", _spatial_axes(layout, sizes), sizes, coordinates=coordinates)
    return graph.named(graph.add(resize, x), layout)
