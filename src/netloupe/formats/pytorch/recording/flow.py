"""Branches and loops. Outer values that a body reads become its inputs, and those that it changes become outputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from netloupe.dialects.aten.signatures import Argument, Computed
from netloupe.formats.pytorch.recording.contents import Contents
from netloupe.formats.pytorch.recording.finishing import Draft
from netloupe.formats.pytorch.recording.layers import Call
from netloupe.formats.pytorch.recording.views import View
from netloupe.model import Node, Value


class Branch(NamedTuple):
    contents: Contents
    results: Sequence[Argument]


class Step(NamedTuple):
    """A loop's body."""

    contents: Contents
    inputs: Sequence[Value]
    """The counter, and then the states."""
    next_condition: Argument
    next_states: Sequence[Argument]
    collected: Sequence[Argument]


def changed_by(bodies: Iterable[Contents]) -> list[Value]:
    """The tensors of outer graphs that the bodies change in place."""
    return list(dict.fromkeys(tensor for body in bodies for tensor in body.versions if tensor not in body.own))


def _passed(bodies: Iterable[Contents]) -> list[Value]:
    """The tensors of outer graphs that the bodies read. Weights need not be passed."""
    return list(dict.fromkeys(outer for body in bodies for outer, inner in body.captured.items() if not inner.constant))


def _add(
    outer: Contents, op: str, arguments: dict[str, Argument], count: int, name: str, scope: tuple[str, ...]
) -> Node:
    given: dict[str, Argument] = {key: each for key, each in arguments.items() if each is not None and each != []}
    return outer.add(Call(op, outer.program.catalog.get(op), given, None), count, scope, name)


def add_if(
    outer: Contents, condition: Argument, branches: dict[str, Branch], name: str, scope: tuple[str, ...]
) -> tuple[Node, dict[str, Draft]]:
    bodies = [branch.contents for branch in branches.values()]
    changed = changed_by(bodies)
    outputs = [[body.value_of(result, scope) for result in (*results, *changed)] for body, results in branches.values()]
    operands = _passed(bodies)
    drafts = {
        label: Draft(body.name, body.nodes, [body.on_entry(operand, scope) for operand in operands], results)
        for label, body, results in zip(branches, bodies, outputs, strict=True)
    }
    arguments: dict[str, Argument] = {"condition": outer.value_of(condition, scope), "operands": operands}
    node = _add(outer, "prim::If", arguments, len(outputs[0]), name, scope)
    for value, first, *others in zip(node.outputs, *outputs, strict=False):
        if first.quantization and all(other.quantization == first.quantization for other in others):
            value.quantization, value.stored_dtype = first.quantization, first.stored_dtype
    for tensor, value in zip(changed, node.outputs[len(node.outputs) - len(changed) :], strict=True):
        outer.write(tensor, value, scope)
    for body, results in branches.values():
        _note_returned_tensors(outer, body, results, node.outputs)
    return node, drafts


def _note_returned_tensors(
    outer: Contents, body: Contents, results: Sequence[Argument], outputs: Sequence[Value]
) -> None:
    """Mark a branch's outputs as possible views of the outer tensors that it returns, since it does not copy them."""
    program = outer.program
    for result, value in zip(results, outputs, strict=False):
        if isinstance(result, Value) and (base := program.base(program.original(result))) not in body.own:
            program.add_view(value, View(base, None))
            outer.hold(value, value)


def add_loop(
    outer: Contents,
    count: Argument,
    condition: Argument,
    states: Sequence[Argument],
    step: Step,
    name: str,
    scope: tuple[str, ...],
) -> tuple[Node, dict[str, Draft]]:
    body, program = step.contents, outer.program
    changed = changed_by([body])
    results = True if step.next_condition is None else step.next_condition, *step.next_states, *changed, *step.collected
    outputs = [body.value_of(result, scope) for result in results]
    carried = [body.on_entry(tensor, scope) for tensor in changed]
    for value in carried:
        value.constant = None
    is_changed = set(changed)
    fixed = [tensor for tensor in _passed([body]) if tensor not in is_changed]
    counter, *own_states = step.inputs
    program.numbers.add(counter)
    program.numbers.update(own for own, state in zip(own_states, states, strict=True) if not isinstance(state, Value))
    inputs = [counter, Value("condition", (), "bool"), *own_states, *carried, *(body.captured[each] for each in fixed)]
    firsts = [outer.value_of(state, scope) for state in states]
    arguments: dict[str, Argument] = {
        "count": count if isinstance(count, int | Computed | None) else outer.value_of(count, scope),
        "condition": None if condition is None or condition is True else outer.value_of(condition, scope),
        "states": [*firsts, *changed],
        "operands": fixed,
    }
    node = _add(outer, "prim::Loop", arguments, len(outputs) - 1, name, scope)
    if any(program.base(tensor) in is_changed for tensor in fixed):
        node.attributes = {**node.attributes, "reason": "its body reads a view of a tensor that it changes in place"}
    for tensor, value in zip(changed, node.outputs[len(states) :], strict=False):
        outer.write(tensor, value, scope)
    for state, own, first in zip(states, own_states, firsts, strict=True):
        if own in body.versions and isinstance(state, Value):
            outer.write(program.original(state), outer.not_followed(first, scope), scope)
    return node, {"body": Draft(body.name, body.nodes, inputs, outputs)}
