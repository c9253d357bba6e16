"""Operations that run subgraphs, and the functions with which a lowering adds them.

Each function infers the subgraphs (bodies) for its operands' facts. A body takes operands in the order of its `inputs`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec.structs import replace

from netloupe.model import Details, Dim, Fact
from netloupe.model.text import plural
from netloupe.ops.builder import Builder
from netloupe.ops.dims import differs, product, total
from netloupe.ops.errors import ShapeError, UnknownShapeError
from netloupe.ops.layer import Layer
from netloupe.ops.loop_steps import loop_steps
from netloupe.ops.lowered import Body, Slot
from netloupe.ops.op import Inferred, Op, resized
from netloupe.ops.reshaping import as_dim
from netloupe.ops.shapes import axis_index, common_shape, size_along

_MAX_ROUNDS = 3
"""Most times that a loop's body is inferred with more general state shapes, before those count as unknown."""
_ENDLESS = 2**31 - 1


class Control(Op, frozen=True):
    """An operation that runs subgraphs, named as in `Node.subgraphs`. Its outputs and MACs are inferred from them."""

    outputs: tuple[Fact, ...]
    macs: Dim

    def infer(self, *inputs: Fact | None) -> Inferred:
        return Inferred(self.outputs, self.macs)


class Call(Control, frozen=True):
    body: str
    is_setup: bool = False
    """Whether the call runs only once, before the first inference, to initialise variables."""


class If(Control, frozen=True):
    """Runs the branch whose index is the first input. False is 0, and an index out of range picks the last branch."""

    branches: tuple[str, ...]
    operand_counts: tuple[int, ...]
    """How many of the remaining inputs go to each branch, in order."""
    is_for_one_branch: bool = False
    """Whether its outputs and MACs are those of the branch that is expected, and may not hold for another."""


class While(Control, frozen=True):
    """Runs `body` on its inputs, and then on that body's results, for as long as `condition` holds for them."""

    condition: str
    body: str


class Loop(Control, frozen=True):
    """ONNX's Loop. Its inputs are the count, the condition, the states, and then the loop-invariant operands."""

    body: str
    state_count: int


class Scan(Control, frozen=True):
    """ONNX's Scan. Its inputs are the states, the scanned inputs, and then the loop-invariant operands."""

    body: str
    state_count: int
    input_axes: tuple[int, ...]
    output_axes: tuple[int, ...]
    input_directions: tuple[int, ...] = ()
    output_directions: tuple[int, ...] = ()


class ReadState(Op, frozen=True):
    """Reads a variable that persists between inferences. It starts as `first`, as a setup call sets it, or as zeros."""

    name: str
    fact: Fact

    def infer(self, first: Fact | None = None) -> Inferred:
        return Inferred([self.fact])


class WriteState(Op, frozen=True):
    name: str

    def infer(self, x: Fact) -> Inferred:
        return Inferred([])


def _facts(slots: Sequence[Slot | None]) -> list[Fact | None]:
    return [slot.fact if slot else None for slot in slots]


def _inherit_reasons(graph: Builder, *bodies: Body) -> None:
    for body in bodies:
        graph.explain(body.reason)
        graph.inexact(body.inexact)


def _set_runs(layer: Layer, name: str, runs: Literal["maybe", "never"]) -> None:
    layer.bodies[name] = replace(layer.bodies[name], runs=runs)


def call(layer: Layer, graph: Builder, name: str, operands: Sequence[Slot | None]) -> tuple[Slot, ...]:
    body = layer.infer_body(name, _facts(operands))
    _inherit_reasons(graph, body)
    return graph.add_all(Call(body.outputs, body.macs, name), *operands)


def set_up(layer: Layer, graph: Builder, name: str) -> None:
    """Add a call that runs once before the first input. It is not part of an inference, so it has no MACs."""
    _inherit_reasons(graph, layer.infer_body(name, []))
    graph.add_all(Call((), 0, name, is_setup=True))


def choose(
    layer: Layer, graph: Builder, selector: Slot, branches: Mapping[str, Sequence[Slot]], expected: str = ""
) -> tuple[Slot, ...]:
    """Run one of `branches`, each with its own operands. The selector is the branch's index: false is 0.

    `expected` names the branch that callers choose for inputs of these sizes, if any. That branch then gives the shapes
    and MACs.
    """
    if not branches:
        raise UnknownShapeError("it has no branch to follow")
    names = list(branches)
    bodies = [layer.infer_body(name, _facts(branches[name])) for name in names]
    number = as_dim(selector.fact.contents[0]) if selector.fact.contents else None
    if isinstance(number, int):
        taken = names[number if 0 <= number < len(names) else -1]
        for name in names:
            _set_runs(layer, name, "never")
        return call(layer, graph, taken, branches[taken])
    if len({len(body.outputs) for body in bodies}) > 1:
        counts = " and ".join(str(len(body.outputs)) for body in bodies[:8])
        details: Details = {"value": tuple(counts), "unit": "outputs"}
        raise ShapeError(f"its branches need equally many outputs, but have {counts}", "port-count", details=details)
    for name in names:
        _set_runs(layer, name, "maybe")
    _inherit_reasons(graph, *bodies)
    graph.explain("it depends on which branch is taken")
    outputs = tuple(_common(facts) for facts in zip(*(body.outputs for body in bodies), strict=True))
    costs = {body.macs for body in bodies}
    if expected:
        body = bodies[names.index(expected)]
        outputs, costs = tuple(resized(fact, fact.shape) for fact in body.outputs), {body.macs}
    macs, counts_of_operands = costs.pop() if len(costs) == 1 else None, tuple(map(len, branches.values()))
    op = If(outputs, macs, tuple(names), counts_of_operands, bool(expected))
    return graph.add_all(op, selector, *(slot for operands in branches.values() for slot in operands))


def _common(facts: Sequence[Fact]) -> Fact:
    """The most specific fact that holds for all of `facts`."""
    if len(set(facts)) == 1:
        return facts[0]
    shape = common_shape([fact.shape for fact in facts])
    axes = facts[0].axes if shape is not None and len({fact.axes for fact in facts}) == 1 else ""
    return Fact(shape, next((fact.dtype for fact in facts if fact.dtype), None), axes)


def repeated_body(
    layer: Layer, name: str, inputs: Sequence[Fact], carried: Mapping[int, int]
) -> tuple[Body, list[Fact]]:
    """Infer a loop's body for input facts that hold in every iteration. Returns the body and those facts.

    `carried` maps the index of each input that is a state to the index of the output that replaces it.
    """
    graph, facts = layer.node.subgraphs.get(name), list(inputs)
    if graph and not all(i < len(graph.inputs) and o < len(graph.outputs) for i, o in carried.items()):
        ports = f"{len(graph.inputs)} inputs and {len(graph.outputs)} outputs"
        details: Details = {"value": (len(graph.inputs), len(graph.outputs)), "expected": len(carried)}
        raise ShapeError(f"carries {len(carried)} states, but its {name} has {ports}", "port-count", details=details)
    changing = {i: o for i, o in carried.items() if graph and graph.inputs[i] is not graph.outputs[o]}
    for index in changing:
        facts[index] = resized(facts[index], facts[index].shape)
    for attempt in range(_MAX_ROUNDS + 1):
        if attempt == _MAX_ROUNDS:
            facts = [Fact(None, fact.dtype) if index in changing else fact for index, fact in enumerate(facts)]
        body = layer.infer_body(name, facts, is_stale=attempt > 0)
        is_steady = True
        for index, output in changing.items():
            before = body.table.facts[body.graph.inputs[index]]
            assumed = before.shape
            # A symbol that the body gives to an unknown size is not an assumption.
            if assumed and (given := facts[index].shape):
                assumed = tuple(dim if isinstance(dim, int) else own for dim, own in zip(assumed, given, strict=True))
            facts[index] = resized(before, common_shape([assumed, body.outputs[output].shape]))
            is_steady = is_steady and facts[index].shape == assumed
        if is_steady:
            break
    return body, facts


def while_loop(layer: Layer, graph: Builder, condition: str, name: str, states: Sequence[Slot]) -> tuple[Slot, ...]:
    body, facts = repeated_body(layer, name, [slot.fact for slot in states], {i: i for i in range(len(states))})
    test = layer.infer_body(
        condition, facts, is_stale=any(a.shape != b.shape for a, b in zip(facts, states, strict=True))
    )
    graph.explain("it may change from one step of the loop to the next")
    _inherit_reasons(graph, body, test)
    return graph.add_all(While(tuple(facts), product((total((body.macs, test.macs)), None)), condition, name), *states)


def loop(
    layer: Layer,
    graph: Builder,
    name: str,
    count: Slot | None,
    condition: Slot | None,
    states: Sequence[Slot],
    fixed: Sequence[Slot] = (),
) -> tuple[Slot, ...]:
    """Add a `Loop`. Its body takes a counter, the condition, the states and `fixed`, and returns the condition, the
    states, and further outputs, which are stacked.
    """
    subgraph = layer.node.subgraphs.get(name)
    if subgraph is None:
        raise UnknownShapeError(f"its {name} can't be followed")
    parameters, results = len(subgraph.inputs) - len(fixed), len(subgraph.outputs)
    if parameters != 2 + len(states) or results <= len(states):
        ports = f"its {name} has {parameters} inputs and {results} outputs"
        details: Details = {"value": (parameters, results), "count": len(states)}
        message = f"{ports}, but needs a counter, a condition and {plural(len(states), 'state')}"
        raise ShapeError(message, "port-count", details=details)
    counter, flag = (value.stored_shape or () for value in subgraph.inputs[:2])
    controls = [Fact(counter, "int64"), Fact(flag, "bool", contents=(True,))]
    carried = {2 + index: 1 + index for index in range(len(states))}
    body, facts = repeated_body(layer, name, [*controls, *(slot.fact for slot in (*states, *fixed))], carried)
    begins = condition is None or condition.fact.contents == (True,)
    steps = as_dim(count.fact.contents[0]) if begins and count and count.fact.contents else None
    if body.outputs[0].contents != (True,):
        # A Loop without a condition input may ignore the condition that its body returns.
        counted = loop_steps(body, states) if begins and condition else None
        steps = counted if count is None else min(steps, counted) if isinstance(steps, int) and counted else None
    if condition and condition.fact.contents == (False,):
        steps = 0
    if isinstance(steps, int):
        steps = max(steps, 0) if steps < _ENDLESS else None
    if steps == 0:
        _set_runs(layer, name, "never")
    stacked = [_stacked(fact, 0, steps) for fact in body.outputs[1 + len(states) :]]
    _inherit_reasons(graph, body)
    graph.explain("the number of steps is not known until the model runs")
    op = Loop((*facts[2 : 2 + len(states)], *stacked), product((body.macs, steps)), name, len(states))
    return graph.add_all(op, count, condition, *states, *fixed)


def scan(
    layer: Layer,
    graph: Builder,
    name: str,
    states: Sequence[Slot],
    scanned: Sequence[Slot],
    fixed: Sequence[Slot] = (),
    *,
    input_axes: Sequence[int] = (),
    output_axes: Sequence[int] = (),
    input_directions: Sequence[int] = (),
    output_directions: Sequence[int] = (),
) -> tuple[Slot, ...]:
    """Add a `Scan`. Its body takes the states, a slice of each of `scanned`, and `fixed`, and returns the states and
    further outputs, which are stacked.
    """
    axes = tuple(input_axes) or (0,) * len(scanned)
    if len(axes) != len(scanned):
        details: Details = {"value": len(axes), "expected": len(scanned), "unit": "axes"}
        message = f"has {len(axes)} axes for {len(scanned)} scanned inputs"
        raise ShapeError(message, "invalid-attribute", details=details)
    steps: Dim = None
    slices = []
    for slot, axis in zip(scanned, axes, strict=True):
        shape, length = slot.shape, size_along(slot.shape, axis)
        if differs(steps, length):
            details = {"value": length, "expected": steps}
            raise ShapeError(f"scans inputs of the lengths {steps} and {length}", details=details)
        steps = length if steps is None or isinstance(length, int) else steps
        slices.append(Fact(shape and tuple(dim for i, dim in enumerate(shape) if i != axis % len(shape)), slot.dtype))
    inputs = [*(slot.fact for slot in states), *slices, *(slot.fact for slot in fixed)]
    body, facts = repeated_body(layer, name, inputs, {i: i for i in range(len(states))})
    each_step = body.outputs[len(states) :]
    stack_axes = tuple(output_axes) or (0,) * len(each_step)
    if len(stack_axes) != len(each_step):
        details = {"value": len(stack_axes), "expected": len(each_step), "unit": "axes"}
        message = f"has {len(stack_axes)} axes for {len(each_step)} stacked outputs"
        raise ShapeError(message, "invalid-attribute", details=details)
    outputs = (
        *facts[: len(states)],
        *(_stacked(f, axis, steps) for f, axis in zip(each_step, stack_axes, strict=True)),
    )
    _inherit_reasons(graph, body)
    directions = tuple(input_directions), tuple(output_directions)
    op = Scan(outputs, product((body.macs, steps)), name, len(states), axes, stack_axes, *directions)
    return graph.add_all(op, *states, *scanned, *fixed)


def _stacked(fact: Fact, axis: int, steps: Dim) -> Fact:
    if fact.shape is None:
        return Fact(None, fact.dtype)
    axis = axis_index(axis, len(fact.shape) + 1)
    return Fact((*fact.shape[:axis], steps, *fact.shape[axis:]), fact.dtype)
