"""Lists of tensors, as loops fill them. A list is lowered to its elements stacked along a first axis."""

from __future__ import annotations

from netloupe.dialects.tensorflow.operands import with_computed_sizes
from netloupe.formats.coreml.program.lower.operands import DTYPES, as_indices, sizes
from netloupe.model import Dim
from netloupe.ops import Builder, Concat, Expand, Gather, Layer, Pad, Reduce, ShapeOf, Slice, Slot, Span, Unsqueeze
from netloupe.ops.compose import cast, reshape, select
from netloupe.ops.compose.indexing import scatter_slices
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("make_list")
def make_list(layer: Layer, graph: Builder) -> Slot:
    """Create a list of zeros. A symbolic item size starts as 1, and the first write expands it."""
    layer.ignore("dynamic_length")
    stated = layer.raw("elem_shape")
    item = [size if isinstance(size, int) else None for size in (stated if isinstance(stated, list) else ())]
    length, zero = sizes(layer, "init_length", 1), graph.scalar(0, layer.choice("dtype", DTYPES))
    if length.is_known and None not in item:
        return graph.add(Expand((*length.values, *item)), zero)
    graph.explain("it is known only once the list is written")
    first = graph.constant([1 if size is None else size for size in item], "int64")
    listed = graph.add(Concat(0), length.vector(graph), first)
    return with_computed_sizes(graph, "Expand", (*length.values, *item), zero, listed)


def _written(graph: Builder, items: Slot, indices: Slot, values: Slot) -> Slot:
    """A list with `values` written at `indices`. The list grows to hold the largest index."""
    indices, values, rank = cast(graph, indices, "int64"), cast(graph, values, items.dtype), values.rank
    length, item = items.known_shape[0] if items.rank else None, values.known_shape[1:]
    if items.known_shape[1:] != item:
        stretched = graph.add(Slice((Span(0, 1),)), graph.add(ShapeOf(), values))
        items = with_computed_sizes(graph, "Expand", (length, *item), items, stretched)
    known: list[Dim] = [index for index in indices.fact.contents or (None,) if not isinstance(index, float)]
    if isinstance(length, int) and all(isinstance(index, int) for index in known):
        if (growth := max(index for index in known if isinstance(index, int)) + 1 - length) > 0:
            items = graph.add(Pad(((0, growth), *[(0, 0)] * (rank - 1))), items)
    else:
        graph.explain("a list grows when it is written beyond its end")
        needed = graph.binary("add", graph.add(Reduce("max", (0,), keeps_axes=True), indices), 1)
        present = graph.add(Slice((Span(0, 0, 1),)), graph.add(ShapeOf(), items))
        after = graph.binary("max", graph.binary("sub", needed, present), 0)
        items = with_computed_sizes(graph, "Pad", (None, *item), items, graph.add(Pad(((rank, rank - 1),)), after))
    return scatter_slices(graph, items, indices, values, 0)


@lowers("list_write")
def list_write(layer: Layer, graph: Builder) -> Slot:
    index, value = reshape(graph, layer.input(1), (1,)), graph.add(Unsqueeze((0,)), layer.input(2))
    return _written(graph, layer.input(0), index, value)


@lowers("list_scatter")
def list_scatter(layer: Layer, graph: Builder) -> Slot:
    return _written(graph, layer.input(0), layer.input(1), layer.input(2))


@lowers("list_read")
def list_read(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Gather(), layer.input(0), reshape(graph, as_indices(graph, layer.input(1)), ()))


@lowers("list_gather")
def list_gather(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Gather(), layer.input(0), as_indices(graph, layer.input(1)))


@lowers("list_length")
def list_length(layer: Layer, graph: Builder) -> Slot:
    return cast(graph, select(graph, graph.add(ShapeOf(), layer.input()), 0, 0), "int32")
