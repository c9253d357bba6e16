"""Layers that give the same elements another shape or order of axes."""

from __future__ import annotations

from netloupe import limits
from netloupe.formats.coreml.network.lower.operands import CHANNELS, REAL, data, listed, real, require_rank
from netloupe.model import Fact, Shape
from netloupe.model.shape import element_count
from netloupe.ops import (
    Builder,
    Expand,
    Flatten,
    Identity,
    Layer,
    OnnxOp,
    Reshape,
    ShapeError,
    ShapeOf,
    Slot,
    Squeeze,
    Transpose,
    Unsqueeze,
)
from netloupe.ops.compose import at_least_vector, cast, reshape
from netloupe.ops.dims import product
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.reshaping import as_dim
from netloupe.ops.shapes import axis_index, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def target_shape(layer: Layer, index: int) -> Shape | None:
    """A layer's target shape: from an attribute (Static), an input's values (Dynamic) or an input's shape (Like)."""
    rule = layer.operator.rule
    if rule.endswith("Static"):
        return layer.integers("targetShape" if layer.defines("targetShape") else "outputShape")
    given = layer.input(index)
    if rule.endswith("Like"):
        return given.shape
    count = element_count(given.shape)
    unknown = (None,) * count if count is not None and count <= limits.RANK.most else None
    return tuple(map(as_dim, given.fact.contents)) if given.fact.contents else unknown


def to_target(layer: Layer, graph: Builder, x: Slot, index: int, kind: type[Reshape | Expand]) -> Slot:
    """Reshape or expand `x` to the layer's target shape. Sizes known only at run time stay an operand."""
    shape = target_shape(layer, index)
    if shape is not None and None not in shape:
        return at_least_vector(graph, graph.add(kind(shape), x))
    graph.explain(COMPUTED_SIZES)
    given = layer.input(index)
    sizes = graph.add(ShapeOf(), given) if layer.operator.rule.endswith("Like") else cast(graph, given, "int64")
    result = Fact(None, REAL) if shape is None else kind(shape).infer(x.fact).outputs[0]
    return graph.add(OnnxOp(kind.__name__, (result,), since=8), x, reshape(graph, sizes, (-1,)))


@lowers("ReshapeStatic", "ReshapeDynamic", "ReshapeLike")
def reshape_to(layer: Layer, graph: Builder) -> Slot:
    return to_target(layer, graph, data(layer, graph), 1, Reshape)


@lowers("BroadcastToStatic", "BroadcastToDynamic", "BroadcastToLike")
def broadcast_to(layer: Layer, graph: Builder) -> Slot:
    return to_target(layer, graph, data(layer, graph), 1, Expand)


@lowers("RankPreservingReshape")
def rank_preserving_reshape(layer: Layer, graph: Builder) -> Slot:
    x, shape = data(layer, graph), layer.integers("targetShape")
    with_rank(x.shape, len(shape))
    return graph.add(Reshape(shape, copies_zeros=True), x)


def _channels_last(graph: Builder, x: Slot) -> Slot:
    rank = x.rank
    return graph.add(Transpose((*range(rank - 3), rank - 2, rank - 1, rank - 3)), x)


@lowers("Reshape")
def reshape_image(layer: Layer, graph: Builder) -> Slot:
    """Reshape to a target of channels, height and width, perhaps preceded by a new sequence length."""
    x, target = data(layer, graph), layer.integers("targetShape")
    if len(target) not in (3, 4):
        raise ShapeError(f"its targetShape needs 3 or 4 numbers, not {len(target)}", "invalid-attribute")
    require_rank(x, 3)
    *steps, channels, height, width = target
    lead = x.known_shape[:-3]
    if steps and x.rank == 5:
        lead = steps[0], lead[1]
    elif steps and steps != [1]:
        raise ShapeError("needs five axes to change the length of a sequence")
    if not layer.choice("mode", {0: False, 1: True}):
        return graph.add(Reshape((*lead, channels, height, width)), x)
    moved, rank = graph.add(Reshape((*lead, height, width, channels)), _channels_last(graph, x)), x.rank
    return graph.add(Transpose((*range(rank - 3), rank - 1, rank - 3, rank - 2)), moved)


@lowers("Flatten")
def flatten(layer: Layer, graph: Builder) -> Slot:
    x = data(layer, graph)
    require_rank(x, 3)
    x = _channels_last(graph, x) if layer.choice("mode", {0: False, 1: True}, False) else x
    return graph.add(Unsqueeze((-2, -1)), graph.add(Flatten(CHANNELS, -1), x))


@lowers("FlattenTo2D")
def flatten_to_matrix(layer: Layer, graph: Builder) -> Slot:
    x, axis = data(layer, graph), layer.integer("axis")
    axis = axis if axis == x.rank else axis_index(axis, x.rank)
    return graph.add(Reshape((product(x.known_shape[:axis]), product(x.known_shape[axis:]))), x)


@lowers("Squeeze")
def squeeze(layer: Layer, graph: Builder) -> Slot:
    axes = layer.integers("axes")
    return at_least_vector(graph, graph.add(Squeeze(None if layer.flag("squeezeAll") else axes), data(layer, graph)))


@lowers("ExpandDims")
def expand_dims(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Unsqueeze(layer.integers("axes")), data(layer, graph))


@lowers("Transpose")
def transpose(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Transpose(layer.integers("axes")), data(layer, graph))


@lowers("Permute")
def permute(layer: Layer, graph: Builder) -> Slot:
    """Permute axes. The layer's numbers refer to the sequence, the channels, the height and the width."""
    x, order = data(layer, graph), listed(layer, "axis", 4)
    if order[0] == 0 and 3 <= x.rank < 5:
        return graph.add(Transpose((*range(x.rank - 3), *(axis + x.rank - 4 for axis in order[1:]))), x)
    first, *rest = (axis and axis + 1 for axis in order)
    return graph.add(Transpose((first, 1, *rest)), x)


@lowers("GetShape")
def get_shape(layer: Layer, graph: Builder) -> Slot:
    return real(graph, graph.add(ShapeOf(), layer.input()))


@lowers("Copy")
def copy(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Identity(), data(layer, graph))
