"""Layers that join, cut, pad, repeat or pick along axes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from netloupe.formats.onnx.lower.kept import add_or_keep, keep
from netloupe.formats.onnx.lower.operands import are_integers, dim_of, dims_of, is_known, number_of, setting
from netloupe.formats.onnx.wiring import MAX_DETOUR
from netloupe.model import Details, Dim, Fact, format_shape
from netloupe.model.shape import element_count
from netloupe.ops import (
    Builder,
    Concat,
    Gather,
    GatherElements,
    GatherND,
    Layer,
    OneHot,
    Pad,
    ShapeError,
    Slice,
    Slot,
    Span,
    Split,
    Tile,
)
from netloupe.ops.compose import split_evenly
from netloupe.ops.dims import ceil_quotient, difference, is_at_most, product
from netloupe.ops.op import like, resized
from netloupe.ops.shapes import axis_index, is_longer_sum, size_along, unknown_like
from netloupe.rules import Lowerings

lowers = Lowerings()

_KEEPS_TABLE = ("cast", "identity", "slice")
_PAD_MODES: Mapping[str | None, Literal["constant", "reflect", "edge", "wrap"]] = {
    None: "constant",
    "constant": "constant",
    "reflect": "reflect",
    "edge": "edge",
    "wrap": "wrap",
}


def _keep_with_unknown_sizes(layer: Layer, graph: Builder, since: int = 13) -> Sequence[Slot]:
    x = layer.input()
    return keep(layer, graph, resized(x.fact, unknown_like(x.shape)), since=since)


@lowers("concat")
def concat(layer: Layer, graph: Builder) -> Slot:
    op, parts = Concat(layer.integer("axis", 1)), layer.inputs()
    try:
        return graph.add(op, *parts)
    except ShapeError:  # ONNX Runtime skips empty inputs, whatever their shape
        return graph.add(op, *([part for part in parts if element_count(part.shape) != 0] or parts))


@lowers("split")
def split(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, axis, count = layer.input(), layer.integer("axis", 0), layer.output_count
    sizes = setting(layer, "split", 1)
    if sizes == () and not (layer.integer("num_outputs", 0) and count):
        return split_evenly(graph, x, axis, count)
    if sizes == ():  # the last part may be smaller
        length = size_along(x.shape, axis)
        part = ceil_quotient(length, count)
        return graph.add_all(Split(axis, (*[part] * (count - 1), difference(length, product((part, count - 1))))), x)
    if sizes is not None and len(sizes) != count:
        details: Details = {"axis": axis, "shape": x.shape, "count": count, "value": tuple(sizes[:16])}
        message = f"can't cut axis {axis} of {format_shape(x.shape)} into {count} parts of {list(sizes[:16])}"
        raise ShapeError(message, details=details)
    return add_or_keep(layer, graph, Split(axis, sizes or (None,) * count), is_known(sizes))


@lowers("slice")
def slice_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    starts, ends = setting(layer, "starts", 1), setting(layer, "ends", 2)
    axes, steps = setting(layer, "axes", 3), setting(layer, "steps", 4)
    if not starts or not ends or steps is None or not are_integers(axes):
        return _keep_with_unknown_sizes(layer, graph)
    axes, steps = axes or tuple(range(len(starts))), steps or (1,) * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise ShapeError("needs equally many starts, ends, axes and steps", "invalid-attribute")
    spans = [
        Span(axis, start, end, step, _is_inside(layer, axis, start, end))
        if isinstance(step, int)
        else Span(axis, None, None)
        for axis, start, end, step in zip(axes, starts, ends, steps, strict=True)
    ]
    return add_or_keep(layer, graph, Slice(tuple(spans)), is_known(starts + ends) and are_integers(steps))


def _is_inside(layer: Layer, axis: int, start: Dim, end: Dim) -> bool:
    """Whether a slice's symbolic end can be assumed to lie within the axis, because the model would fail otherwise.

    That holds for the rows of a table, such as one of positions, and for a mask that is cut to the length of the keys.
    """
    if not (isinstance(end, str) and (start == 0 or (is_at_most(0, start) and is_at_most(start, end)))):
        return False
    size = size_along(layer.input().shape, axis)
    if not isinstance(size, int):
        return start == 0 and is_longer_sum(end, size)
    value = layer.node.inputs[0]
    for _ in range(MAX_DETOUR):
        if value.constant or not (value.producer and value.producer.kind in _KEEPS_TABLE and value.producer.inputs):
            break
        value = value.producer.inputs[0]
    return value.constant is not None


@lowers("pad")
def pad(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, mode = layer.input(), layer.choice("mode", _PAD_MODES, "constant")
    pads, axes = layer.integers("paddings") or setting(layer, "pads", 1), setting(layer, "axes", 3)
    since = 19 if mode == "wrap" else 18 if layer.optional_input(3) else 13
    if x.shape is None or not pads or not are_integers(axes):
        return _keep_with_unknown_sizes(layer, graph, since)
    axes = axes or tuple(range(x.rank))
    if len(pads) != 2 * len(axes):
        details: Details = {"attribute": "pads", "value": len(pads), "expected": 2 * len(axes), "unit": "values"}
        raise ShapeError(f"has {len(pads)} pads for {len(axes)} axes", details=details)
    by_axis = {axis_index(axis, x.rank): (pads[i], pads[len(axes) + i]) for i, axis in enumerate(axes)}
    given = layer.optional_input(2)
    value = number_of(given) if given else layer.real("value", 0)
    op = Pad(tuple(by_axis.get(axis, (0, 0)) for axis in range(x.rank)), mode, (mode == "constant" and value) or 0.0)
    return add_or_keep(layer, graph, op, is_known(pads) and (value is not None or mode != "constant"), since)


@lowers("tile")
def tile(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, repeats = layer.input(), dims_of(layer.optional_input(1))
    if axis := layer.optional_input(2):
        fact = resized(x.fact, unknown_like(x.shape))
        return graph.opaque("it has the form of opset 1, which no runtime has", [x, axis], fact)
    if repeats is None:
        return _keep_with_unknown_sizes(layer, graph)
    return add_or_keep(layer, graph, Tile(repeats), is_known(repeats))


@lowers("gather")
def gather(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Gather(layer.integer("axis", 0)), layer.input(0), layer.input(1))


@lowers("gather_elements")
def gather_elements(layer: Layer, graph: Builder) -> Slot:
    return graph.add(GatherElements(layer.integer("axis", 0)), layer.input(0), layer.input(1))


@lowers("gather_nd")
def gather_nd(layer: Layer, graph: Builder) -> Slot:
    return graph.add(GatherND(layer.integer("batch_dims", 0)), layer.input(0), layer.input(1))


@lowers("scatter")
def scatter(layer: Layer, graph: Builder) -> Sequence[Slot]:
    since = {"max": 18, "min": 18, "mean": 29}.get(layer.text("reduction", "none"), 13)
    name = "ScatterElements" if layer.op == "Scatter" else ""
    return keep(layer, graph, like(layer.input().fact), since=since, name=name)


@lowers("one_hot")
def one_hot(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """OneHot is kept as an ONNX operator, because its negative indices count from the end."""
    value = Fact((), layer.input(2).dtype)
    op = OneHot(dim_of(layer.input(1)), layer.integer("axis", -1))
    return keep(layer, graph, *op.infer(layer.input().fact, value, value).outputs)
