"""From what inference reports, layer by layer, to one finding for each cause."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from netloupe.model import Finding, Graph, Node, Value
from netloupe.model.facts import Table
from netloupe.model.text import list_some
from netloupe.ops import Lowered
from netloupe.ops.errors import BroadcastError

_FROM_SHAPES = ("shape-mismatch", "window-too-large", "group-mismatch", "weight-shape")


def findings_by_cause(graph: Graph, table: Table[Lowered]) -> list[Finding]:
    """A fault that layers of one type repeat, as the blocks of a network do, is given for the first of them."""
    doubts, constants = _after_custom_layers(graph, table), _made_of_constants(graph)
    causes: dict[Hashable, tuple[list[Finding], list[Value]]] = {}
    for finding in table.findings:
        custom = doubts.get(finding.node) if finding.node and finding.code in _FROM_SHAPES else None
        if custom and finding.severity == "error":
            cure = f"This rests on the size that the file states for {custom.name}, which {custom.op} may overrule."
            finding = finding._replace(severity="warning", message=f"{finding.message.partition('. ')[0]}. {cure}")
        cause, operands = _cause(finding, table, constants)
        causes.setdefault((finding.severity, finding.code, cause), ([], operands))[0].append(finding)
    return [merged(findings, operands) for findings, operands in causes.values()]


def _cause(finding: Finding, table: Table[Lowered], constants: set[Value]) -> tuple[Hashable, list[Value]]:
    """A constant that can't be broadcast is the same fault whatever size it meets, and is returned too."""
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
    """The first of some findings with one cause, which also counts the layers of the others."""
    first = findings[0]
    others = dict.fromkeys(finding.node for finding in findings if finding.node is not first.node)
    names = [node.name for node in others if node]
    if not names:
        return first
    cause, _, cure = first.message.partition(". ")
    if not cure and operands:
        cure = f"{operands[0].name} is made of constants: was it converted wrongly, or for another input size?"
    count = "1 more layer has" if len(names) == 1 else f"{len(names):,} more layers have"
    message = f"{cause.removesuffix('.')}; {count} the same fault: {list_some(names)}"
    details = {**first.details, "layers": len(names) + 1}
    return first._replace(message=f"{message}. {cure}" if cure else message, details=details)


def _made_of_constants(graph: Graph) -> set[Value]:
    made: set[Value] = set()
    for node in graph.nodes:
        if node.kind == "constant" or (node.inputs and all(value.constant or value in made for value in node.inputs)):
            made.update(node.outputs)
    return made


def _after_custom_layers(graph: Graph, table: Table[Lowered]) -> dict[Node, Node]:
    """The layers whose input sizes go back to what is stored for a layer of unknown type, each with that layer."""
    sources: dict[Value, Node] = {}
    doubts = {}
    for node in graph.nodes:
        source = next((sources[value] for value in node.inputs if value in sources), None)
        if node.operator is None:
            sources.update(
                (value, node) for value in node.outputs if value.stored_shape is not None and value not in table.resized
            )
        elif source:
            doubts[node] = source
            sources.update(dict.fromkeys(node.outputs, source))
    return doubts
