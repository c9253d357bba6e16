"""Comparing two operations whose operands must be laid out alike, such as matrix products and recurrent layers."""

from __future__ import annotations

import math
from collections.abc import Container
from typing import Any

from netloupe import ops
from netloupe.analysis.diff.comparing.affine import ZERO
from netloupe.analysis.diff.comparing.axes import (
    MisalignedError,
    OperandAxes,
    in_order,
)
from netloupe.analysis.diff.comparing.groups import Findings
from netloupe.analysis.diff.comparing.operands import Alignments, Operations, compare_constants_in_order
from netloupe.analysis.diff.comparing.recurrent import compare_recurrent
from netloupe.analysis.diff.comparing.settings import field_changes, setting_change
from netloupe.analysis.diff.elements.moves import known_sizes
from netloupe.analysis.diff.graph.vertices import Edge, Operand
from netloupe.analysis.diff.result import Change, IncomparableError
from netloupe.model import Fact


def _position(fact: Fact, axis: int) -> str:
    """Describes an axis by its size and stride, which don't change when axes of size 1 are added or removed."""
    sizes = known_sizes(fact.shape)
    if not sizes or not -len(sizes) <= axis < len(sizes):
        raise IncomparableError("the sizes of their inputs are not known")
    return f"one of {sizes[axis]}, with {math.prod(sizes[axis:]) // sizes[axis]} elements at each position"


def in_stated_order(found: Findings, left: ops.Op, right: ops.Op, pair: Operations) -> Alignments:
    """The default comparer. It requires the operands to hold their elements in the same order, with the same axes."""
    operands = pair.computed_axes()
    if isinstance(left, ops.OnnxOp) and isinstance(right, ops.OnnxOp):
        ours, theirs = dict(left.attributes), dict(right.attributes)
        if ours.keys() != theirs.keys():
            ours, theirs = _defaults(left.name, theirs) | ours, _defaults(right.name, ours) | theirs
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
        compare_constants_in_order(found, pair)
    for axes in operands:
        if not axes.parts.keeps_order or not _has_same_axes(left, axes, pair):
            raise MisalignedError
    return [in_order(*pair.results(port)) for port in range(min(len(pair.left.outputs), len(pair.right.outputs)))]


def _defaults(operator: str, names: Container[str]) -> dict[str, Any]:
    """ONNX's defaults for the attributes in `names`, where the default is a single number or a string."""
    from onnx import defs, helper

    attributes = defs.get_schema(operator).attributes if defs.has(operator) else {}
    values = {name: helper.get_attribute_value(each.default_value) for name, each in attributes.items()}
    return {
        name: value.decode() if isinstance(value, bytes) else value
        for name, value in values.items()
        if name in names and isinstance(value, bytes | int | float)
    }


def _fact(x: Operand) -> Fact:
    return x.fact if isinstance(x, Edge) else Fact((x or ZERO).shape)


def _has_same_axes(op: ops.Op, axes: OperandAxes, pair: Operations) -> bool:
    """Whether two operands have the same axes, ignoring leading axes of size 1 and the operation's batch axes."""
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
