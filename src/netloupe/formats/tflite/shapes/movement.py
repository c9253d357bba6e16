"""Shapes of the operators that reshape, join, cut, pad or reduce."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.formats.tflite.shapes.contents import known_operand, operand
from netloupe.model import Dim, Node, Shape, format_shape
from netloupe.rules import Outcome, Rule, ShapeError, channels_last, movement
from netloupe.rules.dims import axis_index, input_shape, input_shapes, replace_dim, total, with_rank
from netloupe.rules.reshape import permute, permute_axes, reshape, squeeze, unsqueeze


def _reshape(node: Node) -> Outcome:
    """The target is the second input if that is a vector, else an option, in which [0] stands for a scalar."""
    if len(node.inputs) > 1 and not node.inputs[1].absent and len(node.inputs[1].current_shape or (None,)) == 1:
        return Outcome([reshape(input_shape(node), operand(node, 1))])
    target = node.get("new_shape", [])
    return Outcome([reshape(input_shape(node), [] if target == [0] else target)])


def _permute(node: Node) -> Outcome:
    order = known_operand(node, 1)
    return Outcome([permute(input_shape(node), order)], axes=permute_axes(node.inputs[0].current_axes, order))


def _unstack(node: Node) -> Outcome:
    return Outcome([movement.reduce(input_shape(node), [node.get("axis")], keep_dims=False)] * len(node.outputs))


def _split(node: Node) -> Outcome:
    shapes = movement.split_evenly(input_shape(node, 1), known_operand(node, 0)[0], len(node.outputs))
    return Outcome(shapes, axes=node.inputs[1].current_axes)


def _split_sizes(node: Node) -> Outcome:
    shape, sizes, axis = input_shape(node), operand(node, 1), known_operand(node, 2)[0]
    if shape is None:
        return Outcome([None] * len(sizes))
    length, taken = shape[axis_index(axis, len(shape))], total(size for size in sizes if size != -1)
    rest = length - taken if isinstance(length, int) and isinstance(taken, int) else None
    if rest is not None and (rest < 0 or (rest and -1 not in sizes)):
        raise ShapeError(f"can't cut axis {axis} of {format_shape(shape)} into {list(sizes)}")
    return Outcome([replace_dim(shape, axis, rest if size == -1 else size) for size in sizes])


def _slice(node: Node) -> Outcome:
    sizes = operand(node, 2)
    shape, begins = with_rank(input_shape(node), len(sizes)), operand(node, 1)
    dims: list[Dim] = []
    for dim, begin, size in zip(shape, begins, sizes, strict=True):
        rest = dim - begin if isinstance(dim, int) and begin is not None else None
        if rest is not None and size is not None and size > rest:
            raise ShapeError(f"takes {size} elements from index {begin} of an axis of {dim}")
        dims.append(rest if size == -1 else size)
    return Outcome([tuple(dims)])


def _strided_slice(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([None])
    masks = {name: node.get(name) for name in ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask")}
    ranges = list(zip(operand(node, 1), operand(node, 2), operand(node, 3), strict=True))
    dims = list(shape)
    for index, (begin, end, step) in enumerate(ranges):
        begin = 0 if masks["begin_mask"] >> index & 1 else begin
        end = 0 if masks["end_mask"] >> index & 1 else end
        if None not in (begin, end, step):
            ranges[index] = begin, begin + end if node.get("offset") else end, step
            continue
        ranges[index] = 0, 1, 1
        if not (masks["ellipsis_mask"] | masks["new_axis_mask"]) >> index & 1:
            dims[_sliced_axis(index, len(ranges), masks["ellipsis_mask"], masks["new_axis_mask"])] = None
    return Outcome([movement.strided_slice(tuple(dims), ranges, shrink_mask=node.get("shrink_axis_mask"), **masks)])


def _sliced_axis(index: int, count: int, ellipsis_mask: int, new_axis_mask: int) -> int:
    """The input's axis that a range belongs to; after an ellipsis it counts from the end."""
    if ellipsis_mask & (1 << index) - 1:
        return -sum(not new_axis_mask >> later & 1 for later in range(index, count))
    return sum(not new_axis_mask >> earlier & 1 for earlier in range(index))


def _margins(node: Node, index: int) -> list[Dim]:
    """The sum of each pair of an input."""
    amounts = operand(node, index)
    return [total(pair) for pair in zip(amounts[::2], amounts[1::2], strict=True)]


def _pad(node: Node) -> Outcome:
    margins = _margins(node, 1)
    return Outcome([tuple(map(total, zip(with_rank(input_shape(node), len(margins)), margins, strict=True)))])


def _dilate(node: Node) -> Outcome:
    steps = known_operand(node, 1)
    pairs = zip(with_rank(input_shape(node), len(steps)), steps, strict=True)
    return Outcome([tuple((dim - 1) * step + 1 if isinstance(dim, int) else None for dim, step in pairs)])


def _reduce(node: Node) -> Outcome:
    return Outcome([movement.reduce(input_shape(node), known_operand(node, 1), node.get("keep_dims", False))])


def _resize(node: Node) -> Outcome:
    batch, _, _, channels = with_rank(input_shape(node), 4)
    return Outcome([(batch, *with_rank(operand(node, 1), 2), channels)], axes="nhwc")


def _depth_blocks(node: Node) -> Outcome:
    move = channels_last.depth_to_space if node.kind == "depth_to_space" else channels_last.space_to_depth
    return Outcome([move(input_shape(node), node.get("block_size"), node.get("block_size"))], axes="nhwc")


def _batch_blocks(node: Node) -> Outcome:
    move = channels_last.batch_to_space if node.kind == "batch_to_space" else channels_last.space_to_batch
    shape: Shape | None = move(input_shape(node), known_operand(node, 1), _margins(node, 2))
    return Outcome([shape], axes=node.inputs[0].current_axes)


RULES: Mapping[str, Rule] = {
    "squeeze": lambda node: Outcome([squeeze(input_shape(node), node.get("squeeze_dims") or None)]),
    "unsqueeze": lambda node: Outcome([unsqueeze(input_shape(node), known_operand(node, 1))]),
    "concat": lambda node: Outcome([movement.concat(input_shapes(node), node.get("axis", node.get("dimension")))]),
    "stack": lambda node: Outcome([movement.stack(input_shapes(node), node.get("axis"))]),
    "tile": lambda node: Outcome([movement.tile(input_shape(node), operand(node, 1))]),
    "reshape": _reshape,
    "permute": _permute,
    "unstack": _unstack,
    "split": _split,
    "split_sizes": _split_sizes,
    "slice": _slice,
    "strided_slice": _strided_slice,
    "pad": _pad,
    "dilate": _dilate,
    "reduce": _reduce,
    "resize": _resize,
    "depth_blocks": _depth_blocks,
    "batch_blocks": _batch_blocks,
}
