"""Merging the problems that inference reports for each layer into one finding for each cause."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from netloupe.model import Finding, Graph, Node, Value
from netloupe.model.facts import Table
from netloupe.model.text import list_some
from netloupe.ops import Lowered
from netloupe.ops.errors import BroadcastError

_FROM_SHAPES = ("shape-mismatch", "window-too-large", "group-mismatch", "weight-shape")


def findings_by_cause(graph: Graph, table: Table[Lowered]) -> list[Finding]:
    """The table's findings, merged by cause. A fault that repeats in layers of one type is reported at the first."""
    custom_sources, constants = _after_custom_layers(graph, table), _made_of_constants(graph)
    causes: dict[Hashable, tuple[list[Finding], list[Value]]] = {}
    for finding in table.findings:
        custom = custom_sources.get(finding.node) if finding.node and finding.code in _FROM_SHAPES else None
        if custom and finding.severity == "error":
            hint = f"This rests on the size that the file states for {custom.name}, which {custom.op} may overrule."
            finding = finding._replace(severity="warning", message=f"{finding.message.partition('. ')[0]}. {hint}")
        cause, operands = _cause(finding, table, constants)
        causes.setdefault((finding.severity, finding.code, cause), ([], operands))[0].append(finding)
    return [merged(findings, operands) for findings, operands in causes.values()]


def _cause(finding: Finding, table: Table[Lowered], constants: set[Value]) -> tuple[Hashable, list[Value]]:
    """The key by which a finding is merged with others, and the constant operands that could not be broadcast.

    Such a constant counts as one cause, whatever shape it is combined with.
    """
    node = finding.node
    problem = table.layers[node.index].problem if node else None
    if node is None or problem is None or problem.code != finding.code:
        return (node and node.op, finding.message), []
    is_broadcast = isinstance(problem, BroadcastError)
    operands = [value for value in node.inputs if is_broadcast and (value.constant or value in constants)]
    inputs = (operands or node.inputs) if finding.code == "shape-mismatch" else ()
    shapes = tuple(table.facts[value].shape for value in inputs if not value.absent)
    return (node.op, "" if operands else str(problem), shapes), operands


def merged(findings: Sequence[Finding], operands: Sequence[Value] = ()) -> Finding:
    """Merge findings that have one cause into the first, whose message then lists the other layers."""
    first = findings[0]
    others = dict.fromkeys(finding.node for finding in findings if finding.node is not first.node)
    names = [node.name for node in others if node]
    if not names:
        return first
    cause, _, hint = first.message.partition(". ")
    if not hint and operands:
        hint = f"{operands[0].name} is made of constants: was it converted wrongly, or for another input size?"
    count = "1 more layer has" if len(names) == 1 else f"{len(names):,} more layers have"
    message = f"{cause.removesuffix('.')}; {count} the same fault: {list_some(names)}"
    details = {**first.details, "layers": len(names) + 1}
    return first._replace(message=f"{message}. {hint}" if hint else message, details=details)


def _made_of_constants(graph: Graph) -> set[Value]:
    made: set[Value] = set()
    for node in graph.nodes:
        if node.kind == "constant" or (node.inputs and all(value.constant or value in made for value in node.inputs)):
            made.update(node.outputs)
    return made


def _after_custom_layers(graph: Graph, table: Table[Lowered]) -> dict[Node, Node]:
    """Map each layer whose input sizes derive from a stored shape of an unknown operator to that operator's layer."""
    sources: dict[Value, Node] = {}
    custom_sources = {}
    for node in graph.nodes:
        source = next((sources[value] for value in node.inputs if value in sources), None)
        if node.operator is None:
            sources.update(
                (value, node) for value in node.outputs if value.stored_shape is not None and value not in table.resized
            )
        elif source:
            custom_sources[node] = source
            sources.update(dict.fromkeys(node.outputs, source))
    return custom_sources
