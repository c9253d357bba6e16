"""Subgraphs and variables. A call is inlined; branches and loops become ONNX's If, Loop and Scan."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise

import onnx_ir as ir

from netloupe import ops
from netloupe.convert.emitter import Emits, Emitter, Result, Scope, Written
from netloupe.convert.operands import Computed, Operand, onnx_type
from netloupe.model import Fact

emits = Emits()

_COUNTER, _CONDITION = Fact((), "int64"), Fact((), "bool")


def _scope(out: Emitter) -> Scope:
    assert out.scope is not None
    return out.scope


def parameter(inner: Emitter, fact: Fact) -> Computed:
    value = ir.Value(name=inner.value_names.invent(f"{inner.layer_name}/parameter"))
    inner.describe(value, fact)
    return Computed(Fact(fact.shape, fact.dtype), value)


def subgraph(inner: Emitter, name: str, parameters: Sequence[Computed], results: Sequence[Operand]) -> ir.Graph:
    """Build an ONNX subgraph. Each output goes through an Identity, since it must be a distinct value made inside."""
    outputs = [inner.node("Identity", inner.read(x)) for x in results]
    for value, x in zip(outputs, results, strict=True):
        value.dtype = onnx_type(x.dtype)
    return inner.graph(inner.node_names.invent(f"{inner.layer_name}/{name}"), [x.value for x in parameters], outputs)


def _results(values: Sequence[ir.Value]) -> Sequence[Result]:
    return list(map(Written, values))


def _condition(out: Emitter, x: Operand) -> Operand:
    """A condition as a boolean scalar. A format without booleans gives a number."""
    return out.reshaped(x if x.dtype == "bool" else out.apply(ops.Cast("bool"), x), ())


@emits(ops.Call)
def call(out: Emitter, op: ops.Call, *operands: Operand | None) -> Sequence[Result]:
    return _scope(out).run_body(out, op.body, operands, op.is_setup)[: len(op.outputs)]


@emits(ops.If)
def choose(out: Emitter, op: ops.If, selector: Operand, *operands: Operand) -> Sequence[Result]:
    runs = pairwise([0, *accumulate(op.operand_counts)])
    branches = [(name, operands[start:end]) for name, (start, end) in zip(op.branches, runs, strict=True)]
    selector = out.reshaped(selector, ())

    def from_branch(outer: Emitter, number: int) -> Sequence[Operand]:
        if number == len(branches) - 1:
            return _scope(outer).run_body(outer, *branches[number])
        taken, skipped = outer.for_subgraph(), outer.for_subgraph()
        own = subgraph(taken, branches[number][0], [], _scope(taken).run_body(taken, *branches[number]))
        later = subgraph(skipped, branches[number + 1][0], [], from_branch(skipped, number + 1))
        is_later = selector if selector.dtype == "bool" else outer.binary("not_equal", selector, number)
        values = outer.node_outputs(
            "If", [outer.read(is_later)], len(op.outputs), {"then_branch": later, "else_branch": own}
        )
        return list(map(Computed, op.outputs, values))

    return from_branch(out, 0)


@emits(ops.While)
def while_loop(out: Emitter, op: ops.While, *states: Operand) -> Sequence[Result]:
    def holds(emitter: Emitter, operands: Sequence[Operand]) -> Operand:
        return _condition(emitter, _scope(emitter).run_body(emitter, op.condition, operands)[0])

    inputs = [None, out.read(holds(out, states)), *map(out.read, states)]
    inner = out.for_subgraph()
    parameters = [parameter(inner, fact) for fact in (_COUNTER, _CONDITION, *op.outputs)]
    following = _scope(inner).run_body(inner, op.body, parameters[2:])
    body = subgraph(inner, op.body, parameters, [holds(inner, following), *following])
    return _results(out.node_outputs("Loop", inputs, len(states), {"body": body}))


@emits(ops.Loop)
def loop(
    out: Emitter, op: ops.Loop, count: Operand | None, condition: Operand | None, *operands: Operand
) -> Sequence[Result]:
    states, fixed = operands[: op.state_count], operands[op.state_count :]
    count = out.apply(ops.Cast("int64"), count) if count else None
    inputs = [*(out.read(out.reshaped(x, ())) if x else None for x in (count, condition)), *map(out.read, states)]
    inner = out.for_subgraph()
    parameters = [parameter(inner, fact) for fact in (_COUNTER, _CONDITION, *op.outputs[: op.state_count])]
    goes_on, *results = _scope(inner).run_body(inner, op.body, [*parameters, *fixed])
    body = subgraph(inner, op.body, parameters, [_condition(inner, goes_on), *results])
    return _results(out.node_outputs("Loop", inputs, len(op.outputs), {"body": body}))


@emits(ops.Scan)
def scan(out: Emitter, op: ops.Scan, *operands: Operand) -> Sequence[Result]:
    listed = op.state_count + len(op.input_axes)
    inputs = list(map(out.read, operands[:listed]))
    slices = [
        Fact(tuple(dim for index, dim in enumerate(x.shape) if index != axis % x.rank), x.dtype)
        for x, axis in zip(operands[op.state_count : listed], op.input_axes, strict=True)
    ]
    inner = out.for_subgraph()
    parameters = [parameter(inner, fact) for fact in (*op.outputs[: op.state_count], *slices)]
    body = subgraph(
        inner, op.body, parameters, _scope(inner).run_body(inner, op.body, [*parameters, *operands[listed:]])
    )
    lists = {
        "scan_input_axes": op.input_axes,
        "scan_output_axes": op.output_axes,
        "scan_input_directions": op.input_directions,
        "scan_output_directions": op.output_directions,
    }
    attributes = {
        "body": body,
        "num_scan_inputs": len(slices),
        **{name: list(each) for name, each in lists.items() if any(each)},
    }
    return _results(out.node_outputs("Scan", inputs, len(op.outputs), attributes))


@emits(ops.ReadState)
def read_state(out: Emitter, op: ops.ReadState, first: Operand | None = None) -> Result:
    if first is not None:
        _scope(out).write_state(out, op.name, first, is_setup=True)
    return _scope(out).read_state(out, op.name, op.fact)


@emits(ops.WriteState)
def write_state(out: Emitter, op: ops.WriteState, x: Operand) -> Sequence[Result]:
    _scope(out).write_state(out, op.name, x)
    return []
