"""Layers that reshape, concatenate, slice or select."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.caffe.lower.settings import width, with_shape
from netloupe.model import Details, Fact, format_shape
from netloupe.ops import (
    Builder,
    Concat,
    Flatten,
    Gather,
    Layer,
    OnnxOp,
    Reshape,
    ShapeError,
    Slice,
    Slot,
    Span,
    Tile,
    Transpose,
    UnknownShapeError,
)
from netloupe.ops.compose import cast, split_at, split_evenly
from netloupe.ops.dims import differs, total
from netloupe.ops.op import resized
from netloupe.ops.shapes import axis_index, replace_dim, size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def _axis(layer: Layer) -> int:
    """The layer's axis. Concat and Slice also have an older name for it."""
    return layer.integer(next(filter(layer.states, ("concat_dim", "slice_dim")), "axis"), 1)


@lowers("concat")
def concat(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Concat(_axis(layer)), *layer.inputs())


@lowers("slice")
def slice_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    cuts = layer.integers("slice_point")
    if not cuts:
        return split_evenly(graph, layer.input(), _axis(layer), layer.output_count)
    if len(cuts) + 1 != layer.output_count:
        details: Details = {"value": layer.output_count, "expected": len(cuts) + 1, "unit": "outputs"}
        message = f"{len(cuts)} slice_point make {len(cuts) + 1} tops, not {layer.output_count}"
        raise ShapeError(message, "port-count", details=details)
    return split_at(graph, layer.input(), _axis(layer), cuts)


@lowers("flatten")
def flatten(layer: Layer, graph: Builder) -> Slot:
    x, first, last = layer.input(), layer.integer("axis", 1), layer.integer("end_axis", -1)
    is_by_sample = x.shape is None and (first, last) == (1, -1)
    return graph.add(Reshape((0, -1), copies_zeros=True) if is_by_sample else Flatten(first, last), x)


@lowers("reshape")
def reshape(layer: Layer, graph: Builder) -> Slot:
    """Reshape, whose `shape` replaces `num_axes` axes from `axis` on. Here an axis of -1 lies after the last."""
    x, target = layer.input(), layer.integers("shape")
    axis, count = layer.integer("axis", 0), layer.integer("num_axes", -1)
    if (axis, count) == (0, -1):
        return graph.add(Reshape(target, copies_zeros=True), x)
    if x.shape is None:
        return graph.unknown(x)
    start = axis if axis >= 0 else x.rank + axis + 1
    end = x.rank if count == -1 else start + count
    if not 0 <= start <= end <= x.rank:
        details: Details = {"axis": axis, "value": count, "shape": x.shape}
        raise ShapeError(f"axis {axis} and num_axes {count} do not fit {format_shape(x.shape)}", details=details)
    if 0 in target[x.rank - start :]:
        raise ShapeError(f"copies an axis that {format_shape(x.shape)} does not have", details={"shape": x.shape})
    # A 0 may also copy an axis that is not replaced.
    part = tuple(x.shape[index] if dim == 0 and index >= end else dim for index, dim in enumerate(target, start))
    (replaced,) = Reshape(part, copies_zeros=True).infer(Fact(x.shape[start:end])).outputs
    return graph.add(Reshape((*x.shape[:start], *(replaced.shape or ()), *x.shape[end:])), x)


@lowers("permute")
def permute(layer: Layer, graph: Builder) -> Slot:
    """Permute. The axes that `order` leaves out follow in their original order."""
    x, order = layer.input(), layer.integers("order")
    if x.shape is None:
        return graph.unknown(x)
    return graph.add(Transpose((*order, *(axis for axis in range(x.rank) if axis not in order))), x)


@lowers("crop")
def crop(layer: Layer, graph: Builder) -> Slot:
    x, reference = layer.input(0), layer.input(1)
    if x.shape is None and reference.shape is None:
        return graph.unknown(x)
    rank = len(x.shape or reference.shape or ())
    shape, wanted = with_rank(x.shape, rank), with_rank(reference.shape, rank)
    first, offsets = axis_index(layer.integer("axis", 2), rank), layer.integers("offset") or (0,)
    if len(offsets) not in (1, rank - first):
        details: Details = {"value": len(offsets), "expected": rank - first, "unit": "values"}
        raise ShapeError(f"has {len(offsets)} offsets for {rank - first} axes", "invalid-attribute", details=details)
    if min(offsets) < 0:
        graph.inexact("Caffe refuses a negative offset")
    spans = []
    for axis, offset in zip(range(first, rank), offsets * rank, strict=False):
        size, end = shape[axis], total((wanted[axis], offset))
        if isinstance(size, int) and isinstance(end, int) and end > size:
            details = {"value": wanted[axis], "offset": offset, "size": size}
            raise ShapeError(f"can't take {wanted[axis]} from offset {offset} of an axis of {size}", details=details)
        spans.append(Span(axis, offset, end, is_inside=True))
    return with_shape(graph.add(Slice(tuple(spans)), with_shape(x, shape)), (*shape[:first], *wanted[first:]))


@lowers("tile")
def tile(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    if x.shape is None:
        return graph.unknown(x)
    return graph.add(Tile(replace_dim((1,) * x.rank, layer.integer("axis", 1), width(layer, graph, "tiles"))), x)


@lowers("batch_reindex")
def batch_reindex(layer: Layer, graph: Builder) -> Slot:
    x, indices = layer.input(0), layer.input(1)
    y = graph.add(Gather(), x, cast(graph, with_shape(indices, with_rank(indices.shape, 1)), "int64"))
    return graph.named(y, x.fact.axes)


@lowers("filter")
def filter_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Filter keeps the items whose number in the last bottom is not 0. Caffe sizes the tops as if all pass."""
    *bottoms, selector = layer.inputs()
    passes = graph.binary("not_equal", graph.add(Reshape((-1,)), selector), 0)
    tops = []
    for x in bottoms:
        if not x.shape or differs(x.shape[0], size_along(passes.shape, 0)):
            graph.inexact("its last bottom is not known to have one number for each item")
        fact = resized(x.fact, x.shape and (layer.at_most(x.shape[0]), *x.shape[1:]))
        tops.append(graph.add(OnnxOp("Compress", (fact,), (("axis", 0),)), x, passes))
    return tops


@lowers("python")
def python(layer: Layer, graph: Builder) -> Slot:
    raise UnknownShapeError("a Python layer's own code decides the size")
