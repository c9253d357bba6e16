"""How often a loop runs, where its condition only compares counters with limits, as Keras and `tf.range` do."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Dim, Fact, Node, Value
from netloupe.model.dtypes import is_integer
from netloupe.ops.dims import ceil_quotient, difference, total
from netloupe.ops.lowered import Body, Slot
from netloupe.ops.reshaping import as_dim

_MOST_TESTS = 8
_NOTHING = Fact()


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


def _offset(body: Body, value: Value) -> tuple[Value, int]:
    """The value that this is a fixed number more than, and that number."""
    added = 0
    for _ in range(_MOST_TESTS):
        node = value.producer
        if node is None or not is_integer(body.table.facts.get(value, _NOTHING).dtype):
            break
        if node.kind in ("identity", "cast") and len(node.inputs) == 1:
            value = node.inputs[0]
            continue
        numbers = [_number(body.table.facts.get(term)) for term in node.inputs] if node.kind == "add" else []
        known = [index for index, number in enumerate(numbers) if isinstance(number, int)]
        if len(numbers) != 2 or len(known) != 1:
            break
        value, added = node.inputs[1 - known[0]], added + int(numbers[known[0]] or 0)
    return value, added


def repeat_count(body: Body, states: Sequence[Slot]) -> int | None:
    """The steps of a `Loop` that has begun, until its body's first output turns false."""
    graph = body.graph
    indices = {value: index for index, value in enumerate(graph.inputs[2 : 2 + len(states)])}

    def course(value: Value) -> tuple[Dim, Dim]:
        """An operand's value in the first step, and what each step adds."""
        if (fixed := _number(body.table.facts.get(value))) is not None:
            return fixed, 0
        root, added = _offset(body, value)
        if root not in indices:
            return (added, 1) if root is graph.inputs[0] else (None, None)
        source, growth = _offset(body, graph.outputs[1 + indices[root]])
        return total((_number(states[indices[root]].fact), added)), growth if source is root else None

    counts = []
    for node in _comparisons(graph.outputs[0]) or ():
        (start, step), (limit, drift) = map(course, node.inputs)
        room = total((difference(limit, start), int(node.kind == "less_equal")))
        is_counting = node.kind in ("less", "less_equal") and drift == 0
        if not (is_counting and isinstance(room, int) and isinstance(step, int) and step > 0):
            return None
        counts.append(1 + max(-(-room // step), 0))
    return min(counts, default=None)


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
