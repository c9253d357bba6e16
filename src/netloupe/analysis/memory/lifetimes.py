"""Which buffers a run of a graph needs, and for how long. None of this depends on sizes being numbers."""

from __future__ import annotations

from collections.abc import Container, Sequence

from msgspec import Struct

from netloupe.analysis.memory.quantizers import fused_ports
from netloupe.catalog import Operator
from netloupe.model import Fact, Graph, Node, Shape, Value
from netloupe.model.dtypes import bit_width
from netloupe.model.facts import Table
from netloupe.ops import Constant, Identity, Lowered, Slot
from netloupe.ops.dims import product

_SPECIAL_KINDS = frozenset(["constant", "fork", "output"])
_FUSED = "fused"
"""The stand-in kind of a layer that is part of an integer kernel."""
_NOT_LOWERED = Lowered(inexact="it is in no model")


class Buffer(Struct, gc=False):
    """The memory of one value, and of the later values that reuse it. Steps are indices of `graph.nodes`."""

    value: Value
    fact: Fact
    """The shape and the element type in which the value is held."""
    first: int
    last: int
    """The last step during which the buffer is alive."""

    @property
    def shape(self) -> Shape | None:
        return self.fact.shape

    @property
    def dtype(self) -> str | None:
        return self.fact.dtype


def buffers(graph: Graph, table: Table[Lowered] | None = None) -> Sequence[Buffer]:
    """The buffers of a graph's inputs and activations, in the order of their first steps.

    Pass `table` to use an inference for other input sizes than the displayed ones.
    """
    if not graph.nodes:
        return []
    table = table or graph.analyse()
    facts, fused = table.facts, fused_ports(graph, table)
    holding = {v: Buffer(v, _fact(v, table), 0, v.producer.index if v.producer else 0) for v in graph.inputs}
    found = list(holding.values())
    made_weights: set[Value] = set()
    is_plain: dict[int, bool] = {}  # by the identity of an operator
    # This loop runs for each layer of every summary, so the usual layer passes through it without a call.
    for step, node in enumerate(graph.nodes):
        inputs, outputs = fused[node] if fused and node in fused else (node.inputs, node.outputs)
        read = None
        for value in inputs:
            if (buffer := holding.get(value)) is not None:
                buffer.last, read = step, buffer
        shared = None
        if read is None or len(outputs) > 1 or node.in_place or not is_plain.get(id(node.operator)):
            kind = _FUSED if node in fused else node.kind
            if kind == "fork" and len(inputs) == 1 and read is not None:
                shared = read
            else:
                if id(node.operator) not in is_plain:
                    is_plain[id(node.operator)] = _is_plain(node.operator)
                lowered = table.layers[step] if step < len(table.layers) else _NOT_LOWERED
                if kind == "constant" or (read is None and _makes_weights(inputs, lowered, made_weights)):
                    made_weights.update(outputs)
                    continue
                if forked := _forked_input(node, kind, lowered):
                    shared = holding.get(forked)
                if shared is None and node.in_place and kind != _FUSED:
                    _overwrite_inputs(node, table, holding)
        for value in outputs:
            if value.absent or value in holding:
                continue
            if shared is None:
                holding[value] = buffer = Buffer(value, facts.get(value) or _fact(value, table), step, step)
                found.append(buffer)
            else:
                holding[value] = shared
    for value in graph.outputs:
        if value in holding:
            holding[value].last = len(graph.nodes) - 1
    return found


def _fact(value: Value, table: Table[Lowered]) -> Fact:
    return table.facts.get(value) or Fact(value.stored_shape, value.stored_dtype, value.stored_axes)


def _is_plain(operator: Operator | None) -> bool:
    """Whether no layer of this operator can be a constant, a fork or an output."""
    if operator is None:
        return True
    return _SPECIAL_KINDS.isdisjoint(
        [operator.kind, *(operator.kind_from.kinds.values() if operator.kind_from else ())]
    )


def _overwrite_inputs(node: Node, table: Table[Lowered], holding: dict[Value, Buffer]) -> None:
    """Gives each output of an in-place layer the buffer of its input, if their sizes are equal."""
    for source, value in zip(node.inputs, node.outputs, strict=False):
        if source in holding and not value.absent and _is_same_size(_fact(source, table), _fact(value, table)):
            holding.setdefault(value, holding[source])


def _makes_weights(inputs: Sequence[Value], lowered: Lowered, made_weights: Container[Value]) -> bool:
    """Whether a layer computes only from constants. A source of run-time data, such as random numbers, does not."""
    if inputs:
        return all(value.absent or value.constant or value in made_weights for value in inputs)
    if lowered.inexact or not lowered.outputs:
        return False
    return all(step.inputs or isinstance(step.op, Constant) for step in lowered.steps)


def _forked_input(node: Node, kind: str, lowered: Lowered) -> Value | None:
    """The input whose buffer all outputs share. A plain identity or dropout is taken to copy, unless in place."""
    if node.inputs and kind in ("fork", "output"):
        return node.inputs[0]
    if kind == _FUSED or len(node.outputs) < 2 or lowered.inexact:
        return None
    sources = {_unchanged_input(slot, lowered) for slot in lowered.outputs}
    source = sources.pop() if len(sources) == 1 else None
    return None if source is None else node.inputs[source]


def _unchanged_input(slot: Slot | None, lowered: Lowered) -> int | None:
    """The index of the input that a slot holds unchanged."""
    while slot and slot.source == "step" and isinstance(lowered.steps[slot.index].op, Identity):
        slot = lowered.steps[slot.index].inputs[0]
    return slot.index if slot and slot.source == "input" else None


def _is_same_size(one: Fact, other: Fact) -> bool:
    """Whether two values take the same bytes, whatever numbers their symbolic sizes stand for."""
    return one is other or _bits(one) == _bits(other)


def _bits(fact: Fact) -> int | str | None:
    return None if fact.shape is None else product([*fact.shape, bit_width(fact.dtype)])
