"""Inference's words for the user: what is wrong with a layer, and why a shape is not known."""

from __future__ import annotations

from netloupe import advice
from netloupe.model import Finding, Node, Unknown, Value, format_shape
from netloupe.model.facts import Table
from netloupe.ops import Lowered, ShapeError

_MOST_NAMED_INPUTS = 4
_MOST_TRACED = 64


def describe_problem(node: Node, problem: ShapeError, table: Table[Lowered]) -> Finding:
    """A message about shapes also says where they come from."""
    names_inputs = problem.code in ("shape-mismatch", "window-too-large") and node.inputs
    inputs = f" (it reads {_describe_inputs(node, table)})" if names_inputs else ""
    cause, stop, cure = str(problem).partition(". ")
    details = dict(problem.details)
    if names_inputs:
        details["input_shapes"] = [
            table.facts[value].shape for value in _present_inputs(node, table)[:_MOST_NAMED_INPUTS]
        ]
    return Finding(problem.severity, problem.code, f"{cause}{inputs}{stop}{cure}", node, details)


def _present_inputs(node: Node, table: Table[Lowered]) -> list[Value]:
    return [value for value in node.inputs if value in table.facts]


def _describe_inputs(node: Node, table: Table[Lowered]) -> str:
    present = _present_inputs(node, table)
    parts = [
        f"{format_shape(table.facts[value].shape)} from {value.producer.name if value.producer else value.name}"
        for value in present[:_MOST_NAMED_INPUTS]
    ]
    return ", ".join(parts) + (f" and {len(present) - len(parts)} more" if len(present) > len(parts) else "")


def why_unknown(node: Node, lowered: Lowered, table: Table[Lowered]) -> Unknown:
    """A layer that has failed gives its own reason. Otherwise an unknown input is the likelier one."""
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
    """Follow the shape arithmetic before a layer back to a size that is open."""
    waiting = list(node.inputs[:_MOST_TRACED])
    for value in waiting:
        if value in table.unknown:
            return f"it follows from the shape of {value.name}, which is not known"
        shape = table.facts[value].shape if value in table.facts else None
        if symbol := next((dim for dim in shape or () if isinstance(dim, str)), None):
            return f"it depends on {symbol}, which is open; {advice.GIVE_INPUT_SIZES}"
        if value.producer and value.producer.auxiliary and len(waiting) < _MOST_TRACED:
            waiting += value.producer.inputs[:_MOST_TRACED]
    return ""
