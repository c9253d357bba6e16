"""Compares the settings of two operations that work along axes, and derives the alignment of their results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from netloupe import ops
from netloupe.analysis.diff.comparing import resizing
from netloupe.analysis.diff.comparing.axes import (
    MisalignedError,
    OperandAxes,
    broadcast_alignment,
    shapes_of,
)
from netloupe.analysis.diff.comparing.groups import Findings
from netloupe.analysis.diff.comparing.in_order import in_stated_order
from netloupe.analysis.diff.comparing.operands import (
    Alignments,
    AxesDifferError,
    Operations,
    compare_constants_in_order,
    constant_name,
)
from netloupe.analysis.diff.comparing.settings import field_changes, function_name, operation_name, setting_change
from netloupe.analysis.diff.comparing.weights import compare_constants
from netloupe.analysis.diff.elements.alignment import IDENTITY, aligned
from netloupe.analysis.diff.elements.sampling import stretches
from netloupe.analysis.diff.graph.masks import AddMask
from netloupe.analysis.diff.graph.vertices import Edge, Vertex
from netloupe.analysis.diff.result import Change, IncomparableError
from netloupe.model import format_shape
from netloupe.ops.shapes import spatial_indices

_NEGLIGIBLE_NORM = 1.001e-5
"""Norms below this are negligible. Each format guards against dividing by zero with its own tiny epsilon."""
Comparer = Callable[[Findings, Any, Any, Operations], Alignments]
_comparers: dict[type[ops.Op], Comparer] = {}


def _compares(*classes: type[ops.Op]) -> Callable[[Comparer], Comparer]:
    def register(function: Comparer) -> Comparer:
        _comparers.update(dict.fromkeys(classes, function))
        return function

    return register


def compare_operations(found: Findings, pair: Operations) -> Alignments:
    """Compares two operations, and returns the alignment of each result.

    Raises MisalignedError if the operands' layouts don't fit, or IncomparableError if settings can't be compared.
    """
    a, b = pair.left.op, pair.right.op
    if a is None or b is None:
        raise IncomparableError("what it computes is not known")
    if a == b and all(
        x == IDENTITY for x, (y, _) in zip(pair.alignments, pair.operands, strict=True) if type(y) is Edge
    ):
        is_plain = all(x is y or (x and y and x.shape == y.shape) for _, x, y in pair.constants())
        if is_plain and not isinstance(a, ops.Recurrent):
            compare_constants_in_order(found, pair)
            return [IDENTITY] * len(pair.left.outputs)
    if pair.left.family == "pool":
        return _reduction(found, _as_reduction(pair.left), _as_reduction(pair.right), pair)
    if type(a) is not type(b) and not {type(a), type(b)} <= {ops.Binary, ops.Where}:
        found.changes.append(Change("op", "operator", operation_name(a), operation_name(b)))
        return ()
    return _comparers.get(type(a), in_stated_order)(found, a, b, pair)


def _paired(axes: OperandAxes, left: Sequence[int], right: Sequence[int]) -> list[tuple[int, int]]:
    if (pairs := axes.paired(left, right)) is None:
        raise AxesDifferError(axes.change_of_axes(left, right))
    return pairs


def _require_same_elements(axes: OperandAxes, left: Sequence[int], right: Sequence[int]) -> None:
    """Raises AxesDifferError unless the `left` and `right` axes cover the same elements, in any order."""
    if set(axes.parts_of(0, left)) != set(axes.parts_of(1, right)):
        raise AxesDifferError(axes.change_of_axes(left, right))


@_compares(ops.Binary, ops.Where)
def _elementwise(found: Findings, left: ops.Op, right: ops.Op, pair: Operations) -> Alignments:
    if operation_name(left) != operation_name(right):
        found.changes.append(Change("op", "function", operation_name(left), operation_name(right)))
    results, operands = shapes_of(*pair.results()), pair.computed_axes()
    if not operands:
        return in_stated_order(Findings() if found.changes else found, left, left, pair)
    has_all_axes = all(
        any(len(o.shapes[side]) >= -axis and o.shapes[side][axis] != 1 for o in operands)
        for side, shape in enumerate(results)
        for axis in range(-len(shape), 0)
        if shape[axis] != 1
    )
    if not has_all_axes:  # a constant adds an axis, which no alignment covers
        return in_stated_order(found, left, left, pair)
    alignment = broadcast_alignment(operands, results)
    axes = OperandAxes(alignment, *pair.results())
    for index, ours, theirs in pair.constants():
        compare_constants(found, constant_name(pair, index), ours, theirs and axes.as_on_left(theirs), broadcasts=True)
    return [alignment]


@_compares(AddMask)
def _mask(found: Findings, left: AddMask, right: AddMask, pair: Operations) -> Alignments:
    found.changes += field_changes(left, right)
    return _elementwise(found, left, right, pair)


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
    """The vertex as a Reduce, if it is one, or is a pooling whose window covers its whole input."""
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
    ours, theirs = map(stretches, (left, right), axes.shapes, results)
    pairs = _paired(axes, list(ours), list(theirs))
    found.changes += resizing.resize_changes(left, right, [(ours[a], theirs[b]) for a, b in pairs])
    return [axes.with_resized(pairs, results)]


@_compares(ops.Concat)
def _concat(found: Findings, left: ops.Concat, right: ops.Concat, pair: Operations) -> Alignments:
    results, operands = shapes_of(*pair.results()), pair.computed_axes()
    if not operands:
        return in_stated_order(found, left, right, pair)
    alignments = {axes.with_resized(_paired(axes, [left.axis], [right.axis]), results) for axes in operands}
    if len(alignments) > 1:
        raise MisalignedError
    (alignment,) = alignments
    for index, ours, theirs in pair.constants():
        axes = OperandAxes(alignment, *pair.results())
        compare_constants(found, constant_name(pair, index), ours, theirs and axes.as_on_left(theirs))
    return [alignment]
