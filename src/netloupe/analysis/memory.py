"""Activation memory: the most bytes of values that are alive together in execution order."""

from __future__ import annotations

from typing import NamedTuple

from netloupe.model import Graph, Node, Value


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
        for index, value in enumerate(node.outputs):
            if value.absent or value in owners:
                continue
            owners[value] = owner = owners.get(_reused_input(node, index) or value, value)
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
    return node.kind == "constant" or (bool(node.inputs) and all(are_fixed))


def _reused_input(node: Node, index: int) -> Value | None:
    """The input whose buffer an output takes over."""
    if node.inputs and node.kind in ("fork", "output"):
        return node.inputs[0]
    if node.in_place and index < len(node.inputs) and node.inputs[index].nbytes == node.outputs[index].nbytes:
        return node.inputs[index]
    return None
