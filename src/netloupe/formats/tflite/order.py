"""Whether the operators come in an order in which they can run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.model import Finding, Node, Value


def read_too_early(nodes: Sequence[Node], inputs: Sequence[Value]) -> list[Finding]:
    """Report a value that is read before it is written, in the file's order. A cycle is left for `check` to report."""
    pending = {value: node for node in reversed(nodes) for value in node.outputs if not value.absent}
    for node in nodes:
        for value in node.inputs:
            if value in pending and value.constant is None and value not in inputs:
                if _depends_on(pending[value], node, pending):
                    return []
                message = f"reads {value.name} before any layer writes it. Are the layers in the wrong order?"
                return [Finding("error", "undefined-value", message, node)]
        for value in node.outputs:
            pending.pop(value, None)
    return []


def _depends_on(start: Node, goal: Node, writers: Mapping[Value, Node]) -> bool:
    reached, seen = [start], {start}
    for node in reached:
        sources = {writers[value] for value in node.inputs if value in writers} - seen
        seen |= sources
        reached += sources
    return goal in seen
