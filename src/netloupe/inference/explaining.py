"""The messages of inference: what is wrong with a layer, and why a shape is not known."""

from __future__ import annotations

from netloupe import advice
from netloupe.model import Finding, Node, Unknown, Value, format_shape
from netloupe.model.facts import Table
from netloupe.ops import Lowered, ShapeError

_MAX_NAMED_INPUTS = 4
_MAX_TRACED = 64


def describe_problem(node: Node, problem: ShapeError, table: Table[Lowered]) -> Finding:
    """Turn a layer's ShapeError into a finding. A message about shapes also lists the layer's inputs."""
    names_inputs = problem.code in ("shape-mismatch", "window-too-large") and node.inputs
    inputs = f" (it reads {_describe_inputs(node, table)})" if names_inputs else ""
    cause, stop, hint = str(problem).partition(". ")
    details = dict(problem.details)
    if names_inputs:
        details["input_shapes"] = [
            table.facts[value].shape for value in _present_inputs(node, table)[:_MAX_NAMED_INPUTS]
        ]
    return Finding(problem.severity, problem.code, f"{cause}{inputs}{stop}{hint}", node, details)


def _present_inputs(node: Node, table: Table[Lowered]) -> list[Value]:
    return [value for value in node.inputs if value in table.facts]


def _describe_inputs(node: Node, table: Table[Lowered]) -> str:
    present = _present_inputs(node, table)
    parts = [
        f"{format_shape(table.facts[value].shape)} from {value.producer.name if value.producer else value.name}"
        for value in present[:_MAX_NAMED_INPUTS]
    ]
    return ", ".join(parts) + (f" and {len(present) - len(parts)} more" if len(present) > len(parts) else "")


def why_unknown(node: Node, lowered: Lowered, table: Table[Lowered]) -> Unknown:
    """Why a layer's output is unknown: its own reason if it failed, and otherwise preferably that of an input."""
    if lowered.reason and not lowered.outputs:
        return Unknown(lowered.reason, node.name)
    for value in node.inputs:
        if value in table.unknown:
            return table.unknown[value]
        if value in table.facts and table.facts[value].shape is None:
            return Unknown("no earlier layer writes this value", value.name)
    reason = lowered.reason or _trace_open_size(node, table) or "the size is not fixed until the model runs"
    return Unknown(reason, node.name)


def _trace_open_size(node: Node, table: Table[Lowered]) -> str:
    """Trace the shape arithmetic before a layer back to an unknown or symbolic size, and give that as the reason."""
    waiting = list(node.inputs[:_MAX_TRACED])
    for value in waiting:
        if value in table.unknown:
            return f"it follows from the shape of {value.name}, which is not known"
        shape = table.facts[value].shape if value in table.facts else None
        if symbol := next((dim for dim in shape or () if isinstance(dim, str)), None):
            return f"it depends on {symbol}, which is open; {advice.GIVE_INPUT_SIZES}"
        if value.producer and value.producer.auxiliary and len(waiting) < _MAX_TRACED:
            waiting += value.producer.inputs[:_MAX_TRACED]
    return ""
