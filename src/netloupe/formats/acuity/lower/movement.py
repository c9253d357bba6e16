"""Layers that reshape, concatenate, slice, pad or repeat along axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from netloupe.dialects.tensorflow.slicing import strided_slice
from netloupe.formats.acuity.dialect import Dialect, Setting
from netloupe.formats.acuity.lower.common import SettingLowerings, of_rank
from netloupe.formats.acuity.lower.parameters import by_axis, integers, pairs
from netloupe.model import Details
from netloupe.ops import (
    END,
    Builder,
    Concat,
    Expand,
    Flatten,
    Identity,
    Layer,
    Pad,
    Reshape,
    ShapeError,
    Slice,
    Slot,
    Span,
    Squeeze,
    Tile,
    Transpose,
    UnknownShapeError,
    Unsqueeze,
    compose,
)
from netloupe.ops.shapes import axis_indices, size_along

lowers = SettingLowerings()

_PAD_MODES: dict[str, Literal["constant", "reflect", "symmetric", "edge"]] = {
    "CONSTANT": "constant",
    "REFLECT": "reflect",
    "SYMMETRIC": "symmetric",
    "EDGE": "edge",
}


def _ordered_input(layer: Layer, setting: Setting) -> Slot:
    """The input of a layer whose result depends on the order of all its axes."""
    if setting.dialect is Dialect.OLD_CAFFE:
        raise UnknownShapeError("this old dialect does not say in which order the layer takes its axes")
    return layer.input()


@lowers("reshape")
def reshape(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    x, shape = _ordered_input(layer, setting), by_axis(layer, graph, "shape")
    return graph.add(Reshape(shape, copies_zeros=0 in shape), x)


@lowers("flatten")
def flatten(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    return graph.add(Flatten(layer.integer("axis")), _ordered_input(layer, setting))


@lowers("permute")
def permute(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    return graph.add(Transpose(by_axis(layer, graph, "perm")), _ordered_input(layer, setting))


@lowers("squeeze")
def squeeze(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    return graph.add(Squeeze(by_axis(layer, graph, "axis_list") or None), layer.input())


@lowers("unsqueeze")
def unsqueeze(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    return graph.add(Unsqueeze(by_axis(layer, graph, "dim")), layer.input())


@lowers("concat")
def concat(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    return graph.add(Concat(layer.integer("dim")), *layer.inputs())


@lowers("stack")
def stack(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    return compose.stack(graph, layer.inputs(), layer.integer("axis"))


@lowers("unstack")
def unstack(layer: Layer, graph: Builder, setting: Setting) -> Sequence[Slot]:
    return compose.unstack(graph, layer.input(), layer.integer("axis"), layer.output_count)


@lowers("split")
def split(layer: Layer, graph: Builder, setting: Setting) -> Sequence[Slot]:
    """Split. Its `slices` are the positions of the cuts, and its `slices_tf` the sizes of the parts."""
    x, axis, cuts = layer.input(), layer.integer("dim"), integers(layer, "slices")
    if layer.flag("unstack"):
        return compose.unstack(graph, x, axis, layer.output_count)
    parts = compose.split_at(graph, x, axis, cuts) if cuts else compose.split_evenly(graph, x, axis, layer.output_count)
    sizes = integers(layer, "slices_tf")
    if sizes and sizes != tuple(size_along(part.shape, axis) for part in parts):
        graph.inexact("its slices and its slices_tf may disagree")
    return parts


@lowers("slice")
def slice_by_size(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    x, starts, sizes = layer.input(), by_axis(layer, graph, "begin", 1), by_axis(layer, graph, "size", 2)
    x = of_rank(x, len(sizes)) if x.shape is None else x
    if not len(starts) == len(sizes) == x.rank:
        details: Details = {"value": (len(starts), len(sizes)), "expected": x.rank}
        message = f"its begin and size have {len(starts)} and {len(sizes)} numbers for {x.rank} axes"
        raise ShapeError(message, details=details)
    spans = []
    for axis, (length, start, size) in enumerate(zip(x.known_shape, starts, sizes, strict=True)):
        if size < -1 or (isinstance(length, int) and start + size > length):
            details = {"value": size, "offset": start, "size": length}
            message = f"can't take {size} elements from position {start} of an axis of {length}"
            raise ShapeError(message, details=details)
        if start < 0:
            graph.inexact("the effect of a negative begin is not known")
            start = start if size == -1 else 0
        if start or size not in (-1, length):
            spans.append(Span(axis, start, END if size == -1 else start + size, is_inside=True))
    return graph.add(Slice(tuple(spans)) if spans else Identity(), x)


@lowers("strided_slice")
def slice_by_steps(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    starts, ends = by_axis(layer, graph, "slice_begin", 1), by_axis(layer, graph, "slice_end", 2)
    steps = by_axis(layer, graph, "slice_strides", 3) or (1,) * len(starts)
    if not len(starts) == len(ends) == len(steps):
        raise ShapeError("its slice_begin, slice_end and slice_strides differ in length", "invalid-attribute")
    return strided_slice(
        graph,
        layer.input(),
        list(zip(starts, ends, steps, strict=True)),
        begin_mask=layer.integer("slice_begin_mask"),
        end_mask=layer.integer("slice_end_mask"),
        ellipsis_mask=layer.integer("slice_ellipsis_mask"),
        new_axis_mask=layer.integer("slice_new_axis_mask"),
        shrink_mask=layer.integer("slice_shrink_axis_mask"),
    )


@lowers("reverse")
def reverse(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    x, axes = layer.input(), by_axis(layer, graph, "axis")
    if not axes or not x.shape:
        return graph.add(Identity(), x) if x.shape is not None else graph.unknown(x)
    return compose.flip(graph, x, axis_indices(axes, x.rank))


@lowers("pad")
def pad(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    amounts = pairs(layer, "padding_value")
    if not amounts:
        raise UnknownShapeError("its padding_value does not give a pair of numbers for each axis")
    mode = layer.choice("padding_mode", _PAD_MODES, "constant")
    value = layer.real("padding_const", 0.0)
    return graph.add(Pad(tuple(amounts), mode, value if mode == "constant" else 0.0), layer.input())


@lowers("tile")
def tile(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    return graph.add(Tile(by_axis(layer, graph, "multiples")), layer.input())


@lowers("expand")
def expand(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    return graph.add(Expand(tuple(max(size, 1) for size in by_axis(layer, graph, "shape"))), layer.input())
