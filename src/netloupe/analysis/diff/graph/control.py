"""Inlines subgraphs, so that their layers are matched and compared like any others."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.graph.vertices import Edge, Operand
from netloupe.analysis.diff.graph.writer import Writer
from netloupe.model import Fact
from netloupe.ops.control import Control
from netloupe.ops.lowered import Body


class BodyInput(ops.Op, frozen=True):
    """An input that a loop passes to its body in each step. Its operand is the initial state, or the scanned tensor."""


def inline_control_flow(
    out: Writer,
    op: Control,
    operands: Sequence[Operand],
    facts: Sequence[Fact],
    add_body: Callable[[str, Sequence[Operand]], list[Operand]],
    bodies: Mapping[str, Body],
) -> Sequence[Operand]:
    """Inlines a control-flow layer's bodies. Except for a plain call, it also becomes a vertex that reads them."""
    if isinstance(op, ops.Call) and not op.is_setup:
        return add_body(op.body, operands)
    first = len(out.vertices)

    def body_inputs(name: str, starts: Sequence[Operand]) -> list[Operand]:
        body = bodies[name]
        known = (body.table.facts.get(value, Fact()) for value in body.graph.inputs)
        return [out.add("body input", BodyInput(), [x], [fact])[0] for x, fact in zip(starts, known, strict=False)]

    read: list[Operand]
    if isinstance(op, ops.If):
        ends = accumulate(op.operand_counts, initial=1)
        runs = zip(op.branches, ends, op.operand_counts, strict=False)
        read = [operands[0], *(x for name, at, count in runs for x in add_body(name, operands[at : at + count]))]
        op = replace(op, branches=("",) * len(op.branches), operand_counts=())
    elif isinstance(op, ops.While):
        states = body_inputs(op.body, operands)
        read = [*states, *add_body(op.condition, states), *add_body(op.body, states)]
        op = replace(op, condition="", body="")
    else:
        assert isinstance(op, ops.Loop | ops.Scan | ops.Call)
        count = (
            0 if isinstance(op, ops.Call) else op.state_count + (2 if isinstance(op, ops.Loop) else len(op.input_axes))
        )
        changing = body_inputs(op.body, operands[:count])
        read = [*changing, *add_body(op.body, [*changing, *operands[count:]])]
        op = replace(op, body="")
    # Also read the bodies' writes to variables, since this layer decides whether they happen.
    read += [Edge(vertex, 0, Fact()) for vertex in out.vertices[first:] if not vertex.outputs and not vertex.readers]
    vertex = out.vertex("control", replace(op, outputs=(), macs=0), read, facts)
    for edge in vertex.edges:
        edge.source.readers.append(vertex)
    return [Edge(vertex, port, fact) for port, fact in enumerate(facts)]
