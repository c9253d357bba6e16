"""Shapes of the operators that look elements up, make tensors from sizes, or pick boxes."""

from __future__ import annotations

import math
from collections.abc import Mapping

from netloupe.formats.tflite.shapes.contents import known_operand, operand
from netloupe.model import Dim, Node, Shape
from netloupe.model.dtypes import bit_width
from netloupe.rules import Outcome, Rule, movement
from netloupe.rules.dims import axis_index, input_shape, product, quotient, replace_dim, total, with_rank
from netloupe.rules.elementwise import broadcast

_BY_DATA = "the size depends on the data"


def _shape(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([(None,)])
    return Outcome([(len(shape),)], contents=[tuple(dim if isinstance(dim, int) else None for dim in shape)])


def _rank(node: Node) -> Outcome:
    shape = input_shape(node)
    return Outcome([()], contents=[(None if shape is None else len(shape),)])


def _broadcast_args(node: Node) -> Outcome:
    shape = broadcast([operand(node, 0), operand(node, 1)]) or ()
    return Outcome([(len(shape),)], contents=[shape])


def _shape_from_operand(node: Node) -> Outcome:
    """The port named "shape" holds the output's."""
    ports = node.operator.inputs if node.operator else ()
    return Outcome([operand(node, [port.name for port in ports].index("shape"))])


def _range(node: Node) -> Outcome:
    (start,), (limit,), (step,) = (operand(node, index) for index in range(3))
    if None in (start, limit, step):
        return Outcome([(None,)])
    if isinstance(step, int):
        return Outcome([(len(range(start, limit, step)),)])
    steps = abs((limit - start) / step)
    # Just above a whole number, the runtime's float32 may round the other way.
    return Outcome([(None if 0 < steps % 1 < steps * 1e-6 else math.ceil(steps),)])


def _gather(node: Node) -> Outcome:
    indices, batch_dims = input_shape(node, 1), node.get("batch_dims")
    batch_dims += len(indices or ()) if batch_dims < 0 else 0
    return Outcome([movement.gather(input_shape(node), indices, node.get("axis"), batch_dims)])


def _gather_nd(node: Node) -> Outcome:
    shape, indices = input_shape(node), input_shape(node, 1)
    if shape is None or not indices or not isinstance(depth := indices[-1], int):
        return Outcome([None])
    return Outcome([(*indices[:-1], *shape[depth:])])


def _look_up(node: Node) -> Outcome:
    """The table is the last input. A second output tells which keys were found."""
    keys = with_rank(input_shape(node), 1)
    return Outcome([movement.gather(node.inputs[-1].current_shape, keys, 0), keys])


def _look_up_bags(node: Node) -> Outcome:
    """The last axis of the sparse ids runs over the members of a bag, which are combined."""
    table = input_shape(node, 4)
    return Outcome([table and (*operand(node, 2)[:-1], *table[1:])])


def _hash(node: Node) -> Outcome:
    functions, bits = with_rank(input_shape(node), 2)
    return Outcome([(functions if node.label("type") == "SPARSE" else product((functions, bits)),)])


def _bitcast(node: Node) -> Outcome:
    """A last axis holds the narrow elements that make up a wide one."""
    shape = input_shape(node)
    before, after = bit_width(node.inputs[0].current_dtype), bit_width(node.outputs[0].current_dtype)
    if shape is None or not before or not after:
        return Outcome([None])
    return Outcome([shape if before == after else (*shape, before // after) if before > after else shape[:-1]])


def _one_hot(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([None])
    axis = axis_index(node.get("axis"), len(shape) + 1)
    return Outcome([(*shape[:axis], operand(node, 1)[0], *shape[axis:])])


def _top_k(node: Node) -> Outcome:
    shape = input_shape(node)
    return Outcome([shape and replace_dim(shape, -1, operand(node, 1)[0])] * 2)


def _segments(node: Node) -> Outcome:
    shape, ids = input_shape(node), input_shape(node, 1)
    if shape is None or ids is None:
        return Outcome([None])
    count: Dim = None
    if len(node.inputs) > 2:
        count = operand(node, 2)[0]
    elif node.inputs[1].contents:
        count = known_operand(node, 1)[-1] + 1
    return Outcome([(count, *shape[len(ids) :])], reason=_BY_DATA if count is None else "")


def _where(node: Node) -> Outcome:
    shape = input_shape(node)
    return Outcome([(None, None if shape is None else len(shape))], reason=_BY_DATA)


def _matrix_diag(node: Node) -> Outcome:
    shape = input_shape(node)
    return Outcome([shape and (*shape, shape[-1])])


def _rfft2d(node: Node) -> Outcome:
    shape, (height, width) = input_shape(node), operand(node, 1)
    return Outcome([shape and (*shape[:-2], height, total((quotient(width, 2), 1)))])


def _suppress(node: Node) -> Outcome:
    """The last output is the number of boxes kept; the others are filled up to the most allowed."""
    shapes: list[Shape | None] = [operand(node, 2)] * (len(node.outputs) - 1)
    return Outcome([*shapes, ()])


def _detections(node: Node) -> Outcome:
    boxes = product((node.get("max_detections"), node.get("max_classes_per_detection")))
    return Outcome([(1, boxes, 4), (1, boxes), (1, boxes), (1,)])


RULES: Mapping[str, Rule] = {
    "like_second": lambda node: Outcome([input_shape(node, 1)]),
    "single": lambda node: Outcome([(1,)] * len(node.outputs)),
    "unique": lambda node: Outcome([(None,), input_shape(node)], reason=_BY_DATA),
    "multinomial": lambda node: Outcome([(with_rank(input_shape(node), 2)[0], *operand(node, 1))]),
    "shape": _shape,
    "rank": _rank,
    "broadcast_args": _broadcast_args,
    "shape_from_operand": _shape_from_operand,
    "range": _range,
    "gather": _gather,
    "gather_nd": _gather_nd,
    "look_up": _look_up,
    "look_up_bags": _look_up_bags,
    "hash": _hash,
    "bitcast": _bitcast,
    "one_hot": _one_hot,
    "top_k": _top_k,
    "segments": _segments,
    "where": _where,
    "matrix_diag": _matrix_diag,
    "rfft2d": _rfft2d,
    "suppress": _suppress,
    "detections": _detections,
}
