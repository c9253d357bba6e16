"""Slices and crops."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.coreml.network.lower.operands import data, indices, listed, require_rank
from netloupe.model import Dim
from netloupe.ops import END, Builder, Gather, Identity, Layer, OnnxOp, ShapeError, Slice, Slot, Span, Squeeze
from netloupe.ops.compose import at_least_vector, cast, positions, reshape
from netloupe.ops.dims import differs, product, total
from netloupe.ops.op import resized
from netloupe.ops.reshaping import as_dim
from netloupe.ops.shapes import replace_dim, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_LISTS = ("beginIds", "endIds", "strides", "beginMasks", "endMasks", "squeezeMasks")
"""A slice's list attributes, in the order of the inputs that may replace them."""


@lowers("Slice")
def slice_image(layer: Layer, graph: Builder) -> Slot:
    axis = layer.choice("axis", {0: -3, 1: -2, 2: -1})
    span = Span(axis, layer.integer("startIndex"), layer.integer("endIndex"), layer.count("stride"))
    return graph.add(Slice((span,)), data(layer, graph))


@lowers("Crop")
def crop(layer: Layer, graph: Builder) -> Slot:
    x, like = data(layer, graph), layer.optional_input(1)
    layer.ignore("cropAmounts", "offset")
    if like:
        require_rank(like, 2)
        pairs = zip((-2, -1), listed(layer, "offset", 2), strict=True)
        spans = [Span(axis, at, total((at, size_along(like.shape, axis))), is_inside=True) for axis, at in pairs]
    else:
        top, bottom, left, right = listed(layer, "cropAmounts", 4)
        spans = [Span(-2, top, -bottom or END), Span(-1, left, -right or END)]
    return graph.add(Slice(tuple(spans)), x)


def _list(layer: Layer, index: int, rank: int) -> Sequence[Dim]:
    """One of `_LISTS`, with `None` for what is only known while the model runs."""
    name, given = _LISTS[index], layer.optional_input(index + 1)
    if given is None:
        return listed(layer, name, rank, (int(name == "strides"),) * rank)
    layer.ignore(name)
    if differs(product(given.shape or (None,)), rank):
        raise ShapeError(f"its {name} need a number for each of {rank} axes")
    return list(map(as_dim, given.fact.contents or (None,) * rank))


@lowers("SliceStatic", "SliceDynamic")
def slice_each_axis(layer: Layer, graph: Builder) -> Slot:
    x = data(layer, graph)
    spans, dropped = [], []
    for axis, bounds in enumerate(zip(*(_list(layer, index, x.rank) for index in range(6)), strict=True)):
        start, end, step, from_first, to_last, is_dropped = bounds
        if not isinstance(step, int) or not all(isinstance(flag, int) for flag in bounds[3:]):
            return graph.opaque("its steps or masks are computed while it runs", [x], resized(x.fact, None))[0]
        if is_dropped:
            dropped.append(axis)
            if start is None:
                x = graph.add(Gather(axis), x, _element(layer, graph, 1, axis))
            else:
                spans.append(Span(axis, start, total((start, 1)) or END, is_inside=True))
            continue
        start = (0 if step > 0 else -1) if from_first else start
        end = (END if step > 0 else -END) if to_last else end
        if start is None or end is None:
            x = _computed_slice(layer, graph, x, Span(axis, start, end, step))
        elif (start, step) != (0, 1) or end not in (END, x.known_shape[axis]):
            spans.append(Span(axis, start, end, step))
    x = graph.add(Slice(tuple(spans)) if spans else Identity(), x)
    return at_least_vector(graph, graph.add(Squeeze(tuple(dropped)), x)) if dropped else x


def _element(layer: Layer, graph: Builder, index: int, axis: int) -> Slot:
    """One axis's bound from an input that lists a bound for each axis, as a one-element vector."""
    return graph.add(Slice((Span(0, axis, axis + 1),)), reshape(graph, indices(layer, graph, index), (-1,)))


def _computed_slice(layer: Layer, graph: Builder, x: Slot, span: Span) -> Slot:
    start, end = (
        _element(layer, graph, index, span.axis) if bound is None else graph.constant([bound], "int64")
        for index, bound in ((1, span.start), (2, span.end))
    )
    graph.explain("its bounds are computed while it runs")
    op = OnnxOp("Slice", (resized(x.fact, replace_dim(x.known_shape, span.axis, None)),), since=10)
    return graph.add(op, x, start, end, graph.constant([span.axis], "int64"), graph.constant([span.step], "int64"))


@lowers("SliceBySize")
def slice_by_size(layer: Layer, graph: Builder) -> Slot:
    start = reshape(graph, cast(graph, layer.input(1), "int64"), (1,))
    places = graph.binary("add", positions(graph, layer.count("size")), start)
    return graph.add(Gather(layer.integer("axis")), data(layer, graph), places)
