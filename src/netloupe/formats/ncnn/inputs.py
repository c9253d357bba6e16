"""The size of each input: what its layer states, and what the first layers that read it imply."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from netloupe.catalog import kinds
from netloupe.formats.ncnn.blobs import AXES, spatial_axes
from netloupe.formats.ncnn.settings import UNSET
from netloupe.model import Dim, Finding, Node, Shape, Value, format_shape
from netloupe.model.shape import conflicts, merge

_ANY_RANK = (1, 2, 3, 4)
_MAX_VISITED = 48
_KEEP_SHAPE = kinds.ACTIVATIONS | kinds.UNARY | kinds.NORMALIZATIONS | kinds.CONVERSIONS | kinds.PASS_THROUGH
_KEEP_RANK = kinds.KEEPS_AXES | {"permute", "space_to_depth", "depth_to_space"}


class _Constraint(NamedTuple):
    """What a layer requires of the value that reaches it."""

    shape: Shape | None = None
    ranks: tuple[int, ...] = ()
    axes: str = ""
    dtype: str | None = None


def describe_inputs(layers: Sequence[Node]) -> Iterator[Finding]:
    for node in layers:
        stated = _stated_shape(node)
        for value in node.outputs:
            constraint, shape = _first_constraint(value), stated
            if shape and _is_in_old_order(shape, constraint):
                shape = shape[::-1]
                message = f"its size is in the order used until December 2017, and is read as {format_shape(shape)}"
                yield Finding("info", "outdated-format", message, node, details={"shape": shape})
            elif shape and constraint.axes and len(shape) < min(constraint.ranks):
                shape = (None,) * (len(constraint.axes) - len(shape)) + shape
            _describe(value, shape, constraint)


def _describe(value: Value, stated: Shape | None, constraint: _Constraint) -> None:
    hint = value.stored_shape
    value.is_edited = conflicts(stated, hint)  # edited after the optimiser wrote its shape hints
    shape = value.stored_shape = stated if value.is_edited else merge(stated, hint)
    value.stored_axes = constraint.axes
    value.stored_dtype = constraint.dtype
    if shape is None:
        value.accepted_ranks = constraint.ranks or _ANY_RANK
    elif constraint.ranks:
        value.accepted_ranks = tuple(sorted({len(shape), *constraint.ranks}))
    if (shape is None or None in shape) and not conflicts(shape, constraint.shape):
        value.suggested_shape = merge(shape, constraint.shape)


def _stated_shape(node: Node) -> Shape | None:
    sizes = {axis: node.attributes.get(axis, 0) for axis in "cdhw"}
    outermost = next((axis for axis in "dchw" if sizes[axis] not in (0, UNSET)), None)
    if outermost is None:
        return None
    return tuple(_size(sizes[axis]) for axis in AXES[4 - "dchw".index(outermost)])


def _size(stated: object) -> Dim:
    return stated if isinstance(stated, int) and stated > 0 else None


def _is_in_old_order(shape: Shape, constraint: _Constraint) -> bool:
    channels = constraint.shape[0] if constraint.shape and constraint.axes == "chw" else None
    return channels is not None and len(shape) == 3 and shape[2] == channels != shape[0]


def _first_constraint(start: Value) -> _Constraint:
    """Follow an input through layers that keep its rank, to the nearest one that constrains it."""
    queue = deque([(start, "shape")])
    for _ in range(_MAX_VISITED):
        if not queue:
            break
        value, kept = queue.popleft()
        for node in value.consumers[:_MAX_VISITED]:
            is_first = node.inputs[0] is value
            if is_first and (constraint := _constraint(node)):
                return _weakened(constraint, kept)
            if passes := _passes(node, is_first):
                weakest = max(kept, passes, key=("shape", "rank", "bound").index)
                queue.extend((output, weakest) for output in node.outputs[:_MAX_VISITED])
    return _Constraint()


def _passes(node: Node, is_first: bool) -> str:
    """What a layer keeps of an input: its shape, its rank, only a bound on its rank, or nothing."""
    kind = node.kind
    if kind in kinds.BINARY:
        return "shape" if len(node.inputs) == 1 else "bound"
    if kind == "concat":
        return "rank"
    if not is_first or kind in kinds.POOLS:
        return ""
    return "shape" if kind in _KEEP_SHAPE else "bound" if kind == "resize" else "rank" if kind in _KEEP_RANK else ""


def _weakened(constraint: _Constraint, kept: str) -> _Constraint:
    if kept == "shape":
        return constraint
    if kept == "rank":
        return _Constraint((None,) * len(constraint.axes) or None, constraint.ranks)
    return _Constraint(ranks=_ANY_RANK[: max(constraint.ranks, default=0)])


def _constraint(node: Node) -> _Constraint | None:
    kind, weight = node.kind, next(iter(node.stored_weights or ()), None)
    features = weight.shape[weight.axes.index("i")] if weight and weight.shape and "i" in weight.axes else None
    if kind == "embedding":
        return _Constraint((None,), dtype="int32")
    if kind in ("dequantize", "requantize"):
        return _Constraint(dtype="int32")
    if spatial := spatial_axes(node.operator) if not node.attributes.get("global_pooling") else "":
        group = _size(node.get("group", 1))
        channels = features * group if isinstance(features, int) and isinstance(group, int) else None
        rank = len(spatial) + 1
        ranks = {rank}
        if rank < 4 and channels == 1:  # a missing axis counts as 1
            ranks.add(rank - 1)
        if rank == 3 and weight and weight.shape and weight.shape[2:] == (1, 1) and group == 1:
            ranks.add(1)
        return (
            None
            if kind == "fold"
            else _Constraint((channels, *(None,) * len(spatial)), tuple(sorted(ranks)), "c" + spatial)
        )
    if features is None or kind == "matmul":
        return None
    return _Constraint((features,) if node.operator and node.operator.rule == "inner_product" else (None, features))
