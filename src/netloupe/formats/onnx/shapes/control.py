"""Layers that run other graphs: they hand their inputs' shapes to a body, and take its results back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from netloupe.catalog import kinds
from netloupe.formats.onnx.body import Body
from netloupe.formats.onnx.opsets import opset_of
from netloupe.formats.onnx.shapes.operands import contents, dims_at, number_at, operand, required
from netloupe.formats.onnx.shapes.sequences import NO_SHAPE
from netloupe.model import Dim, Graph, Node, Shape, Unknown, Value
from netloupe.model.shape import conflicts, merge
from netloupe.rules import Outcome, Rule, ShapeError, UnknownShapeError
from netloupe.rules.dims import axis_index

_VARIES = "it changes from one step of the loop to the next"
_ENDLESS = 2**31 - 1


def _body(node: Node, name: str = "body") -> Body:
    body = node.subgraphs.get(name)
    if not isinstance(body, Body):
        raise UnknownShapeError(f"it has no {name} to follow")
    for outer, inner in body.captures:
        _hand_over(outer, inner)
    return body


def _hand_over(outer: Value, inner: Value) -> None:
    _hand_over_shape(outer, inner, outer.current_shape)
    inner.contents, inner.current_axes = outer.contents, outer.current_axes
    if inner.constant is None and outer.constant is not None:
        inner.contents = contents(outer)


def _hand_over_shape(outer: Value, inner: Value, shape: Shape | None) -> None:
    inner.is_resized = outer.is_resized or conflicts(inner.stored_shape, shape)
    inner.current_shape = shape if inner.is_resized else merge(shape, inner.stored_shape)
    inner.current_dtype = inner.current_dtype or outer.current_dtype
    if inner.current_shape != inner.stored_shape:
        inner.current_origin = "unknown" if inner.current_shape is None else "inferred"
    if inner.current_shape is None or None in inner.current_shape:
        inner.current_unknown = outer.current_unknown


def _macs(body: Graph, steps: Dim = 1) -> int | None:
    counts = [node.current_macs for node in body.nodes]
    if None in counts:
        return None
    each = sum(filter(None, counts))
    return each * steps if isinstance(steps, int) else None if each else 0


def _results(values: Sequence[Value], macs: int | None) -> Outcome:
    """The outputs of a body that runs once."""
    for value in values:
        contents(value)
    shapes, dtypes = [value.current_shape for value in values], [value.current_dtype for value in values]
    return Outcome(shapes, macs, dtypes=dtypes, contents=[value.contents for value in values], reason=_reason(values))


def _reason(values: Iterable[Value]) -> str:
    return next((value.current_unknown.reason for value in values if value.current_unknown), "")


def _call(node: Node) -> Outcome:
    body = _body(node)
    for index, parameter in enumerate(body.parameters):
        if argument := operand(node, index):
            _hand_over(argument, parameter)
        else:
            parameter.absent = True
    body.analyse()
    return _results(body.outputs, _macs(body))


def _if(node: Node) -> Outcome:
    branches = [_body(node, "else_branch"), _body(node, "then_branch")]
    condition = number_at(node, 0)
    for taken, branch in enumerate(branches):
        branch.analyse()
        if condition is None or bool(condition) != taken:
            _excuse(branch, may_run=condition is None)
    if condition is not None:
        return _results(branches[bool(condition)].outputs, _macs(branches[bool(condition)]))
    if len(branches[0].outputs) != len(branches[1].outputs):
        counts = " and ".join(str(len(branch.outputs)) for branch in branches)
        raise ShapeError(f"its branches need equally many outputs, but have {counts}", "port-count")
    pairs = list(zip(branches[0].outputs, branches[1].outputs, strict=True))
    costs = {_macs(branch) for branch in branches}
    return Outcome(
        [_either(a.current_shape, b.current_shape) for a, b in pairs],
        costs.pop() if len(costs) == 1 else None,
        dtypes=[a.current_dtype or b.current_dtype for a, b in pairs],
        reason=_reason(value for pair in pairs for value in pair) or "it depends on which branch is taken",
    )


def _excuse(branch: Graph, may_run: bool) -> None:
    """A branch is often written for other shapes than these, and does no harm unless it is taken."""
    for graph in branch.with_bodies():
        graph.findings[:] = [finding._replace(severity="warning") for finding in graph.findings if may_run]


def _either(first: Shape | None, second: Shape | None) -> Shape | None:
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple(a if a == b else None for a, b in zip(first, second, strict=True))


def _loop(node: Node) -> Outcome:
    body = _body(node)
    if not 2 <= len(body.parameters) <= len(body.outputs) + 1:
        ports = f"{len(body.parameters)} inputs and {len(body.outputs)} outputs"
        raise ShapeError(f"its body has {ports}, but needs a counter, a condition and each state", "port-count")
    counter, condition, *state = body.parameters
    counter.current_dtype, condition.current_dtype = "int64", "bool"
    for value in (counter, condition):
        value.current_shape = value.current_shape or ()
    condition.contents = np.full((1,) * len(condition.current_shape or ()), True, object)
    _run_steps(body, state, body.arguments[2:], body.outputs[1 : 1 + len(state)])
    steps = _loop_steps(node, body)
    if steps == 0:
        _excuse(body, may_run=False)
    return _step_results(body, state, body.outputs[1:], steps, [0] * len(body.outputs))


def _loop_steps(node: Node, body: Body) -> Dim:
    """The count, unless the condition can end the loop sooner."""
    goes_on = contents(body.outputs[0])
    holds = goes_on is not None and goes_on.size == 1 and goes_on.item() is True
    if not holds or (operand(node, 1) and not number_at(node, 1)):
        return None
    steps = (dims_at(node, 0) or [None])[0]
    return (max(steps, 0) if steps < _ENDLESS else None) if isinstance(steps, int) else steps


def _scan(node: Node) -> Outcome:
    body = _body(node)
    if opset_of(node) < 9:
        raise UnknownShapeError("there is no rule for the batched Scan of opset 8")
    count = len(body.parameters) - required(node, "num_scan_inputs")
    axes = node.get("scan_input_axes") or [0] * len(body.parameters[count:])
    steps: Dim = None
    for outer, inner, axis in zip(body.arguments[count:], body.parameters[count:], axes, strict=True):
        shape = outer.current_shape
        if shape is not None:
            axis = axis_index(axis, len(shape))
            if conflicts((steps,), (shape[axis],)):
                raise ShapeError(f"scans inputs of the lengths {steps} and {shape[axis]}")
            steps = shape[axis] if steps is None or isinstance(shape[axis], int) else steps
        _hand_over_shape(outer, inner, shape and shape[:axis] + shape[axis + 1 :])
    state = body.parameters[:count]
    _run_steps(body, state, body.arguments[:count], body.outputs[:count])
    return _step_results(body, state, body.outputs, steps, node.get("scan_output_axes") or [0] * len(body.outputs))


def _run_steps(body: Body, state: Sequence[Value], initial: Sequence[Value], following: Sequence[Value]) -> None:
    """Analyse the first step. Its shapes hold for all, except where they follow from a state that changes shape."""
    if not len(initial) == len(state) == len(following):
        counts = f"gives {len(initial)} states to a body that takes {len(state)} and returns {len(following)}"
        raise ShapeError(counts, "port-count")
    for outer, inner in zip(initial, state, strict=True):
        _hand_over_shape(outer, inner, outer.current_shape)
    body.analyse()
    feeds: dict[Value, list[Value]] = {}
    for after, before in zip(following, state, strict=True):
        feeds.setdefault(after, []).append(before)
    waiting = [before for after, before in zip(following, state, strict=True) if not _is_steady(before, after)]
    varying, reached = set(waiting), set[Node]()
    while waiting:
        value = waiting.pop()
        readers = [reader for reader in value.consumers if reader not in reached]
        reached.update(readers)
        for later in (*feeds.get(value, ()), *(output for reader in readers for output in reader.outputs)):
            if later not in varying:
                varying.add(later)
                waiting.append(later)
    _forget(body, varying, reached)


def _is_steady(before: Value, after: Value) -> bool:
    """Whether all that the first step assumed of a state holds for the next."""
    return before.current_shape == _either(before.current_shape, after.current_shape)


def _forget(body: Body, values: set[Value], nodes: set[Node]) -> None:
    inner = [graph for node in nodes for child in node.subgraphs.values() for graph in child.with_bodies()]
    nodes = nodes | {node for graph in inner for node in graph.nodes}
    values = values | {v for graph in inner for v in graph.inputs} | {v for node in nodes for v in node.outputs}
    unknown = Unknown(_VARIES, body.parent.name if body.parent else body.name)
    for value in values:
        if value.constant is None:
            value.current_shape, value.current_origin, value.current_axes = None, "unknown", ""
            value.current_unknown, value.contents = unknown, None
    for node in nodes:
        if node.current_macs and (node.subgraphs or node.kind in kinds.PRODUCTS):
            node.current_macs = None


def _step_results(body: Body, state: Sequence[Value], outputs: Sequence[Value], steps: Dim, axes: list[int]) -> Outcome:
    """The final state, and then what each step has put out, stacked."""
    shapes = [value.current_shape for value in state]
    for value, axis in zip(outputs[len(state) :], axes, strict=False):
        shape = value.current_shape
        if shape is not None:
            axis = axis_index(axis, len(shape) + 1)
            shape = (*shape[:axis], steps, *shape[axis:])
        shapes.append(shape)
    reason = _reason([*state, *outputs]) or "the number of steps is not known until the model runs"
    return Outcome(shapes, _macs(body, steps), dtypes=[value.current_dtype for value in outputs], reason=reason)


def _sequence_map(node: Node) -> Outcome:
    body, count = _body(node), len(node.outputs)
    body.analyse()
    return Outcome([None] * count, _macs(body, None), dtypes=["sequence"] * count, reason=NO_SHAPE)


RULES: Mapping[str, Rule] = {"call": _call, "if": _if, "loop": _loop, "scan": _scan, "sequence_map": _sequence_map}
