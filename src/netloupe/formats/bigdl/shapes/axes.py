"""Layers that reshape, join, cut or reduce."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

from netloupe.formats.bigdl.shapes.settings import axis_of, number, numbers
from netloupe.model import Dim, Node, Shape, format_shape
from netloupe.model.shape import element_count
from netloupe.rules import Outcome, Rule, ShapeError, Traits, UnknownShapeError, movement, reshape
from netloupe.rules.dims import input_shape, input_shapes, product, replace_dim, total

_Change = Callable[[Node, Shape], Shape | None]
_NEVER_BATCHED, _ALWAYS_BATCHED = 1, 2


def _given_rank(change: _Change) -> Rule:
    """A rule that can say nothing without its input's rank."""

    def rule(node: Node) -> Outcome:
        shape = input_shape(node)
        return Outcome([None if shape is None else change(node, shape)] * len(node.outputs))

    return rule


def _axis(node: Node, rank: int) -> int:
    return axis_of(number(node, "dimension", "dim"), rank, number(node, "nInputDims", "numInputDims", fallback=0))


def _without(shape: Shape, axis: int) -> Shape:
    return (*shape[:axis], *shape[axis + 1 :])


def _reshape(node: Node) -> Outcome:
    """In automatic mode the first axis is a batch, unless the whole input has just the elements of one sample."""
    shape, size, mode = input_shape(node), numbers(node, "size"), node.get("batchMode", 0)
    is_one_sample = mode == 0 and element_count(shape) == math.prod(size) and (shape or ())[:1] != (1,)
    if mode == _NEVER_BATCHED or is_one_sample:
        return Outcome([reshape.reshape(shape, size)])
    return Outcome([(shape[0] if shape else None, *reshape.reshape(shape[1:] if shape else None, size))])


def _view(node: Node) -> Outcome:
    """A batch of one loses its axis."""
    sizes = numbers(node, "sizes")
    if -1 in sizes:
        return Outcome([reshape.reshape(input_shape(node), sizes)])
    shape = reshape.reshape(input_shape(node), [-1, *sizes])
    return Outcome([shape[1:] if shape[0] == 1 else shape])


def _infer_reshape(node: Node) -> Outcome:
    shape, size = input_shape(node), numbers(node, "size")
    copied = [axis for axis, dim in enumerate(size) if dim == 0]
    if shape is not None and copied and copied[-1] >= len(shape):
        raise ShapeError(f"copies axis {copied[-1] + 1}, which {format_shape(shape)} does not have")
    dims: list[Dim] = [dim or (shape[axis] if shape else None) for axis, dim in enumerate(size)]
    if node.get("batchMode"):
        return Outcome([(shape[0] if shape else None, *reshape.reshape(shape[1:] if shape else None, dims))])
    return Outcome([reshape.reshape(shape, dims, copied)])


def _order(node: Node, rank: int) -> list[int]:
    """The swaps are made one after another."""
    order = list(range(rank))
    for index in range(min(number(node, "size"), len(node.attributes))):
        first, second = (axis_of(dimension, rank) for dimension in numbers(node, f"permutation_{index}"))
        order[first], order[second] = order[second], order[first]
    return order


def _transpose(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([None])
    order = _order(node, len(shape))
    return Outcome([reshape.permute(shape, order)], axes=reshape.permute_axes(node.inputs[0].current_axes, order))


def _join(node: Node) -> Outcome:
    shapes = input_shapes(node)
    known = next((shape for shape in shapes if shape is not None), None)
    return Outcome([None if known is None else movement.concat(shapes, _axis(node, len(known)))])


def _pack(node: Node) -> Outcome:
    return Outcome([movement.stack(input_shapes(node), number(node, "dimension") - 1)])


def table_length(node: Node, shape: Shape | None) -> int | None:
    """How many parts a splitting layer gives for an input of this shape."""
    try:
        length = node.get("num") or (None if shape is None else shape[_axis(node, len(shape))])
    except (ShapeError, UnknownShapeError):
        return None
    return length if isinstance(length, int) else None


def _split_table(node: Node, shape: Shape) -> Shape:
    axis = _axis(node, len(shape))
    return replace_dim(shape, axis, 1) if node.get("keepDim") or len(shape) == 1 else _without(shape, axis)


def _split_tensor(node: Node, shape: Shape) -> Shape | None:
    return movement.split_evenly(shape, _axis(node, len(shape)), number(node, "num"))[0]


def _bifurcate(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([None, None])
    axis = _axis(node, len(shape))
    size = shape[axis]
    halves = (size // 2, size - size // 2) if isinstance(size, int) else (None, None)
    return Outcome([replace_dim(shape, axis, half) for half in halves])


def _sum(node: Node, shape: Shape) -> Shape | None:
    reduced = movement.reduce(shape, [_axis(node, len(shape))], keep_dims=not node.get("squeeze"))
    return () if node.get("squeeze") and len(shape) == 1 else reduced


def _extreme(node: Node, shape: Shape) -> Shape:
    return _without(shape, _axis(node, len(shape))) or (1,)


def _select(node: Node, shape: Shape) -> Shape:
    axis, index = _axis(node, len(shape)), number(node, "index")
    size = shape[axis]
    if isinstance(size, int) and not 1 <= abs(index) <= size:
        raise ShapeError(f"can't take index {index} of an axis of {size}")
    return _without(shape, axis) or (1,)


def _narrow(node: Node, shape: Shape) -> Shape:
    axis, offset, length = _axis(node, len(shape)), number(node, "offset"), number(node, "length")
    size = shape[axis]
    if isinstance(size, int) and length > 0 and offset + length - 1 > size:
        raise ShapeError(f"can't take {length} from position {offset} of an axis of {size}")
    return replace_dim(shape, axis, length if length >= 0 else total((size, length + 2 - offset)))


def _squeeze(node: Node, shape: Shape) -> Shape | None:
    if node.get("dims") is None:
        rest = reshape.squeeze(shape[1:] if node.get("batchMode") else shape, None)
        return None if rest is None else (shape[:1] if node.get("batchMode") else ()) + rest or (1,)
    for dimension in numbers(node, "dims"):
        axis = dimension - 1 + bool(node.get("batchMode"))
        if 0 <= axis < len(shape) and shape[axis] is None:
            return None
        if 0 <= axis < len(shape) and shape[axis] == 1 and len(shape) > 1:
            shape = _without(shape, axis)
    return shape


def _inserted(shape: Shape, position: int, size: int) -> Shape:
    axis = axis_of(position, len(shape) + 1)
    return (*shape[:axis], size, *shape[axis:])


def _unsqueeze(node: Node, shape: Shape) -> Shape:
    shift = len(shape) - number(node, "numInputDims", fallback=len(shape))
    for position in numbers(node, "pos"):
        shape = _inserted(shape, position + shift, 1)
    return shape


def _replicate(node: Node, shape: Shape) -> Shape:
    has_batch = len(shape) > number(node, "nDim", fallback=len(shape))
    return _inserted(shape, number(node, "dim") + has_batch, number(node, "nFeatures"))


def _tile(node: Node, shape: Shape) -> Shape:
    axis = _axis(node, len(shape))
    return replace_dim(shape, axis, product((shape[axis], number(node, "copies"))))


def _padding(node: Node, shape: Shape) -> Shape:
    axis = axis_of(number(node, "dim") + (len(shape) != number(node, "nInputDim")), len(shape))
    return replace_dim(shape, axis, total((shape[axis], abs(number(node, "pad")))))


def _expand(node: Node, shape: Shape) -> Shape:
    sizes = numbers(node, "targetSizes") or numbers(node, "tgtSizes")
    return tuple(dim if size == -1 else size for dim, size in zip(shape, sizes, strict=True))


def _index(node: Node, shape: Shape) -> Shape:
    return replace_dim(shape, _axis(node, len(shape)), element_count(input_shape(node, 1)))


def bottle(node: Node, originals: Sequence[Shape | None]) -> Outcome:
    """Without `originals` it merges the leading axes; with the Bottle's own input it restores them."""
    shape = input_shape(node)
    original = originals[0] if originals else shape
    if shape is None or original is None:
        return Outcome([None])
    leading = len(original) - number(node, "nInputDim") + 1
    if leading < 2:
        return Outcome([shape])
    return Outcome([(*original[:leading], *shape[1:]) if originals else reshape.flatten(shape, 0, leading - 1)])


def _join_traits(node: Node) -> Traits:
    axis, axes = _axis(node, len(input_shape(node) or ())), node.inputs[0].current_axes
    return Traits(settings={"axis": axes[axis] if axes else axis})


_CHANGES: Mapping[str, _Change] = {
    "split_table": _split_table,
    "split_tensor": _split_tensor,
    "sum": _sum,
    "extreme": _extreme,
    "select": _select,
    "narrow": _narrow,
    "squeeze": _squeeze,
    "unsqueeze": _unsqueeze,
    "replicate": _replicate,
    "tile": _tile,
    "padding": _padding,
    "expand": _expand,
    "index": _index,
}
RULES: Mapping[str, Rule] = {
    "reshape": _reshape,
    "view": _view,
    "infer_reshape": _infer_reshape,
    "transpose": _transpose,
    "join": _join,
    "pack": _pack,
    "bifurcate": _bifurcate,
    **{name: _given_rank(change) for name, change in _CHANGES.items()},
}
TRAITS: Mapping[str, Callable[[Node], Traits]] = {
    "join": _join_traits,
    "transpose": lambda node: Traits(settings={"order": tuple(_order(node, len(input_shape(node) or ())))}),
}
