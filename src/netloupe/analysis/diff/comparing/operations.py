"""Comparing the settings of two operations that work along axes, and telling how their results are laid out."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from netloupe import ops
from netloupe.analysis.diff.comparing import resizing
from netloupe.analysis.diff.comparing.affine import ZERO
from netloupe.analysis.diff.comparing.axes import (
    MisalignedError,
    OperandAxes,
    broadcast_alignment,
    in_order,
    shapes_of,
)
from netloupe.analysis.diff.comparing.groups import Findings
from netloupe.analysis.diff.comparing.recurrent import compare_recurrent
from netloupe.analysis.diff.comparing.settings import field_changes, function_name, operation_name, setting_change
from netloupe.analysis.diff.comparing.weights import compare_constants
from netloupe.analysis.diff.elements.alignment import IDENTITY, Alignment, aligned
from netloupe.analysis.diff.elements.moves import known_sizes
from netloupe.analysis.diff.graph.vertices import Edge, Operand, Vertex
from netloupe.analysis.diff.numbers.constants import Constant
from netloupe.analysis.diff.result import Change, IncomparableError
from netloupe.model import Fact, format_shape
from netloupe.ops.shapes import spatial_indices

Alignments = Sequence[Alignment | None]

_NEGLIGIBLE_NORM = 1.001e-5
"""Formats guard against dividing by zero with epsilons of their own, which matter only for vectors this short."""


class AxesDifferError(MisalignedError):
    """Either the operations work along different axes, or earlier moves are to blame."""

    def __init__(self, change: Change) -> None:
        self.change = change


class Operations(NamedTuple):
    """Two vertices, and for each pair of their operands the alignment, if they are computed."""

    left: Vertex
    right: Vertex
    operands: Sequence[tuple[Operand, Operand]]
    alignments: Alignments

    def axes(self, index: int = 0) -> OperandAxes:
        a, b = self.operands[index]
        if not (isinstance(a, Edge) and isinstance(b, Edge)):
            raise IncomparableError("they work on constants in a way that is not followed")
        return OperandAxes(self.alignments[index], a.fact, b.fact)

    def computed_axes(self) -> list[OperandAxes]:
        return [self.axes(index) for index, (a, _) in enumerate(self.operands) if isinstance(a, Edge)]

    def constants(self) -> list[tuple[int, Constant | None, Constant | None]]:
        pairs = enumerate(self.operands)
        return [(index, a, b) for index, (a, b) in pairs if not isinstance(a, Edge) and not isinstance(b, Edge)]

    def results(self, port: int = 0) -> tuple[Fact, Fact]:
        return self.left.outputs[port], self.right.outputs[port]


Comparer = Callable[[Findings, Any, Any, Operations], Alignments]
_comparers: dict[type[ops.Op], Comparer] = {}


def _compares(*classes: type[ops.Op]) -> Callable[[Comparer], Comparer]:
    def register(function: Comparer) -> Comparer:
        _comparers.update(dict.fromkeys(classes, function))
        return function

    return register


def compare_operations(found: Findings, pair: Operations) -> Alignments:
    """The alignment of each result. Raises MisalignedError, or IncomparableError for settings that can't be told."""
    a, b = pair.left.op, pair.right.op
    assert a is not None and b is not None
    if a == b and all(
        x == IDENTITY for x, (y, _) in zip(pair.alignments, pair.operands, strict=True) if type(y) is Edge
    ):
        is_plain = all(x is y or (x and y and x.shape == y.shape) for _, x, y in pair.constants())
        if is_plain and not isinstance(a, ops.Recurrent):
            _compare_constants_in_order(found, pair)
            return [IDENTITY] * len(pair.left.outputs)
    if pair.left.family == "pool":
        return _reduction(found, _as_reduction(pair.left), _as_reduction(pair.right), pair)
    if type(a) is not type(b) and not {type(a), type(b)} <= {ops.Binary, ops.Where}:
        found.changes.append(Change("op", "operator", operation_name(a), operation_name(b)))
        return ()
    return _comparers.get(type(a), _in_stated_order)(found, a, b, pair)


def _constant_name(pair: Operations, index: int) -> str:
    if isinstance(pair.left.op, ops.Gather):
        return "indices" if index else "weight"
    return "constant" if len(pair.constants()) == 1 else f"input {index + 1}"


def _compare_constants_in_order(found: Findings, pair: Operations) -> None:
    for index, ours, theirs in pair.constants():
        compare_constants(found, _constant_name(pair, index), ours, theirs)


def _paired(axes: OperandAxes, left: Sequence[int], right: Sequence[int]) -> list[tuple[int, int]]:
    if (pairs := axes.paired(left, right)) is None:
        raise AxesDifferError(axes.change_of_axes(left, right))
    return pairs


def _require_same_elements(axes: OperandAxes, left: Sequence[int], right: Sequence[int]) -> None:
    """For an operation that treats all elements along its axes alike."""
    if set(axes.parts_of(0, left)) != set(axes.parts_of(1, right)):
        raise AxesDifferError(axes.change_of_axes(left, right))


@_compares(ops.Binary, ops.Where)
def _elementwise(found: Findings, left: ops.Op, right: ops.Op, pair: Operations) -> Alignments:
    if operation_name(left) != operation_name(right):
        found.changes.append(Change("op", "function", operation_name(left), operation_name(right)))
    results, operands = shapes_of(*pair.results()), pair.computed_axes()
    if not operands:
        return _in_stated_order(Findings() if found.changes else found, left, left, pair)
    has_all_axes = all(
        any(len(o.shapes[side]) >= -axis and o.shapes[side][axis] != 1 for o in operands)
        for side, shape in enumerate(results)
        for axis in range(-len(shape), 0)
        if shape[axis] != 1
    )
    if not has_all_axes:  # a constant adds an axis, so only the stated order tells which
        return _in_stated_order(found, left, left, pair)
    alignment = broadcast_alignment(operands, results)
    axes = OperandAxes(alignment, *pair.results())
    for index, ours, theirs in pair.constants():
        compare_constants(found, _constant_name(pair, index), ours, theirs and axes.as_on_left(theirs), broadcasts=True)
    return [alignment]


@_compares(ops.Cast)
def _cast(found: Findings, left: ops.Cast, right: ops.Cast, pair: Operations) -> Alignments:
    if {left.dtype, right.dtype} != {"int32", "int64"}:
        found.changes += setting_change("type", left.dtype, right.dtype)
    return pair.alignments[:1]


@_compares(ops.Softmax, ops.LayerNorm, ops.LpNorm)
def _normalization(found: Findings, left: Any, right: Any, pair: Operations) -> Alignments:
    is_negligible = isinstance(left, ops.LpNorm) and max(_least_norm(left), _least_norm(right)) <= _NEGLIGIBLE_NORM
    found.changes += field_changes(left, right, ("axis", "axes", *("epsilon", "epsilon_use") * is_negligible))
    _require_same_elements(pair.axes(), *(getattr(op, "axes", None) or [op.axis] for op in (left, right)))
    return pair.alignments[:1]


def _least_norm(op: ops.LpNorm) -> float:
    return float(abs(op.epsilon) ** (1 if op.epsilon_use.endswith("norm") else 1 / op.p))


def _as_reduction(vertex: Vertex) -> ops.Reduce | None:
    """A pooling whose one window covers its whole input is a reduction."""
    op = vertex.op
    if not isinstance(op, ops.Pool):
        return op if isinstance(op, ops.Reduce) else None
    shape, axes = vertex.edges[0].fact.shape if vertex.edges else None, spatial_indices(op.layout)
    windows = [w.with_explicit_padding(shape[axis]) for w, axis in zip(op.windows, axes, strict=True)] if shape else []
    is_unpadded = all((w.pad_before, w.pad_after, w.dilation) == (0, 0, 1) for w in windows)
    if not (shape and is_unpadded and all(w.kernel == shape[axis] for w, axis in zip(windows, axes, strict=True))):
        return None
    return ops.Reduce("mean" if op.function == "average" else op.function, tuple(axes), True)


def _window_text(vertex: Vertex) -> str:
    op = vertex.op
    if isinstance(op, ops.Pool):
        return format_shape(tuple(window.kernel for window in op.windows))
    return f"adaptive, to {format_shape(op.sizes)}" if isinstance(op, ops.AdaptivePool) else "the whole input"


def _reduction(found: Findings, left: ops.Reduce | None, right: ops.Reduce | None, pair: Operations) -> Alignments:
    a, b = pair.left.op, pair.right.op
    found.changes += setting_change("function", *(function_name(getattr(op, "function", "")) for op in (a, b)))
    if isinstance(a, ops.AdaptivePool) and isinstance(b, ops.AdaptivePool):
        found.changes += setting_change("size", format_shape(a.sizes), format_shape(b.sizes))
        axes = pair.axes()
        pairs = _paired(axes, spatial_indices(a.layout), spatial_indices(b.layout))
        if pairs != list(zip(spatial_indices(a.layout), spatial_indices(b.layout), strict=False)):
            raise MisalignedError
        return [axes.with_resized(pairs, shapes_of(*pair.results()))]
    if left is None or right is None:
        found.changes.append(Change("attribute", "kernel", _window_text(pair.left), _window_text(pair.right)))
        return ()
    axes = pair.axes()
    ours, theirs = (
        range(len(s)) if op.axes is None else op.axes for op, s in zip((left, right), axes.shapes, strict=True)
    )
    _require_same_elements(axes, ours, theirs)
    rest = axes.without(ours, theirs, (left.keeps_axes, right.keeps_axes))
    return [aligned(rest[0], rest[1], shapes_of(*pair.results()))]


@_compares(ops.ArgReduce)
def _arg_reduction(found: Findings, left: ops.ArgReduce, right: ops.ArgReduce, pair: Operations) -> Alignments:
    found.changes += setting_change("function", function_name(left.function), function_name(right.function))
    found.changes += setting_change("a tie takes the last", left.takes_last, right.takes_last)
    axes = pair.axes()
    _paired(axes, [left.axis], [right.axis])
    rest = axes.without([left.axis], [right.axis], (left.keeps_axis, right.keeps_axis))
    return [aligned(rest[0], rest[1], shapes_of(*pair.results()))]


@_compares(ops.TopK, ops.CumSum, ops.LRN)
def _along_axes(found: Findings, left: Any, right: Any, pair: Operations) -> Alignments:
    found.changes += field_changes(left, right, ("axis", "axes"))
    axes = pair.axes()
    pairs = _paired(axes, *(getattr(op, "axes", None) or [op.axis] for op in (left, right)))
    return [axes.with_resized(pairs, shapes_of(*pair.results()))] * len(pair.left.outputs)


@_compares(ops.Pad)
def _pad(found: Findings, left: ops.Pad, right: ops.Pad, pair: Operations) -> Alignments:
    is_thin = all(amount in (0, 1) for op in (left, right) for pair in op.amounts for amount in pair)
    if not (is_thin and {left.mode, right.mode} == {"edge", "symmetric"}):
        found.changes += setting_change("mode", left.mode, right.mode)
    if left.mode == right.mode == "constant":
        found.changes += setting_change("value", left.value, right.value)
    axes = pair.axes()
    padded = [[axis for axis, amounts in enumerate(op.amounts) if any(amounts)] for op in (left, right)]
    texts = [
        ", ".join(sorted(f"{name} {op.amounts[axis][0]}+{op.amounts[axis][1]}" for name, axis in named))
        for side, op in enumerate((left, right))
        for named in [zip(axes.names(side, padded[side]), padded[side], strict=True)]
    ]
    change, pairs = Change("attribute", "padding", *texts), axes.paired(*padded)
    if pairs is None or any(left.amounts[a] != right.amounts[b] for a, b in pairs):
        raise AxesDifferError(change)
    return [axes.with_resized(pairs, shapes_of(*pair.results()))]


@_compares(ops.Resize)
def _resize(found: Findings, left: ops.Resize, right: ops.Resize, pair: Operations) -> Alignments:
    axes, results = pair.axes(), shapes_of(*pair.results())
    ours, theirs = map(resizing.stretches, (left, right), axes.shapes, results)
    pairs = _paired(axes, list(ours), list(theirs))
    found.changes += resizing.resize_changes(left, right, [(ours[a], theirs[b]) for a, b in pairs])
    return [axes.with_resized(pairs, results)]


@_compares(ops.Concat)
def _concat(found: Findings, left: ops.Concat, right: ops.Concat, pair: Operations) -> Alignments:
    results, operands = shapes_of(*pair.results()), pair.computed_axes()
    if not operands:
        return _in_stated_order(found, left, right, pair)
    alignments = {axes.with_resized(_paired(axes, [left.axis], [right.axis]), results) for axes in operands}
    if len(alignments) > 1:
        raise MisalignedError
    (alignment,) = alignments
    for index, ours, theirs in pair.constants():
        axes = OperandAxes(alignment, *pair.results())
        compare_constants(found, _constant_name(pair, index), ours, theirs and axes.as_on_left(theirs))
    return [alignment]


def _position(fact: Fact, axis: int) -> str:
    """Of an axis, in terms that don't change with axes of 1."""
    sizes = known_sizes(fact.shape)
    if not sizes or not -len(sizes) <= axis < len(sizes):
        raise IncomparableError("the sizes of their inputs are not known")
    return f"one of {sizes[axis]}, with {math.prod(sizes[axis:]) // sizes[axis]} elements at each position"


def _in_stated_order(found: Findings, left: ops.Op, right: ops.Op, pair: Operations) -> Alignments:
    """For any other operation: its operands must hold their elements in the same order, with the same axes."""
    operands = pair.computed_axes()
    if isinstance(left, ops.OnnxOp) and isinstance(right, ops.OnnxOp):
        ours, theirs = dict(left.attributes), dict(right.attributes)
        if any(len(axes.shapes[0]) != len(axes.shapes[1]) for axes in operands) and "axis" in str([*ours, *theirs]):
            raise IncomparableError("their inputs have different numbers of axes")
        found.changes += (c for name in ours | theirs for c in setting_change(name, ours.get(name), theirs.get(name)))
    elif isinstance(left, ops.Recurrent) and isinstance(right, ops.Recurrent):
        compare_recurrent(found, left, right, pair.operands)
    else:
        found.changes += field_changes(left, right, ("axis",))
    if (axis := getattr(left, "axis", None)) is not None:
        facts = pair.results() if isinstance(left, ops.OneHot) else [_fact(x) for x in pair.operands[0]]
        if _position(facts[0], axis) != _position(facts[1], getattr(right, "axis", 0)):
            found.changes.append(Change("attribute", "axis", str(axis), str(getattr(right, "axis", 0))))
    if not isinstance(left, ops.Recurrent):
        _compare_constants_in_order(found, pair)
    for axes in operands:
        if not axes.parts.keeps_order or not _has_same_axes(left, axes, pair):
            raise MisalignedError
    return [in_order(*pair.results(port)) for port in range(min(len(pair.left.outputs), len(pair.right.outputs)))]


def _fact(x: Operand) -> Fact:
    return x.fact if isinstance(x, Edge) else Fact((x or ZERO).shape)


def _has_same_axes(op: ops.Op, axes: OperandAxes, pair: Operations) -> bool:
    """Apart from leading axes of 1, and from those that the operation treats as a batch."""
    if isinstance(op, ops.Gather) and not op.batch_axes:
        return True
    if isinstance(op, ops.MatMul | ops.Attention):
        batches = [
            (shape[:-2], (result.shape or ())[:-2]) for shape, result in zip(axes.shapes, pair.results(), strict=True)
        ]
        if axes.shapes[0][-2:] == axes.shapes[1][-2:] and all(own == whole for own, whole in batches):
            return True
    ours, theirs = (list(side) for side in axes.parts)
    extra = len(ours) - len(theirs)
    return [()] * -extra + ours == [()] * extra + theirs
