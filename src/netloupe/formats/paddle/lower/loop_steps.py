"""How often a loop runs, where its body ends by comparing a counter with a limit, as `for i in range(n)` does."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Dim, Value
from netloupe.ops import Binary, Cast, Identity, Reshape, Slot
from netloupe.ops.dims import ceil_quotient, difference, total
from netloupe.ops.lowered import Body
from netloupe.ops.op import Constant
from netloupe.ops.reshaping import as_dim

_MAX_LAYERS_FOLLOWED = 32
_FIRST_OPERAND = 2
"""A body's first inputs are the number of the step and the condition."""


def _number(slot: Slot) -> Dim:
    contents = slot.fact.contents or ()
    return as_dim(contents[0]) if len(contents) == 1 else None


def _origin(body: Body, value: Value) -> tuple[Value, Dim]:
    """An earlier value, and the number that layers add to it to give this one."""
    added: Dim = 0
    for _ in range(_MAX_LAYERS_FOLLOWED):
        node = value.producer
        lowered = body.table.layers[node.index] if node and node.graph is body.graph else None
        steps = [step for step in lowered.steps if not isinstance(step.op, Constant)] if lowered else []
        if node is None or lowered is None or lowered.inexact or len(steps) != 1:
            break
        op, operands = steps[0].op, list(filter(None, steps[0].inputs))
        first, others = operands[0] if operands else None, operands[1:]
        is_shift = op == Binary("add") and len(others) == 1
        if first is None or first.source != "input" or not (is_shift or isinstance(op, Identity | Cast | Reshape)):
            break
        value, added = node.inputs[first.index], total((added, *map(_number, others)))
    return value, added


def _course(body: Body, value: Value, operands: Sequence[Slot]) -> tuple[Dim, Dim]:
    """What a value is in the first step, and what each step adds."""
    known = body.table.facts.get(value)
    if known and known.contents and len(known.contents) == 1:
        return as_dim(known.contents[0]), 0
    (source, added), inputs = _origin(body, value), list(body.graph.inputs[_FIRST_OPERAND:])
    if source not in inputs or (index := inputs.index(source)) + 1 >= len(body.graph.outputs):
        return None, None
    previous, growth = _origin(body, body.graph.outputs[1 + index])
    return total((_number(operands[index]), added)), growth if previous is source else None


def step_count(condition: Slot, body: Body, operands: Sequence[Slot]) -> Dim:
    """`operands` have the values with which the loop begins."""
    starts, test = _number(condition), _origin(body, body.graph.outputs[0])[0].producer
    if starts != 1 or test is None or test.kind not in ("less", "less_equal") or len(test.inputs) != 2:
        return 0 if starts == 0 else None
    (first, step), (limit, drift) = (_course(body, value, operands) for value in test.inputs)
    if drift != 0 or not isinstance(step, int) or step < 1:
        return None
    more = ceil_quotient(total((difference(limit, first), int(test.kind == "less_equal"))), step)
    return 1 + max(more, 0) if isinstance(more, int) else None
