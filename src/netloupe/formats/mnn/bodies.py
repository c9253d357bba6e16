"""Connecting the subgraphs of `If` and `While` to their layers. The file connects them by tensor names."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from netloupe import budget
from netloupe.model import Graph, Node, Value


class Body(Graph):
    """A subgraph whose ports are in the order in which its layer's lowering needs them."""

    sources: Sequence[int] = ()
    """For each input, the index of the layer's input that gives its initial value; -1 if none does."""
    results: Sequence[int] = ()
    """For each output of a loop layer, its position among the loop's results; -1 if it is not among them."""
    fixed_count = 0
    """How many of the last inputs are the same in every step."""


class Parts(NamedTuple):
    """A subgraph as the file lists it."""

    name: str
    nodes: Sequence[Node]
    inputs: Sequence[Value]
    outputs: Sequence[Value]


Read = Callable[[str, Mapping[str | int, Value]], Parts | None]
"""Reads the subgraph with a given name, given the value that each input receives, by name or by position."""


def read_bodies(node: Node, read: Read) -> dict[str, Body]:
    budget.spend(sum(len(names) + 1 for key in ("aliases_inputs", "aliases_updates") for names in node.get(key, ())))
    aliases = list(enumerate(node.get("aliases_inputs", ())))[: len(node.inputs)]
    sources = {name: index for index, names in aliases for name in names}
    given: dict[str | int, Value] = {name: node.inputs[index] for name, index in sources.items()}
    if node.op == "If":
        branches = {key: read(node.get(key, ""), given) for key in ("then_graph", "else_graph")}
        return {key: _branch(node, parts, sources, key == "else_graph") for key, parts in branches.items() if parts}
    if not node.get("cond_graph"):
        parts = read(node.get("body_graph", ""), dict(enumerate(node.inputs)))
        return {"body_graph": _counted_loop(parts, len(node.inputs))} if parts else {}
    condition, body = (read(node.get(key, ""), given) for key in ("cond_graph", "body_graph"))
    return _conditional_loop(node, condition, body, sources) if condition and body else {}


def sources_of_outputs(node: Node, body: Body) -> Sequence[Value | None]:
    """For each output of a layer, the value in or before its subgraph that it repeats or stacks."""
    if node.op == "If":
        return body.outputs
    if node.get("cond_graph"):
        return [body.outputs[position] if position >= 0 else None for position in body.results]
    return [body.outputs[at + 1] if at >= 0 else node.inputs[index + 2] for index, at in enumerate(body.results)]


def _branch(node: Node, parts: Parts, sources: Mapping[str, int], side: int) -> Body:
    outputs = parts.outputs
    if pairs := node.get("aliases_outputs"):
        by_name = {value.name: value for value in outputs}
        names = (pair[side] if len(pair) == 2 else "" for pair in pairs)
        outputs = [by_name.get(name) or Value(name) for name in names]
    body = Body(parts.name, parts.nodes, parts.inputs, outputs)
    body.sources = [sources.get(value.name, -1) for value in parts.inputs]
    return body


def _counted_loop(parts: Parts, count: int) -> Body:
    """The body of an ONNX-style loop. States that it passes on unchanged go last, and are dropped from its outputs."""
    inputs, outputs = parts.inputs, parts.outputs
    for value in inputs[:2]:  # the counter and the condition
        value.stored_dtype = "int32"
    states = range(2, min(count, len(inputs), len(outputs) + 1))
    fixed = [index for index in states if inputs[index] is outputs[index - 1]]
    dropped = set(fixed)
    order = [*(index for index in range(len(inputs)) if index not in dropped), *fixed]
    kept = [index for index in range(len(outputs)) if index + 1 not in dropped]
    body = Body(parts.name, parts.nodes, [inputs[index] for index in order], [outputs[index] for index in kept])
    positions = {index: position - 1 for position, index in enumerate(kept)}
    body.sources, body.fixed_count = order, len(fixed)
    body.results = [positions.get(index, -1) for index in range(1, len(outputs))]
    return body


def _conditional_loop(node: Node, condition: Parts, body: Parts, sources: Mapping[str, int]) -> dict[str, Body]:
    """The subgraphs of a TensorFlow-style loop. Each of their inputs is a state, which a body output may replace."""
    states = list(dict.fromkeys(value.name for value in (*body.inputs, *condition.inputs)))
    results = {value.name: value for value in body.outputs}
    updates = {pair[1]: pair[0] for pair in node.get("aliases_updates", ()) if len(pair) == 2}

    def parameters(parts: Parts) -> list[Value]:
        own = {value.name: value for value in parts.inputs}
        return [own.get(name) or Value(name) for name in states]

    inputs = parameters(body)
    following = [results.get(updates.get(value.name, ""), value) for value in inputs]
    looped = Body(body.name, body.nodes, inputs, following)
    is_followed = all(updates[name] in results for name in states if name in updates)
    looped.sources = [sources.get(name, -1) if is_followed else -1 for name in states]
    # An output that names a state which changes gets the value from before the last step, which no state holds.
    positions = {name: index for index, name in enumerate(states) if name not in updates or name in results}
    positions |= {updates[name]: index for index, name in enumerate(states) if name in updates}
    looped.results = [positions.get(name, -1) for name in node.get("aliases_outputs", ())]
    test = Body(condition.name, condition.nodes, parameters(condition), condition.outputs)
    return {"cond_graph": test, "body_graph": looped}
