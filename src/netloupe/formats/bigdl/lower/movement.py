"""Layers that concatenate, slice, pad, repeat or select along an axis."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.bigdl.lower.settings import axis_of, by_axis, from_one, stated_axis
from netloupe.model import Details, Dim, Shape, format_shape
from netloupe.ops import (
    END,
    Builder,
    Concat,
    Expand,
    Flatten,
    Gather,
    Layer,
    Pad,
    ShapeError,
    Slice,
    Slot,
    Span,
    Split,
    Tile,
    Unsqueeze,
)
from netloupe.ops.compose import flip, select, split_at, split_evenly, stack, unstack
from netloupe.ops.dims import difference, quotient
from netloupe.ops.shapes import replace_dim, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()


def _ones_but(rank: int, axis: int, size: Dim) -> Shape:
    return replace_dim((1,) * rank, axis, size)


@lowers("join")
def join(layer: Layer, graph: Builder) -> Slot:
    parts = layer.inputs()
    known = next((x for x in parts if x.shape is not None), parts[0])
    return graph.add(Concat(stated_axis(layer, known.rank)), *parts)


@lowers("pack")
def pack(layer: Layer, graph: Builder) -> Slot:
    return stack(graph, layer.inputs(), layer.integer("dimension") - 1)


@lowers("split_table")
def split_table(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.input()
    axis = stated_axis(layer, x.rank)
    if layer.flag("keepDim"):
        return graph.add_all(Split(axis, (1,) * layer.output_count), x)
    return unstack(graph, x, axis, layer.output_count)


@lowers("split_tensor")
def split_tensor(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.input()
    layer.ignore("num")  # the reader has used it for the number of outputs
    return split_evenly(graph, x, stated_axis(layer, x.rank), layer.output_count)


@lowers("bifurcate")
def bifurcate(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.input()
    axis = stated_axis(layer, x.rank)
    return split_at(graph, x, axis, [quotient(size_along(x.shape, axis), 2)])


@lowers("select")
def select_index(layer: Layer, graph: Builder) -> Slot:
    """Select one index along an axis. A negative index counts from the end."""
    x, index = layer.input(), layer.integer("index")
    axis = stated_axis(layer, x.rank)
    size = size_along(x.shape, axis)
    if not index or (isinstance(size, int) and abs(index) > size):
        raise ShapeError(f"can't take index {index} of an axis of {size}", details={"value": index, "size": size})
    return select(graph, x, axis, index - (index > 0))


@lowers("narrow")
def narrow(layer: Layer, graph: Builder) -> Slot:
    """Narrow. A length of -1 reaches the last element, and -2 the one before it."""
    x, offset, length = layer.input(), layer.count("offset"), layer.integer("length")
    axis = stated_axis(layer, x.rank)
    size = size_along(x.shape, axis)
    if isinstance(size, int) and offset + (length if length > 0 else -length - 1) - 1 > size:
        details: Details = {"value": length, "offset": offset, "size": size}
        raise ShapeError(f"can't take {length} from position {offset} of an axis of {size}", details=details)
    end = offset - 1 + length if length >= 0 else length + 1 or END
    return graph.add(Slice((Span(axis, offset - 1, end, is_inside=True),)), x)


@lowers("index")
def index(layer: Layer, graph: Builder) -> Slot:
    x, indices = layer.input(), layer.input(1)
    if indices.shape is None:
        indices = graph.unknown(indices, (None,))
    elif indices.rank != 1:
        indices = graph.add(Flatten() if indices.rank else Unsqueeze((0,)), indices)
    return graph.add(Gather(stated_axis(layer, x.rank)), x, from_one(graph, indices))


@lowers("reverse")
def reverse(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return flip(graph, x, [stated_axis(layer, x.rank)])


@lowers("replicate")
def replicate(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    axis = axis_of(layer.integer("dim") + (x.rank > layer.integer("nDim", x.rank)), x.rank + 1)
    copies = _ones_but(x.rank + 1, axis, layer.count("nFeatures"))
    return graph.add(Expand(copies), graph.add(Unsqueeze((axis,)), x))


@lowers("tile")
def tile(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return graph.add(Tile(_ones_but(x.rank, stated_axis(layer, x.rank), layer.integer("copies"))), x)


@lowers("expand")
def expand(layer: Layer, graph: Builder) -> Slot:
    """Expand. A size of -1 leaves its axis as it is."""
    x, sizes = layer.input(), by_axis(layer, "targetSizes") or by_axis(layer, "tgtSizes")
    if len(sizes) != x.rank:
        details: Details = {"value": len(sizes), "shape": x.shape}
        raise ShapeError(f"has {len(sizes)} sizes for an input of {format_shape(x.shape)}", details=details)
    return graph.add(Expand(tuple(1 if size == -1 else size for size in sizes)), x)


@lowers("padding")
def padding(layer: Layer, graph: Builder) -> Slot:
    """Padding. A negative `pad` goes before element `nIndex`; a positive one after it, counting from the end."""
    x, amount, skipped = layer.input(), layer.integer("pad"), layer.count("nIndex", 1) - 1
    axis = axis_of(layer.integer("dim") + (x.rank != layer.integer("nInputDim")), x.rank)

    def padded(part: Slot, before: int, after: int) -> Slot:
        amounts = tuple((before, after) if each == axis else (0, 0) for each in range(x.rank))
        return graph.add(Pad(amounts, value=layer.real("value", 0.0)), part)

    if not skipped:
        return padded(x, max(-amount, 0), max(amount, 0))
    head, tail = split_at(graph, x, axis, [difference(size_along(x.shape, axis), skipped) if amount > 0 else skipped])
    return graph.add(Concat(axis), padded(head, 0, abs(amount)), tail)
