"""Activation memory: the most bytes of values that are alive together in execution order."""

from __future__ import annotations

from typing import NamedTuple

from netloupe.inference import lowering_of
from netloupe.model import Graph, Node, Value
from netloupe.model.facts import Table
from netloupe.ops import Constant, Identity, Lowered, Slot
from netloupe.ops.lowered import Body


class PeakMemory(NamedTuple):
    nbytes: int
    node: Node | None
    """The layer during which the peak is first reached."""
    is_complete: bool
    """False if the size of some value is unknown, which makes the peak a lower bound."""


def peak_memory(graph: Graph) -> PeakMemory:
    steps = len(graph.nodes)
    changes = [0] * (steps + 1)
    is_complete = True
    for value, (first, last) in _lifetimes(graph).items():
        nbytes = value.nbytes
        is_complete = is_complete and nbytes is not None
        changes[first] += nbytes or 0
        changes[last + 1] -= nbytes or 0
    alive, peak, where = 0, 0, None
    for node, change in zip(graph.nodes, changes, strict=False):
        alive += change
        if alive > peak:
            peak, where = alive, node
    return PeakMemory(peak, where, is_complete)


def bodies_memory_bound(graph: Graph) -> int | None:
    """The most bytes that the values inside subgraphs can add to `peak_memory`; `None` if that is not known."""
    return _bodies_bound(graph, graph.analyse(), {})


def _bodies_bound(graph: Graph, table: Table[Lowered], known: dict[Table[Lowered], int | None]) -> int | None:
    most = 0
    for node, lowered in zip(graph.nodes, table.layers, strict=False):
        if node.subgraphs and not lowered.bodies:
            return None
        for _, body in lowered.bodies:
            if body.runs == "never":
                continue
            if body.table not in known:
                own, inner = _body_peak(body), _bodies_bound(body.graph, body.table, known)
                known[body.table] = None if own is None or inner is None else own + inner
            if (nbytes := known[body.table]) is None:
                return None
            most = max(most, nbytes)
    return most


def _body_peak(body: Body) -> int | None:
    """A body shows the shapes of its first caller. For any other, all its values are taken to be alive together."""
    if body.table.facts == body.graph.table.facts:
        peak = peak_memory(body.graph)
        return peak.nbytes if peak.is_complete else None
    sizes = [fact.nbytes for value, fact in body.table.facts.items() if value.constant is None and not value.absent]
    return None if None in sizes else sum(filter(None, sizes))


def _lifetimes(graph: Graph) -> dict[Value, list[int]]:
    """The first and last step of each buffer, by the value that owns it."""
    last_step = len(graph.nodes) - 1
    lifetimes = {value: [0, 0 if value.producer is None else value.producer.index] for value in graph.inputs}
    owners = {value: value for value in graph.inputs}
    made_weights: set[Value] = set()
    for step, node in enumerate(graph.nodes):
        for value in node.inputs:
            if value in owners:
                lifetimes[owners[value]][1] = step
        if _makes_weights(node, owners, made_weights):
            made_weights.update(node.outputs)
            continue
        forked = _forked_input(node)
        for index, value in enumerate(node.outputs):
            if value.absent or value in owners:
                continue
            owners[value] = owner = owners.get(forked or _overwritten_input(node, index) or value, value)
            lifetimes.setdefault(owner, [step, step])
    for value in graph.outputs:
        if value in owners:
            lifetimes[owners[value]][1] = last_step
    return lifetimes if graph.nodes else {}


def _makes_weights(node: Node, activations: dict[Value, Value], made_weights: set[Value]) -> bool:
    """A constant, or what follows from constants alone, is no activation. What comes from nowhere is no constant."""
    are_fixed = (
        value not in activations and (value.absent or value.constant or value in made_weights) for value in node.inputs
    )
    if node.inputs:
        return all(are_fixed) or node.kind == "constant"
    lowered = lowering_of(node)
    if lowered.inexact or not lowered.outputs:
        return node.kind == "constant"
    return all(step.inputs or isinstance(step.op, Constant) for step in lowered.steps)


def _forked_input(node: Node) -> Value | None:
    """The input that all outputs share. A lone identity or dropout is taken to copy, unless it works in place."""
    if node.inputs and node.kind in ("fork", "output"):
        return node.inputs[0]
    lowered = lowering_of(node) if len(node.outputs) > 1 else None
    if lowered is None or lowered.inexact:
        return None
    sources = {_handed_on(slot, lowered) for slot in lowered.outputs}
    source = sources.pop() if len(sources) == 1 else None
    return None if source is None else node.inputs[source]


def _handed_on(slot: Slot | None, lowered: Lowered) -> int | None:
    """The index of the input that a slot holds unchanged."""
    while slot and slot.source == "step" and isinstance(lowered.steps[slot.index].op, Identity):
        slot = lowered.steps[slot.index].inputs[0]
    return slot.index if slot and slot.source == "input" else None


def _overwritten_input(node: Node, index: int) -> Value | None:
    """The input whose buffer an output takes over."""
    if node.in_place and index < len(node.inputs) and node.inputs[index].nbytes == node.outputs[index].nbytes:
        return node.inputs[index]
    return None
