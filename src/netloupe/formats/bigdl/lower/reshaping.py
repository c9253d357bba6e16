"""Layers that give the same elements another shape or order of axes."""

from __future__ import annotations

import math

from netloupe.formats.bigdl.lower.settings import axis_of, by_axis
from netloupe.model import Details, Dim, format_shape
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Identity, Layer, Reshape, ShapeError, Slot, Squeeze, Transpose, Unsqueeze
from netloupe.rules import Lowerings

lowers = Lowerings()

_AUTOMATIC, _NEVER_BATCHED = 0, 1
_DEPENDS_ON_OPEN_SIZE = "which axes it drops depends on a size that is open"


@lowers("reshape")
def reshape(layer: Layer, graph: Builder) -> Slot:
    """Reshape. In automatic mode the first axis is a batch, unless the input has just one sample's elements."""
    x, size, mode = layer.input(), by_axis(layer, "size"), layer.integer("batchMode", _AUTOMATIC)
    is_one_sample = mode == _AUTOMATIC and element_count(x.shape) == math.prod(size) and x.known_shape[:1] != (1,)
    if mode == _NEVER_BATCHED or is_one_sample:
        return graph.add(Reshape(size), x)
    return graph.add(Reshape((0, *size), copies_zeros=True), x)


@lowers("view")
def view(layer: Layer, graph: Builder) -> Slot:
    """View. A batch of one loses its axis."""
    x, sizes = layer.input(), by_axis(layer, "sizes")
    if -1 in sizes:
        graph.inexact("the file does not say whether its -1 includes the batch")
    is_whole = -1 in sizes or element_count(x.shape) == math.prod(sizes)
    return graph.add(Reshape(sizes if is_whole else (-1, *sizes)), x)


@lowers("infer_reshape")
def infer_reshape(layer: Layer, graph: Builder) -> Slot:
    """InferReshape. A 0 copies an axis, counted from the input's first axis even in batch mode."""
    x, size = layer.input(), by_axis(layer, "size")
    if not layer.flag("batchMode"):
        return graph.add(Reshape(size, copies_zeros=True), x)
    if x.shape is not None and 0 in size[x.rank :]:
        details: Details = {"axis": size.index(0, x.rank), "shape": x.shape}
        message = f"copies axis {size.index(0, x.rank) + 1}, which {format_shape(x.shape)} does not have"
        raise ShapeError(message, details=details)
    dims: list[Dim] = [dim or (x.shape[axis] if x.shape else None) for axis, dim in enumerate(size)]
    return graph.add(Reshape((0, *dims), copies_zeros=True), x)


@lowers("onnx_reshape")
def onnx_reshape(layer: Layer, graph: Builder) -> Slot:
    stated, given = by_axis(layer, "shape"), layer.optional_input(1)
    target = graph.dims(given) if given else stated
    if target is None:
        return graph.unknown(layer.input())
    return graph.add(Reshape(target, copies_zeros=True), layer.input())


@lowers("transpose")
def transpose(layer: Layer, graph: Builder) -> Slot:
    """Transpose, which swaps pairs of axes one after another."""
    x = layer.input()
    order = list(range(x.rank))
    for index in range(min(layer.integer("size"), len(layer.stated_names))):
        swap = layer.integers(f"permutation_{index}")
        if len(swap) != 2:
            raise ShapeError(f"its permutation_{index} must be two axes", "invalid-attribute")
        first, second = (axis_of(dimension, x.rank) for dimension in swap)
        order[first], order[second] = order[second], order[first]
    return graph.add(Transpose(tuple(order)), x)


@lowers("squeeze")
def squeeze(layer: Layer, graph: Builder) -> Slot:
    """Squeeze. Each of `dims` counts the axes left by the ones before it. The only axis of a vector is kept."""
    x, has_batch = layer.input(), layer.flag("batchMode")
    shape, kept = x.known_shape, list(range(x.rank))
    drops_all = layer.raw("dims") is None
    positions = reversed(kept[has_batch:]) if drops_all else [dim - 1 + has_batch for dim in by_axis(layer, "dims")]
    for position in positions:
        if 0 <= position < len(kept) and len(kept) > 1:
            size = shape[kept[position]]
            if not isinstance(size, int):
                graph.inexact(_DEPENDS_ON_OPEN_SIZE)
            if size is None or (drops_all and isinstance(size, str)):
                return graph.unknown(x)
            if size == 1:
                del kept[position]
    dropped = tuple(axis for axis in range(x.rank) if axis not in kept)
    return graph.add(Squeeze(dropped) if dropped else Identity(), x)


@lowers("unsqueeze")
def unsqueeze(layer: Layer, graph: Builder) -> Slot:
    """Unsqueeze. Positions count the input's axes; one of 0 or less counts back from after the last axis."""
    x = layer.input()
    shift = x.rank - layer.integer("numInputDims", x.rank)
    positions = [(x.rank + position + 1 if position <= 0 else position) + shift for position in by_axis(layer, "pos")]
    if len(set(positions)) < len(positions) or positions != sorted(positions):
        graph.inexact("its positions are not in rising order")
    axes = (axis_of(max(position, 0), x.rank + 1) + before for before, position in enumerate(sorted(positions)))
    return graph.add(Unsqueeze(tuple(axes)), x)
