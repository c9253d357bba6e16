"""The operators that take graphs: branches, loops, and wrappers whose graph simply runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from netloupe.dialects.aten.signatures import Argument, Computed, Item
from netloupe.formats.pytorch.exported import schema
from netloupe.formats.pytorch.exported.arguments import declared, flattened
from netloupe.formats.pytorch.recording import Recorder
from netloupe.model import Value

if TYPE_CHECKING:
    from netloupe.formats.pytorch.exported.calls import Walk

Results = Sequence[Value | Computed]
Flow = Callable[["Walk", Sequence[schema.Graph], Sequence[Argument]], Results | None]
"""Records a control-flow node from its graphs and other arguments.

It returns `None` for a form that it does not know.
"""

_WRAPPERS = {
    "wrap_with_set_grad_enabled": 1,
    "wrap_with_autocast": 4,
    "invoke_subgraph": 1,
    "tag_activation_checkpoint": 0,
    "wrap": 0,
}
"""For each wrapper, how many settings come before the operands."""


def record(walk: Walk, op: str, node: schema.Node) -> bool:
    """Record a node if it is one of these operators, and return whether it was."""
    namespace, _, name = op.partition("::")
    if namespace != "higher_order" or (name not in _WRAPPERS and name not in _FLOWS):
        return False
    graphs = [each.arg.as_graph.graph for each in node.inputs if each.arg.as_graph]
    arguments = [walk.names.read(each.arg) for each in node.inputs if not each.arg.as_graph and not each.name]
    outputs = list(declared(node.outputs))
    if name in _FLOWS:
        results = None if any(each.name for each in node.inputs) else _FLOWS[name](walk, graphs, arguments)
        walk.names.define_results(outputs, results or ())
        return results is not None
    if len(graphs) != 1 or len(arguments) < _WRAPPERS[name]:
        return False
    autocasts = bool(arguments[2]) if name == "wrap_with_autocast" else None
    items = walk.call(graphs[0], flattened(arguments[_WRAPPERS[name] :]), walk.recorder, autocasts)
    for (output, _), item in zip(outputs, items, strict=False):
        walk.names.define(output, item)
    return True


def _cond(walk: Walk, graphs: Sequence[schema.Graph], arguments: Sequence[Argument]) -> Results | None:
    if len(graphs) != 2 or len(arguments) != 2 or isinstance(arguments[0], list | tuple | str | None):
        return None
    condition, operands = arguments[0], flattened(arguments[1:])
    if not isinstance(condition, Value | Computed):
        condition = _emit(walk, walk.recorder, "prim::Constant", bool(condition))
    bodies = [walk.recorder.body(name) for name in ("then", "else")]
    then, otherwise = (
        (body, _results(walk, graph, operands, body)) for body, graph in zip(bodies, graphs, strict=True)
    )
    walk.require(len(then[1]) == len(otherwise[1]), "has a different number of results from the other branch")
    return walk.recorder.choose(condition, then, otherwise, scope=walk.scope)


def _while_loop(walk: Walk, graphs: Sequence[schema.Graph], arguments: Sequence[Argument]) -> Results | None:
    """Record a while loop. Its condition is recorded twice: before the loop, and at the end of the body."""
    if len(graphs) != 2 or not arguments:
        return None
    states, operands = flattened(arguments[:1]), flattened(arguments[1:])
    first = _results(walk, graphs[0], [*states, *operands], walk.recorder)
    body, _, inner = _start_body(walk, states)
    following = _results(walk, graphs[1], [*inner, *operands], body)
    walk.require(len(first) == 1 and len(following) == len(states), "has a wrong number of results for its loop")
    (next_condition,) = _results(walk, graphs[0], [*following, *operands], body)
    return walk.recorder.loop(
        None, first[0], states, body, next_condition=next_condition, next_states=following, scope=walk.scope
    )


def _scan(walk: Walk, graphs: Sequence[schema.Graph], arguments: Sequence[Argument]) -> Results | None:
    """Record a scan.

    Each step takes the states and a row of each sequence, and returns new states and rows to stack.
    """
    if len(graphs) != 1 or len(arguments) != 3:
        return None
    states, sequences, operands = (flattened([argument]) for argument in arguments)
    if not sequences or not all(isinstance(sequence, Value) for sequence in sequences):
        return None
    count = _emit(walk, walk.recorder, "sym_size", sequences[0], 0)
    body, counter, inner = _start_body(walk, states)
    rows = [_emit(walk, body, "select", sequence, 0, counter) for sequence in sequences]
    results = _results(walk, graphs[0], [*inner, *rows, *operands], body)
    walk.require(len(results) >= len(states), "has too few results for its loop")
    following, collected = results[: len(states)], results[len(states) :]
    return walk.recorder.loop(
        count, None, states, body, next_condition=None, next_states=following, collected=collected, scope=walk.scope
    )


def _map(walk: Walk, graphs: Sequence[schema.Graph], arguments: Sequence[Argument]) -> Results | None:
    return _scan(walk, graphs, [[], *arguments])


def _start_body(walk: Walk, states: Sequence[Item]) -> tuple[Recorder, Computed, list[Item]]:
    """A loop's body, its counter, and the values that stand for the states in it."""
    walk.require(all(map(_is_numeric, states)), "has a state that is no tensor or number")
    body = walk.recorder.body("body")
    counter = Computed(body.input("step", (), "int64"), "int")
    inner: list[Item] = []
    for index, state in enumerate(states):
        value = body.input(f"state{index}")
        if isinstance(state, Value):
            value.stored_dtype = state.stored_dtype
            inner.append(value)
        else:
            is_float = isinstance(state, float)
            inner.append(Computed(value, state.type if isinstance(state, Computed) else "float" if is_float else "int"))
    return body, counter, inner


def _results(walk: Walk, graph: schema.Graph, operands: Sequence[Item], recorder: Recorder) -> list[Item]:
    results = walk.call(graph, operands, recorder)
    # A result that is None keeps its place, and nothing reads it.
    return [result if _is_numeric(result) else False for result in results]


def _is_numeric(item: Item) -> bool:
    return not isinstance(item, str | None)


def _emit(walk: Walk, recorder: Recorder, op: str, *arguments: Argument) -> Value | Computed:
    return recorder.add(recorder.resolve(op, arguments), count=1, scope=walk.scope)[0]


_FLOWS: Mapping[str, Flow] = {"cond": _cond, "while_loop": _while_loop, "scan": _scan, "map_impl": _map}
