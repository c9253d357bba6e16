"""Comparing what two matched layers of different formats or operators compute, operation by operation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from netloupe import ops
from netloupe.analysis.diff.fields import fields_of, has_axes
from netloupe.analysis.diff.frames import Frame, frames_of
from netloupe.analysis.diff.fusion import Block
from netloupe.analysis.diff.parts import Part, along_an_axis, as_image, beside, class_of, constants_of, parts_of
from netloupe.analysis.diff.resizing import resize_changes
from netloupe.analysis.diff.result import Change, IncomparableError, setting_change, setting_changes
from netloupe.analysis.diff.vertex import Vertex
from netloupe.analysis.diff.windows import Slider, Sliding, window_changes
from netloupe.analysis.operations import input_of, number_in
from netloupe.inference import lowering_of
from netloupe.model import Fact

_NO_FRAME = Frame((), ())
_COMMUTATIVE = ("add", "mul", "max", "min", "equal", "not_equal", "squared_difference", "and", "or", "xor")


def operation_changes(left: Block, right: Block) -> Iterator[Change]:
    """Of the layers at their heads, apart from fused activations and from what the weights show.

    Raises:
        IncomparableError: After the changes that could be told, if there may be more.
    """
    a, b = left.head, right.head
    if a.operations.groups and b.operations.groups and a.operations.groups != b.operations.groups:
        yield Change("attribute", "groups", str(a.operations.groups), str(b.operations.groups))
    ours, theirs = parts_of(left), parts_of(right)
    if a.family == b.family == "affine":  # what they multiply and add is compared with the weights
        yield from _vector_axis_changes(ours[0], theirs[0]) if ours and theirs else ()
        return
    if len(ours) == len(theirs) == 1:
        ours, theirs = [beside(ours[0], theirs[0])], [beside(theirs[0], ours[0])]
    is_alike = [class_of(part) for part in ours] == [class_of(part) for part in theirs]
    if a.operations.inexact or b.operations.inexact or not is_alike:
        sliding = [[part for part in parts if isinstance(part.step.op, Sliding)] for parts in (ours, theirs)]
        if len(sliding[0]) == len(sliding[1]) == 1:
            yield from _part_changes(sliding[0][0], sliding[1][0])
        raise IncomparableError("they are made of different operations")
    if not ours and a.family == "reshape":
        _check_order_of_sizes(a, b)
    if not ours and not a.operations.steps and not b.operations.steps and _all_operations(a) != _all_operations(b):
        raise IncomparableError("their results are made of constants")
    for pair in zip(ours, theirs, strict=True):
        yield from _part_changes(*pair)


def _all_operations(vertex: Vertex) -> list[ops.Op]:
    return [step.op for node in vertex.nodes for step in lowering_of(node).steps]


def _part_changes(left: Part, right: Part) -> Iterator[Change]:
    a, b = left.step.op, right.step.op
    if isinstance(a, Sliding) and isinstance(b, Sliding):
        if isinstance(a, ops.Pool) and isinstance(b, ops.Pool):
            yield from setting_change("function", a.function, b.function)
        yield from window_changes(Slider(a, left.step, left.pad), Slider(b, right.step, right.pad))
    elif class_of(left) is not ops.Dense:
        yield from _field_changes(left.step, right.step)
        yield from _operand_changes(left, right)
        if isinstance(a, ops.Binary | ops.PRelu):
            yield from _vector_axis_changes(left, right)


def _vector_axis_changes(left: Part, right: Part) -> list[Change]:
    ours, theirs = along_an_axis(left), along_an_axis(right)
    return _field_changes(ours, theirs) if ours and theirs else []


def _field_changes(left: ops.Step, right: ops.Step) -> list[Change]:
    a, b = left.op, right.op
    facts = _fact_for_axes(left), _fact_for_axes(right)
    if a == b and facts[0].shape and (facts[0].shape, facts[0].axes) == (facts[1].shape, facts[1].axes):
        return []
    goes_by_position = isinstance(a, ops.Transpose | ops.OnnxOp) or (isinstance(a, ops.MatMul) and a != b)
    needs_frames = goes_by_position or has_axes(a) or has_axes(b)
    verdicts = []
    for frames in frames_of(*facts) if needs_frames else [(_NO_FRAME, _NO_FRAME)]:
        if isinstance(a, ops.Resize) and isinstance(b, ops.Resize):
            changes = list(resize_changes(a, b, frames))
        else:
            changes = list(setting_changes(fields_of(left, frames[0]), fields_of(right, frames[1])))
        is_laid_out_alike = frames[0].order == frames[1].order
        if isinstance(a, ops.OnnxOp):  # any of its attributes may be an axis
            is_laid_out_alike = frames[0].names == frames[1].names
        if goes_by_position and not is_laid_out_alike and (changes or (isinstance(a, ops.OnnxOp) and a.attributes)):
            raise IncomparableError("their inputs have different layouts")
        verdicts.append(changes)
    if any(verdicts) and not all(verdicts):
        raise IncomparableError("it can't be told which axis holds the channels")
    return verdicts[0]


def _fact_for_axes(step: ops.Step) -> Fact:
    """The value whose axes the operation's fields refer to."""
    op = step.op
    if isinstance(op, ops.DepthToSpace | ops.SpaceToDepth):
        return as_image(input_of(step), op.layout)
    return step.outputs[0].fact if isinstance(op, ops.Concat | ops.OneHot) else input_of(step)


def _operand_changes(left: Part, right: Part) -> Iterator[Change]:
    """Of the constants that a step takes. Those that both files store as tensors are compared as weights."""
    op = left.step.op
    if isinstance(op, ops.Binary) and op.function not in _COMMUTATIVE:
        orders = [[part.vertex.operations.is_data(slot) for slot in part.step.inputs] for part in (left, right)]
        if orders[0] != orders[1] and sorted(orders[0]) == sorted(orders[1]):
            ours, theirs = (", ".join("input" if is_data else "constant" for is_data in order) for order in orders)
            yield Change("attribute", "operands", ours, theirs)
    constants = [constants_of(part) for part in (left, right)]
    are_stored = all(any(t.role not in ("shape", "quantization") for t in p.vertex.weights) for p in (left, right))
    if len(constants[0]) != len(constants[1]):
        if not (are_stored and isinstance(op, ops.Recurrent)):
            raise IncomparableError("one takes a weight or a constant that the other does not")
        return
    for slots in zip(*constants, strict=True):
        a, b = (_elements(slot, part) for slot, part in zip(slots, (left, right), strict=True))
        if a is None or b is None or len(a) != len(b):
            if not are_stored:
                raise IncomparableError("one states a constant in a way that can't be compared with the other's")
        elif not (are_stored and len(left.vertex.work) == 1):
            yield from setting_change("scalar", a[0], b[0]) if len(a) == 1 else setting_change("constant", a, b)


def _elements(slot: ops.Slot, part: Part) -> Sequence[object] | None:
    if slot.fact.contents and None not in slot.fact.contents:
        return slot.fact.contents
    number = part.vertex.scalar() if len(part.vertex.work) == 1 else number_in(slot)
    return None if number is None else (number,)


def _check_order_of_sizes(left: Vertex, right: Vertex) -> None:
    """Other sizes are a change of shape. The same sizes in another order may be a fault, or just another layout."""
    ours, theirs = ([size for v in side.outputs[:1] for size in v.shape or () if size != 1] for side in (left, right))
    if ours != theirs and sorted(ours, key=str) == sorted(theirs, key=str):
        raise IncomparableError("their results have the same sizes in another order")
