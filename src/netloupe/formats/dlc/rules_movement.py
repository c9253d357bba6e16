"""Shapes of the operators that move, pick or reduce elements."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.formats.dlc.rules_v4 import numbers, pairs
from netloupe.model import Node, Shape
from netloupe.rules import Outcome, Rule, channels_last, movement
from netloupe.rules.dims import axis_index, input_shape, input_shapes, replace_dim, with_rank
from netloupe.rules.reshape import permute, permute_axes, unsqueeze


def _each_output(node: Node, shape: Shape | None) -> Outcome:
    """A DLC has no scalars: they have one axis of 1."""
    return Outcome([(1,) if shape == () else shape] * len(node.outputs))


def _axis(node: Node, default: int | None = None) -> int:
    return int(numbers(node, "axis", None if default is None else [default])[0])


def order_of(node: Node) -> list[int]:
    return numbers(node, "order" if "order" in node.attributes else "perm")


def _permute(node: Node) -> Outcome:
    order = order_of(node)
    return Outcome([permute(input_shape(node), order)], axes=permute_axes(node.inputs[0].current_axes, order))


def _split(node: Node) -> Outcome:
    return Outcome(movement.split_at(input_shape(node), _axis(node), numbers(node, "split_index")))


def _strided_slice(node: Node) -> Outcome:
    flat = numbers(node, "ranges")
    shape = movement.strided_slice(
        input_shape(node),
        [flat[start : start + 3] for start in range(0, len(flat), 3)],
        begin_mask=node.get("begin_mask"),
        end_mask=node.get("end_mask"),
        shrink_mask=node.get("shrink_axes"),
    )
    # There is a range for each axis of the input, and a new axis takes none of them.
    mask = node.get("new_axes_mask")
    return _each_output(node, unsqueeze(shape, [axis for axis in range(mask.bit_length()) if mask >> axis & 1]))


def _gather(node: Node) -> Outcome:
    shape, indices = input_shape(node), input_shape(node, 1)
    stored = node.outputs[0].stored_shape
    if indices == (1,) and shape and stored and len(stored) < len(shape):  # the index is a scalar
        indices = ()
    return _each_output(node, movement.gather(shape, indices, _axis(node, 0)))


def _gather_nd(node: Node) -> Outcome:
    shape, indices = input_shape(node), input_shape(node, 1)
    if shape is None or not indices or not isinstance(depth := indices[-1], int):
        return Outcome([None])
    return _each_output(node, (*indices[:-1], *shape[node.get("batch_dims") + depth :]))


def _reduce(node: Node) -> Outcome:
    axes = numbers(node, "axes" if "axes" in node.attributes else "axis")
    return _each_output(node, movement.reduce(input_shape(node), axes, node.get("keep_dims")))


def _unpack(node: Node) -> Outcome:
    return _each_output(node, movement.reduce(input_shape(node), [_axis(node)], keep_dims=False))


def _top_k(node: Node) -> Outcome:
    shape = input_shape(node)
    return _each_output(node, shape and replace_dim(shape, -1, numbers(node, "k")[0]))


def _one_hot(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([None])
    axis = axis_index(_axis(node, -1), len(shape) + 1)
    return Outcome([(*shape[:axis], numbers(node, "depth")[0], *shape[axis:])])


def _grid_sample(node: Node) -> Outcome:
    grid = input_shape(node, 1)
    return Outcome([grid and (*grid[:-1], with_rank(input_shape(node), len(grid))[-1])])


def _depth_blocks(node: Node) -> Outcome:
    move = channels_last.depth_to_space if node.kind == "depth_to_space" else channels_last.space_to_depth
    block = numbers(node, "block_size")
    return Outcome([move(input_shape(node), block[0], block[-1])], axes="nhwc")


def _batch_blocks(node: Node) -> Outcome:
    is_to_space = node.kind == "batch_to_space"
    move = channels_last.batch_to_space if is_to_space else channels_last.space_to_batch
    block = numbers(node, "block_size")
    margins = pairs(node, "crops" if is_to_space else "pad_amount", [0, 0] * len(block))
    return Outcome([move(input_shape(node), block, [sum(pair) for pair in margins])], axes="nhwc")


RULES: Mapping[str, Rule] = {
    "concat": lambda node: Outcome([movement.concat(input_shapes(node), _axis(node))]),
    "stack": lambda node: Outcome([movement.stack(input_shapes(node), _axis(node))]),
    "pad": lambda node: Outcome([movement.pad(input_shape(node), pairs(node, "pad_amount"))]),
    "tile": lambda node: Outcome([movement.tile(input_shape(node), numbers(node, "multiples"))]),
    "like_indices": lambda node: Outcome([input_shape(node, 1)]),
    "permute": _permute,
    "split": _split,
    "strided_slice": _strided_slice,
    "gather": _gather,
    "gather_nd": _gather_nd,
    "reduce": _reduce,
    "unpack": _unpack,
    "top_k": _top_k,
    "one_hot": _one_hot,
    "grid_sample": _grid_sample,
    "depth_blocks": _depth_blocks,
    "batch_blocks": _batch_blocks,
}
