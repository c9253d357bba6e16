"""From the recorded layers to graphs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from netloupe.dialects.aten.signatures import signatures_of
from netloupe.formats.operands import name_image_axes
from netloupe.formats.pytorch.recording.codes import describe_codes, hide_round_trips
from netloupe.formats.pytorch.recording.contents import Program
from netloupe.formats.pytorch.recording.inputs import guess_types
from netloupe.formats.pytorch.recording.naming import name_layers, name_outputs
from netloupe.formats.pytorch.recording.roles import assign_roles, mark_auxiliary
from netloupe.formats.pytorch.recording.states import read_states
from netloupe.model import Graph, Node, Value


class Draft(NamedTuple):
    name: str
    nodes: list[Node]
    inputs: list[Value]
    outputs: list[Value]


def finish(main: Draft, bodies: Mapping[Node, Mapping[str, Draft]], program: Program) -> Graph:
    drafts = [main]
    for draft in drafts:
        _drop_unused(draft)
        drafts += (body for node in draft.nodes for body in bodies.get(node, {}).values())
    nodes = [node for draft in drafts for node in draft.nodes]
    results = [value for draft in drafts for value in draft.outputs]
    # A quantised weight is a buffer, and its scales may be parameters: only their use shows what they are.
    assign_roles(nodes, program.is_parameter | dict.fromkeys(describe_codes(nodes, results)))
    for draft in drafts:
        mark_auxiliary(draft.nodes, [value for value in draft.inputs if value not in program.numbers], draft.outputs)
    hide_round_trips(nodes, results)
    read_states(main, bodies, program)
    nodes = [node for draft in drafts for node in draft.nodes]
    name_outputs(main.outputs, main.inputs)
    name_layers(nodes, main.inputs, program.classes)
    guess_types(main.inputs, nodes, program.outside)
    name_image_axes(main.nodes, _permutation)
    graph = _graph(main, bodies, main.name)
    graph.has_modules = bool(program.classes)
    held = {tensor for node in nodes for tensor in node.stored_weights or ()}
    graph.loose_weights = [tensor for tensor in program.weights if tensor not in held]
    return graph


def _drop_unused(draft: Draft) -> None:
    """Remove the layers whose results are unused. An unknown operator stays, since it may have side effects."""
    needed, kept = set(draft.outputs), []
    for node in reversed(draft.nodes):
        if node.operator is None or node.kind == "assign_variable" or not needed.isdisjoint(node.outputs):
            if len(node.outputs) > 1 and _has_extra_results(node):
                last = max((index for index, value in enumerate(node.outputs) if value in needed), default=0)
                node.outputs = node.outputs[: last + 1]
            needed.update(node.inputs)
            kept.append(node)
    draft.nodes[:] = kept[::-1]


def _has_extra_results(node: Node) -> bool:
    """Whether a layer has optional further results, such as a norm's statistics. The parts of a split don't count."""
    return any(len(signature.results) > 1 for signature in signatures_of(node.operator))


def _permutation(node: Node) -> list[int | None] | None:
    dims = node.attributes.get("dims")
    return [dim if isinstance(dim, int) else None for dim in dims] if isinstance(dims, list) else None


def _graph(draft: Draft, bodies: Mapping[Node, Mapping[str, Draft]], name: str) -> Graph:
    for node in draft.nodes:
        if node in bodies:
            node.subgraphs = {label: _body(node, label, body, bodies) for label, body in bodies[node].items()}
            held = (tensor for body in node.subgraphs.values() for tensor in body.weights)
            node.stored_weights = list(dict.fromkeys([*(node.stored_weights or ()), *held]))
    return Graph(name, draft.nodes, draft.inputs, draft.outputs)


def _body(node: Node, label: str, draft: Draft, bodies: Mapping[Node, Mapping[str, Draft]]) -> Graph:
    """Build a layer's subgraph. An input that stands for a value of the outer graph takes that value's name."""
    for index, (inner, outer) in enumerate(zip(draft.inputs[::-1], [*node.inputs[::-1], None, None], strict=False)):
        inner.name = inner.name or (outer.name if outer else f"{node.name}.input{index}")
    return _graph(draft, bodies, f"{node.name}.{label}")
