"""Comparing what two matched layers of different formats or operators compute, operation by operation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.fields import fields_of, has_axes
from netloupe.analysis.diff.frames import Frame, frames_of
from netloupe.analysis.diff.fusion import Block
from netloupe.analysis.diff.resizing import resize_changes
from netloupe.analysis.diff.result import Change, IncomparableError, setting_change, setting_changes
from netloupe.analysis.diff.vertex import Vertex
from netloupe.analysis.diff.windows import Slider, Sliding, absorbs, size_changes, window_changes
from netloupe.analysis.operations import input_of, number_in, windows_of
from netloupe.model import Fact
from netloupe.ops.shapes import spatial_indices, spatial_sizes

_NO_FRAME = Frame((), ())
_COMMUTATIVE = ("add", "mul", "max", "min", "equal", "not_equal", "squared_difference", "and", "or", "xor")
_AFFINE = (ops.BatchNorm, ops.ChannelAffine)


class _Part(NamedTuple):
    """One step of a layer."""

    step: ops.Step
    vertex: Vertex
    pad: ops.Step | None = None
    """A pad just before it, which counts as its padding."""


def operation_changes(left: Block, right: Block) -> Iterator[Change]:
    """Of the layers at their heads, apart from fused activations and from what the weights show.

    Raises:
        IncomparableError: After the changes that could be told, if there may be more.
    """
    a, b = left.head, right.head
    if a.operations.groups and b.operations.groups and a.operations.groups != b.operations.groups:
        yield Change("attribute", "groups", str(a.operations.groups), str(b.operations.groups))
    ours, theirs = _parts(left), _parts(right)
    if len(ours) == len(theirs) == 1:
        ours, theirs = [_beside(ours[0], theirs[0])], [_beside(theirs[0], ours[0])]
    is_alike = [_class_of(part) for part in ours] == [_class_of(part) for part in theirs]
    if a.operations.inexact or b.operations.inexact or not is_alike:
        if len(a.operations.windows) == len(b.operations.windows):
            yield from size_changes(a.operations.windows, b.operations.windows)
        if a.family == b.family == "affine":  # they are compared by what they multiply and add
            return
        raise IncomparableError("they are made of different operations")
    if not ours and a.family == "reshape":
        _check_order_of_sizes(a, b)
    for first, second in zip(ours, theirs, strict=True):
        yield from _part_changes(first, second)


def _parts(block: Block) -> list[_Part]:
    head, parts = block.head, list[_Part]()
    for vertex in filter(None, (block.pad, head)):
        for step in vertex.work:
            earlier = parts[-1].step if parts else None
            if earlier and absorbs(step.op, earlier.op):
                parts[-1] = _Part(step, vertex, earlier)
            elif not (earlier and _adds_the_bias(step, vertex)):
                parts.append(_Part(step, vertex))
    return parts


def _adds_the_bias(step: ops.Step, vertex: Vertex) -> bool:
    """Some lowerings add it in a step of its own. It is compared with the weights."""
    is_sum = isinstance(step.op, ops.Binary) and step.op.function == "add"
    is_shift = isinstance(step.op, ops.ChannelAffine) and step.inputs[1] is None
    has_bias = any(tensor.role == "bias" for tensor in vertex.weights)
    return (is_sum or is_shift) and has_bias and vertex.family in ("convolution", "deconvolution", "dense")


def _class_of(part: _Part) -> object:
    op = part.step.op
    if isinstance(op, ops.Dense | ops.MatMul) and part.vertex.family == "dense":
        return ops.Dense
    return ops.Activation if isinstance(op, ops.Clip) else type(op)


def _beside(part: _Part, other: _Part) -> _Part:
    """With just one position, a convolution is a dense layer and a pooling is a reduction."""
    op, x = part.step.op, input_of(part.step)
    if type(op) is type(other.step.op) or not isinstance(op, ops.Conv | ops.Pool | ops.AdaptivePool) or part.pad:
        return part
    sizes, windows = spatial_sizes(x.shape or (None,) * len(op.layout), op.layout), windows_of(part.step)
    if isinstance(op, ops.AdaptivePool):
        covers_all = op.is_global
    else:
        covers_all = all(size == w.kernel and not w.pad_before for size, w in zip(sizes, windows, strict=True))
    if not covers_all:
        return part
    if isinstance(op, ops.Conv):
        return part._replace(step=replace(part.step, op=ops.Dense())) if op.groups == 1 else part
    function: ops.reductions.ReduceFunction = "mean" if op.function == "average" else op.function
    image = ops.Slot("input", 0, _as_image(x, op.layout))
    reduction = ops.Reduce(function, tuple(spatial_indices(op.layout)))
    return part._replace(step=replace(part.step, op=reduction, inputs=(image,)))


def _as_image(fact: Fact, layout: str) -> Fact:
    return Fact(fact.shape or (None,) * len(layout), fact.dtype, "" if "." in layout else layout)


def _part_changes(left: _Part, right: _Part) -> Iterator[Change]:
    a, b = left.step.op, right.step.op
    if isinstance(a, Sliding) and isinstance(b, Sliding):
        if isinstance(a, ops.Pool) and isinstance(b, ops.Pool):
            yield from setting_change("function", a.function, b.function)
        yield from window_changes(Slider(a, left.step, left.pad), Slider(b, right.step, right.pad))
    elif left.vertex.family == "affine":
        if isinstance(a, _AFFINE) and all(input_of(part.step).shape for part in (left, right)):
            yield from _field_changes(left.step, right.step)
    elif _class_of(left) is not ops.Dense:
        yield from _field_changes(left.step, right.step)
        yield from _operand_changes(left, right)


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
        return _as_image(input_of(step), op.layout)
    return step.outputs[0].fact if isinstance(op, ops.Concat | ops.OneHot) else input_of(step)


def _operand_changes(left: _Part, right: _Part) -> Iterator[Change]:
    """Of the constants that a step takes. Those that both files store as tensors are compared as weights."""
    op = left.step.op
    if isinstance(op, ops.Binary) and op.function not in _COMMUTATIVE:
        orders = [[part.vertex.operations.is_data(slot) for slot in part.step.inputs] for part in (left, right)]
        if orders[0] != orders[1] and sorted(orders[0]) == sorted(orders[1]):
            ours, theirs = (", ".join("input" if is_data else "constant" for is_data in order) for order in orders)
            yield Change("attribute", "operands", ours, theirs)
    constants = [_constants(part) for part in (left, right)]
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


def _constants(part: _Part) -> list[ops.Slot]:
    return [slot for slot in part.step.inputs if slot and not part.vertex.operations.is_data(slot)]


def _elements(slot: ops.Slot, part: _Part) -> Sequence[object] | None:
    if slot.fact.contents and None not in slot.fact.contents:
        return slot.fact.contents
    number = part.vertex.scalar() if len(part.vertex.work) == 1 else number_in(slot)
    return None if number is None else (number,)


def _check_order_of_sizes(left: Vertex, right: Vertex) -> None:
    """Other sizes are a change of shape. The same sizes in another order may be a fault, or just another layout."""
    ours, theirs = ([size for v in side.outputs[:1] for size in v.shape or () if size != 1] for side in (left, right))
    if ours != theirs and sorted(ours, key=str) == sorted(theirs, key=str):
        raise IncomparableError("their results have the same sizes in another order")
