"""Operations that give the same elements another shape or order of axes."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import movement
from netloupe.dialects.aten.sizes import any_computed, as_dims, as_vector, expand_like, with_operands
from netloupe.formats.paddle.lower.settings import as_stored, integers, named_input, sizes
from netloupe.ops import Builder, Identity, Layer, Reshape, Slot, Squeeze, Transpose, Unsqueeze
from netloupe.ops.dims import product
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.shapes import axis_index, axis_indices, broadcast
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("reshape")
def reshape(layer: Layer, graph: Builder) -> Slot:
    x, wanted = layer.input(0), sizes(layer, graph, "shape")
    op = Reshape(as_dims(wanted), copies_zeros=x.shape is None or 0 not in x.shape)
    return with_operands(graph, op, x, as_vector(graph, wanted))[0] if any_computed(wanted) else graph.add(op, x)


@lowers("flatten")
def flatten(layer: Layer, graph: Builder) -> Slot:
    return movement.flatten(graph, layer.input(0), layer.integer("start_axis"), layer.integer("stop_axis"))


@lowers("flatten_to_matrix")
def flatten_to_matrix(layer: Layer, graph: Builder) -> Slot:
    x, axis = layer.input(0), layer.integer("axis")
    axis_index(axis, x.rank + 1)
    rows, columns = product(x.known_shape[:axis]), product(x.known_shape[axis:])
    return graph.add(Reshape((-1, columns) if rows is None else (rows, -1 if columns is None else columns)), x)


@lowers("squeeze")
def squeeze(layer: Layer, graph: Builder) -> Slot:
    """Squeeze. A listed axis longer than 1 stays. A free one is assumed to be 1, as Paddle does when saving."""
    x, axes = layer.input(0), integers(layer, graph, "axis")
    if not axes or x.shape == ():
        return as_stored(layer, graph, movement.squeeze(graph, x, None))
    shape = x.known_shape
    dropped = [axis for axis in axis_indices(axes, x.rank) if shape[axis] == 1 or not isinstance(shape[axis], int)]
    return as_stored(layer, graph, graph.add(Squeeze(tuple(dropped)) if dropped else Identity(), x))


@lowers("unsqueeze")
def unsqueeze(layer: Layer, graph: Builder) -> Slot:
    """Unsqueeze, which inserts its axes one after the other."""
    x = layer.input(0)
    is_new = [False] * x.rank
    for axis in integers(layer, graph, "axis"):
        is_new.insert(axis_index(axis, len(is_new) + 1), True)
    added = tuple(axis for axis, flag in enumerate(is_new) if flag)
    return graph.add(Unsqueeze(added) if added else Identity(), x)


@lowers("transpose")
def transpose(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Transpose(layer.integers("perm")), layer.input(0))


@lowers("expand")
def expand(layer: Layer, graph: Builder) -> Slot:
    return movement.expand(graph, layer.input(0), sizes(layer, graph, "shape"))


@lowers("expand_as")
def expand_as(layer: Layer, graph: Builder) -> Slot:
    stated, model = layer.integers("target_shape"), named_input(layer, "y")
    return expand_like(graph, layer.input(0), model) if model else movement.expand(graph, layer.input(0), stated)


@lowers("broadcast_each")
def broadcast_each(layer: Layer, graph: Builder) -> Sequence[Slot]:
    parts = layer.inputs()
    shape = broadcast(part.known_shape for part in parts) or ()
    if None in shape:
        graph.inexact(COMPUTED_SIZES)
    return [movement.expand(graph, part, shape) for part in parts]


@lowers("tile")
def tile(layer: Layer, graph: Builder) -> Slot:
    return movement.tile(graph, layer.input(0), sizes(layer, graph, "repeat_times"))
