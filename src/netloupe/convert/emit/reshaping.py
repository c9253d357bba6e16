"""Reshapes and transposes. A transpose only changes the `Arrangement`, until a node needs the axes reordered."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import cast

from netloupe import ops
from netloupe.convert.emitter import Emits, Emitter, Result, Written, arrangement_of, moves_constants
from netloupe.convert.operands import PLAIN, Arrangement, Computed, Const, Operand
from netloupe.model import Shape
from netloupe.model.shape import element_count
from netloupe.ops.dims import equals, exact_quotient, product
from netloupe.ops.shapes import axis_indices

emits = Emits()

_Group = tuple[list[int], list[int]]
"""Axes of a reshape's input, and the axes of its output that hold the same elements."""


@emits(ops.Transpose)
@moves_constants
def transpose(out: Emitter, op: ops.Transpose, x: Operand) -> Result:
    order = [axis % len(op.order) for axis in op.order]
    if isinstance(x, Const):
        return x.transposed(order)
    assert isinstance(x, Computed)
    if x.codes and x.codes.axis is not None:
        x = Computed(x.fact, out.read(x))
    arrangement = Arrangement.of([order.index(axis) for axis in x.arrangement.axes(len(order))], x.arrangement.batched)
    return Computed(out.facts_of(op, x)[0], x.value, arrangement, codes=x.codes)


@emits(ops.Reshape, ops.Flatten, ops.Squeeze, ops.Unsqueeze)
@moves_constants
def reshape(out: Emitter, op: ops.Reshape | ops.Flatten | ops.Squeeze | ops.Unsqueeze, x: Operand) -> Result:
    fact, own = out.facts_of(op, x)[0], arrangement_of(x)
    shape = Operand(fact).shape
    if (
        isinstance(x, Const)
        and element_count(shape) is not None
        and (made := x.reshaped(cast("tuple[int, ...]", shape)))
    ):
        return made
    if shape == x.fact.shape and None not in shape:
        return x
    if own.order is None:
        value = out.read(x, own)
        if isinstance(op, ops.Squeeze | ops.Unsqueeze) and op.axes:
            axes = [axis + own.batched for axis in axis_indices(op.axes, max(x.rank, len(shape)))]
            return Written(out.node(type(op).__name__, value, out.literal(axes)), own)
        if isinstance(op, ops.Reshape) and shape.count(None) > 1 and op.copies_zeros:
            return Written(out.node("Reshape", value, out.sizes(own.placed(op.shape))), own)
        return Written(out.reshape(value, own.placed(x.fact.shape or ()), own.placed(shape)), own)
    before, after = _arrangements(x.shape, shape, own)
    if [axis for axis in own.axes(x.rank) if x.shape[axis] != 1] == [a for a in before.axes(x.rank) if x.shape[a] != 1]:
        before = own
    result = Computed(fact, out.reshape(out.read(x, before), before.placed(x.shape), after.placed(shape)), after)
    flattens_samples = len(after.placed(shape)) == 2 and (own.batched or (own.order[0] == 0 and shape[0] == x.shape[0]))
    if before != own and flattens_samples and isinstance(x, Computed):
        result.unflattened = dataclasses.replace(x)
    return result


def _arrangements(before: Shape, after: Shape, own: Arrangement) -> tuple[Arrangement, Arrangement]:
    """The arrangement closest to `own` in which a value can be reshaped, and the arrangement of the result."""
    groups = _groups(before, after)
    if groups is None:
        return Arrangement(None, own.batched), Arrangement(None, own.batched)
    groups.sort(key=lambda group: min(own.position(axis, len(before)) for axis in group[0]))
    orders = [
        _with_ones([axis for group in groups for axis in group[side]], len(shape))
        for side, shape in enumerate((before, after))
    ]
    return Arrangement.of(orders[0], own.batched), Arrangement.of(orders[1], own.batched)


def _with_ones(order: list[int], rank: int) -> list[int]:
    """Insert the missing axes, which have size 1, into `order`: each before the next axis, but axis 0 first."""
    for axis in reversed(range(rank)):
        if axis not in order:
            order.insert(0 if axis == 0 else order.index(axis + 1) if axis + 1 < rank else len(order), axis)
    return order


def _groups(before: Shape, after: Shape) -> list[_Group] | None:
    """Pair up the axes that hold the same elements, ignoring those of size 1; `None` if the sizes can't be matched."""
    waiting = [[axis for axis, dim in enumerate(shape) if dim != 1] for shape in (before, after)]
    groups: list[_Group] = []
    while waiting[0] and waiting[1]:
        group = [waiting[0].pop(0)], [waiting[1].pop(0)]
        while not equals(*(sizes := (_size(before, group[0]), _size(after, group[1])))):
            a, b = sizes
            is_short = a < b if isinstance(a, int) and isinstance(b, int) else exact_quotient(b, a) is not None
            side = 0 if is_short else 1
            if not waiting[side]:
                return None
            group[side].append(waiting[side].pop(0))
        groups.append(group)
    return None if any(waiting) else groups


def _size(shape: Shape, axes: Sequence[int]) -> int | str | None:
    return product(shape[axis] for axis in axes)


@emits(ops.Expand)
def expand(out: Emitter, op: ops.Expand, x: Operand) -> Result:
    own = arrangement_of(x) if x.fact.shape is not None and x.rank >= len(op.shape) else PLAIN
    target = own.placed((1,) * (x.rank - len(op.shape)) + op.shape) if own.order else op.shape
    return Written(out.node("Expand", out.read(x, own), out.sizes(target)), own)


@emits(ops.ShapeOf)
def shape_of(out: Emitter, op: ops.ShapeOf, x: Operand) -> Result:
    own = arrangement_of(x)
    sizes = out.node("Shape", out.stored(x, own))
    if own != PLAIN:
        sizes = out.node("Gather", sizes, out.literal([own.position(axis, x.rank) for axis in range(x.rank)]))
    return Written(sizes)


@emits(ops.Range)
def range_(out: Emitter, op: ops.Range, *operands: Operand) -> Result:
    return Written(out.node("Range", *(out.read(out.reshaped(x, ())) for x in operands)))
