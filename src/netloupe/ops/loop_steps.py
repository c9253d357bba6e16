"""How often a loop runs, where its condition only compares counters with limits, as `for i in range(n)` does."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from netloupe.model import Dim, Fact, Node, Value
from netloupe.model.dtypes import is_integer
from netloupe.ops.dims import ceil_quotient, difference, total
from netloupe.ops.lowered import Body, Slot
from netloupe.ops.op import Constant, Identity
from netloupe.ops.pointwise import Binary, Cast
from netloupe.ops.reshaping import Reshape, as_dim

_MAX_TESTS = 8
_MAX_LAYERS_FOLLOWED = 32

Progression = tuple[Dim, Dim]
"""A counter's value in the first iteration, and its increment in each iteration."""


def _number(fact: Fact | None) -> Dim:
    contents = fact.contents if fact and is_integer(fact.dtype) else None
    return as_dim(contents[0]) if contents and len(contents) == 1 else None


def _step_back(body: Body, value: Value) -> tuple[Value, Dim] | None:
    """The input that a value is a copy of, or is a known integer more than, with that offset; otherwise `None`."""
    node = value.producer
    if node is None or node.graph is not body.graph or value is not node.outputs[0]:
        return None
    if node.kind == "identity" and len(node.inputs) == 1:
        return node.inputs[0], 0
    lowered = body.table.layers[node.index]
    steps = [step for step in lowered.steps if not isinstance(step.op, Constant)]
    if lowered.inexact or len(steps) != 1:
        return None
    op, operands = steps[0].op, [slot for slot in steps[0].inputs if slot]
    unknown = [slot for slot in operands if _number(slot.fact) is None]
    if len(unknown) != 1 or unknown[0].source != "input":
        return None
    (given,) = unknown
    is_exact_cast = isinstance(op, Cast) and (op.dtype == given.dtype or all(map(is_integer, (op.dtype, given.dtype))))
    if not (is_exact_cast or isinstance(op, Identity | Reshape) or (isinstance(op, Binary) and op.function == "add")):
        return None
    return node.inputs[given.index], total(_number(slot.fact) for slot in operands if slot is not given)


def _origin(body: Body, value: Value) -> tuple[Value, Dim]:
    """Trace a value back through copies and known additions. Returns the earliest value and the total offset."""
    added: Dim = 0
    for _ in range(_MAX_LAYERS_FOLLOWED):
        if (earlier := _step_back(body, value)) is None:
            break
        value, added = earlier[0], total((added, earlier[1]))
    return value, added


def _increment(body: Body, state: Value, result: Value) -> Dim:
    source, added = _origin(body, result)
    return added if source is state else None


def _comparisons(body: Body) -> list[Node]:
    """The comparison layers whose conjunction is the body's first output; empty if the condition has another form."""
    waiting, found = list(body.graph.outputs[:1]), []
    for value in waiting:
        node = _origin(body, value)[0].producer
        if node is None or len(node.inputs) != 2 or len(waiting) > _MAX_TESTS:
            return []
        if node.kind == "and":
            waiting += node.inputs
        else:
            found.append(node)
    return found


def _passed_tests(body: Body, progression_of_input: Callable[[Value], Progression]) -> Dim:
    """How many times in a row the body's first output is true."""

    def progression(value: Value) -> Progression:
        source, added = _origin(body, value)
        fixed = _number(body.table.facts.get(source))
        first, increment = progression_of_input(source) if fixed is None else (fixed, 0)
        return total((first, added)), increment

    counts: set[Dim] = set()
    for node in _comparisons(body):
        (start, step), (limit, drift) = map(progression, node.inputs)
        if node.kind not in ("less", "less_equal") or drift != 0 or not isinstance(step, int) or step < 1:
            return None
        counts.add(ceil_quotient(total((difference(limit, start), int(node.kind == "less_equal"))), step))
    numbers = [count for count in counts if isinstance(count, int)]
    if numbers and len(numbers) == len(counts):
        return max(min(numbers), 0)
    return counts.pop() if len(counts) == 1 else None


def while_steps(condition: Body, body: Body, states: Sequence[Slot]) -> Dim:
    """The number of iterations of a `While`, which tests before each one. `states` hold the initial values."""
    indices = {value: index for index, value in enumerate(condition.graph.inputs)}

    def progression(value: Value) -> Progression:
        if (index := indices.get(value)) is None:
            return None, None
        return _number(states[index].fact), _increment(body, body.graph.inputs[index], body.graph.outputs[index])

    return _passed_tests(condition, progression)


def loop_steps(body: Body, states: Sequence[Slot]) -> int | None:
    """The number of iterations of a `Loop` that runs at least once, and stops when its body's first output is false."""
    counter, _, *inputs = body.graph.inputs
    indices = {value: index for index, value in enumerate(inputs[: len(states)])}

    def progression(value: Value) -> Progression:
        if (index := indices.get(value)) is None:
            return (0, 1) if value is counter else (None, None)
        return _number(states[index].fact), _increment(body, value, body.graph.outputs[1 + index])

    passed = _passed_tests(body, progression)
    return 1 + passed if isinstance(passed, int) else None
