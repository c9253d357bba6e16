"""Which buffers a run of a graph needs, and for how long. None of this depends on sizes being numbers."""

from __future__ import annotations

from collections.abc import Container, Sequence

from msgspec import Struct

from netloupe.inference import lowering_of
from netloupe.model import Fact, Graph, Node, Shape, Value
from netloupe.model.dtypes import bit_width
from netloupe.ops import Constant, Identity, Lowered, Slot
from netloupe.ops.dims import product

_SPECIAL_KINDS = frozenset(["constant", "fork", "output"])


class Buffer(Struct, gc=False):
    """The memory of one value, and of the later values that reuse it. Steps are indices of `graph.nodes`."""

    value: Value
    fact: Fact
    """The shape and the element type in which the value is held."""
    first: int
    last: int
    """The buffer is still alive during this step."""

    @property
    def shape(self) -> Shape | None:
        return self.fact.shape

    @property
    def dtype(self) -> str | None:
        return self.fact.dtype


def buffers(graph: Graph) -> Sequence[Buffer]:
    """The buffers of a graph's inputs and activations, in the order of their first steps."""
    if not graph.nodes:
        return []
    facts = graph.analyse().facts
    holding = {
        value: Buffer(value, value.fact, 0, value.producer.index if value.producer else 0) for value in graph.inputs
    }
    found = list(holding.values())
    made_weights: set[Value] = set()
    # This loop runs for each layer of every summary, so the usual layer passes through it without a call.
    for step, node in enumerate(graph.nodes):
        reads_activation = False
        for value in node.inputs:
            if value in holding:
                holding[value].last, reads_activation = step, True
        operator, outputs, shared = node.operator, node.outputs, None
        kind = "custom" if operator is None else node.kind if operator.kind_from else operator.kind
        if kind in _SPECIAL_KINDS or not reads_activation or len(outputs) > 1:
            if _makes_weights(node, kind, reads_activation, made_weights):
                made_weights.update(outputs)
                continue
            forked = _forked_input(node, kind)
            shared = holding.get(forked) if forked else None
        if node.in_place and shared is None:
            for source, value in zip(node.inputs, outputs, strict=False):
                if source in holding and not value.absent and _has_same_size(source.fact, value.fact):
                    holding.setdefault(value, holding[source])
        for value in outputs:
            if value.absent or value in holding:
                continue
            buffer = shared
            if buffer is None:
                buffer = Buffer(value, facts.get(value) or value.fact, step, step)
                found.append(buffer)
            holding[value] = buffer
    for value in graph.outputs:
        if value in holding:
            holding[value].last = len(graph.nodes) - 1
    return found


def _makes_weights(node: Node, kind: str, reads_activation: bool, made_weights: Container[Value]) -> bool:
    """A constant, or what follows from constants alone, is no activation. What comes from nowhere is no constant."""
    if reads_activation:
        return kind == "constant"
    if node.inputs:
        return kind == "constant" or all(v.absent or v.constant or v in made_weights for v in node.inputs)
    lowered = lowering_of(node)
    if lowered.inexact or not lowered.outputs:
        return kind == "constant"
    return all(step.inputs or isinstance(step.op, Constant) for step in lowered.steps)


def _forked_input(node: Node, kind: str) -> Value | None:
    """The input that all outputs share. A lone identity or dropout is taken to copy, unless it works in place."""
    if node.inputs and kind in ("fork", "output"):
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


def _has_same_size(one: Fact, other: Fact) -> bool:
    """Whether two values take the same bytes, whatever numbers their symbolic sizes stand for."""
    return one is other or _bits(one) == _bits(other)


def _bits(fact: Fact) -> int | str | None:
    return None if fact.shape is None else product([*fact.shape, bit_width(fact.dtype)])
