"""How often a loop runs, where its condition only compares counters with limits, as Keras and `tf.range` do."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Dim, Fact, Node, Value
from netloupe.model.dtypes import is_integer
from netloupe.ops.dims import ceil_quotient, difference, total
from netloupe.ops.lowered import Body, Slot
from netloupe.ops.reshaping import as_dim

_MOST_TESTS = 8


def _source(value: Value) -> Value:
    """The value before any layers that only pass it on."""
    for _ in range(_MOST_TESTS):
        node = value.producer
        if node is None or node.kind != "identity" or len(node.inputs) != 1:
            break
        value = node.inputs[0]
    return value


def _comparisons(result: Value) -> list[Node] | None:
    """The layers whose results must all be true."""
    waiting, found = [result], []
    for value in waiting:
        node = _source(value).producer
        if node is None or len(node.inputs) != 2 or len(waiting) > _MOST_TESTS:
            return None
        if node.kind == "and":
            waiting += node.inputs
        else:
            found.append(node)
    return found


def _number(fact: Fact | None) -> Dim:
    contents = fact.contents if fact and is_integer(fact.dtype) else None
    return as_dim(contents[0]) if contents and len(contents) == 1 else None


def _growth(body: Body, index: int) -> Dim:
    """What each step adds to a state."""
    own, result = body.graph.inputs[index], _source(body.graph.outputs[index])
    if result is own:
        return 0
    terms = list(map(_source, result.producer.inputs)) if result.producer and result.producer.kind == "add" else []
    others = [term for term in terms if term is not own]
    return _number(body.table.facts.get(others[0])) if (len(terms), len(others)) == (2, 1) else None


def step_count(condition: Body, body: Body, states: Sequence[Slot]) -> Dim:
    """`states` have the values with which the loop begins."""
    indices = {value: index for index, value in enumerate(condition.graph.inputs)}

    def course(value: Value) -> tuple[Dim, Dim]:
        """An operand's first value, and what each step adds."""
        index = indices.get(_source(value))
        if index is None:
            return _number(condition.table.facts.get(value)), 0
        return _number(states[index].fact), _growth(body, index)

    counts: set[Dim] = set()
    for node in (_comparisons(condition.graph.outputs[0]) if condition.graph.outputs else None) or ():
        (start, step), (limit, drift) = map(course, node.inputs)
        if node.kind not in ("less", "less_equal") or drift != 0 or not isinstance(step, int) or step < 1:
            return None
        counts.add(ceil_quotient(total((difference(limit, start), int(node.kind == "less_equal"))), step))
    numbers = [count for count in counts if isinstance(count, int)]
    if numbers and len(numbers) == len(counts):
        return max(min(numbers), 0)
    return counts.pop() if len(counts) == 1 else None
