"""From what the shape rules report, layer by layer, to one finding for each cause."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence

from netloupe.model import Finding, Graph, Node, Value
from netloupe.model.text import list_some

_FROM_SHAPES = ("shape-mismatch", "window-too-large", "group-mismatch", "weight-shape")
INPUTS_REMARK = " (it reads "
"""What follows it in a message names the layer's inputs, and is no part of the cause."""


def findings_by_cause(graph: Graph) -> list[Finding]:
    """A fault that layers of one type repeat, as the blocks of a network do, is given for the first of them."""
    doubts, constants = _after_custom_layers(graph), _made_of_constants(graph)
    causes: dict[Hashable, list[Finding]] = {}
    for finding in graph.findings:
        custom = doubts.get(finding.node) if finding.node and finding.code in _FROM_SHAPES else None
        if custom and finding.severity == "error":
            cure = f"This rests on the size that the file states for {custom.name}, which {custom.op} may overrule."
            finding = finding._replace(severity="warning", message=f"{finding.message.partition('. ')[0]}. {cure}")
        causes.setdefault(_cause(finding, constants), []).append(finding)
    return [_merged(findings, constants) for findings in causes.values()]


def _cause(finding: Finding, constants: set[Value]) -> Hashable:
    """A constant of the wrong shape is the same fault whatever size it meets. Else all sizes must be the same."""
    words = finding.message.partition(INPUTS_REMARK)[0]
    inputs = finding.node.inputs if finding.node else ()
    if operands := _constant_operands(finding, constants):
        words, inputs = re.sub(r"\d+", "", words), operands
    shapes = tuple(value.current_shape for value in inputs) if finding.code == "shape-mismatch" else ()
    return finding.severity, finding.code, finding.node and finding.node.op, words, shapes


def _constant_operands(finding: Finding, constants: set[Value]) -> list[Value]:
    """Those of a layer that has failed to broadcast. Of a constant such as a new shape, the values matter instead."""
    if finding.node is None or not finding.message.startswith("can't broadcast"):
        return []
    return [value for value in finding.node.inputs if value.constant or value in constants]


def _merged(findings: Sequence[Finding], constants: set[Value]) -> Finding:
    first = findings[0]
    others = dict.fromkeys(finding.node for finding in findings if finding.node is not first.node)
    names = [node.name for node in others if node]
    if not names:
        return first
    cause, _, cure = first.message.partition(". ")
    if not cure and (operands := _constant_operands(first, constants)):
        cure = f"{operands[0].name} is made of constants: was it converted wrongly, or for another input size?"
    count = "1 more layer has" if len(names) == 1 else f"{len(names):,} more layers have"
    message = f"{cause.removesuffix('.')}; {count} the same fault: {list_some(names)}"
    return first._replace(message=f"{message}. {cure}" if cure else message)


def _made_of_constants(graph: Graph) -> set[Value]:
    made: set[Value] = set()
    for node in graph.nodes:
        if node.kind == "constant" or (node.inputs and all(value.constant or value in made for value in node.inputs)):
            made.update(node.outputs)
    return made


def _after_custom_layers(graph: Graph) -> dict[Node, Node]:
    """The layers whose input sizes go back to what is stored for a layer of unknown type, each with that layer."""
    sources: dict[Value, Node] = {}
    doubts = {}
    for node in graph.nodes:
        source = next((sources[value] for value in node.inputs if value in sources), None)
        if node.operator is None:
            sources.update((value, node) for value in node.outputs if value.shape is not None)
        elif source:
            doubts[node] = source
            sources.update(dict.fromkeys(node.outputs, source))
    return doubts
