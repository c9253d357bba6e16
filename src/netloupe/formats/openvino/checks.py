"""What OpenVINO refuses when it reads a model, besides sizes that do not fit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from netloupe.catalog import Operator, kinds
from netloupe.formats.openvino.catalog import NEWEST_OPSET, OperatorExtra
from netloupe.model import Details, Finding, Graph, Node

_ONCE_EXTENSIONS = ("GRUCell", "RNNCell", "Proposal", "ExperimentalDetectron")
"""Operators that the runtime takes from opset 6 if their version is "extension" or "experimental"."""
_OF_ONE_TYPE = (kinds.BINARY - {"where"}) | {"concat", "matmul", "einsum", "convolution", "deconvolution"}


def refusals(graphs: Sequence[Graph], faulty: set[Node | None]) -> Iterator[Finding]:
    nodes = [node for graph in graphs for node in graph.nodes if node.operator and node.operator.rule != "early"]
    variables = {node.attributes.get("variable_id") for node in nodes if node.kind == "read_variable"}
    alike: dict[tuple[str, str], list[Finding]] = {}
    for node in nodes:
        if node in faulty or node.operator is None:
            continue
        if finding := _opset_fault(node, node.operator) or _type_fault(node) or _variable_fault(node, variables):
            alike.setdefault((node.op, finding.message), []).append(finding)
    for first, *others in alike.values():
        faulty.update(finding.node for finding in others if finding.severity == "error")
        message = f"{first.message} So do {len(others):,} more layers." if others else first.message
        yield first._replace(message=message, details={**first.details, "layers": len(others) + 1})


def _opset_fault(node: Node, operator: Operator) -> Finding | None:
    opset, extra = node.attributes.get("opset"), OperatorExtra.of(operator)
    details: Details = {"value": opset}
    if operator.fork:
        return Finding("error", "outdated-format", f"has a type that exists only in {operator.fork}.", node)
    if opset is None:
        return Finding("error", "opset-mismatch", 'names no opset, as version="opset1" does.', node)
    if not isinstance(opset, int):
        if opset in ("extension", "experimental") and operator.name.startswith(_ONCE_EXTENSIONS):
            return None
        message = f"comes from {opset:.60}, which is no opset of OpenVINO's own, and so needs an extension."
        return Finding("warning", "opset-mismatch", message, node, details)
    if opset > NEWEST_OPSET:
        message = f"comes from opset {opset}, and is read as if it came from opset {NEWEST_OPSET}."
        return Finding("warning", "opset-mismatch", message, node, {**details, "limit": NEWEST_OPSET})
    if not extra.since <= opset <= (extra.until or NEWEST_OPSET):
        when = f"came with opset {extra.since}" if opset < extra.since else f"ends with opset {extra.until}"
        return Finding("error", "opset-mismatch", f"names opset {opset}, but {node.op} {when}.", node, details)
    return None


def _type_fault(node: Node) -> Finding | None:
    if node.kind not in _OF_ONE_TYPE or node.op == "BinaryConvolution":
        return None
    operands = node.inputs[:2] if node.kind == "deconvolution" else node.inputs
    dtypes = list(dict.fromkeys(filter(None, (value.dtype for value in operands))))
    if len(dtypes) < 2:
        return None
    message = f"needs inputs of one element type, but gets {dtypes[0]} and {dtypes[1]}."
    return Finding("error", "type-mismatch", message, node, {"value": dtypes[1], "expected": dtypes[0]})


def _variable_fault(node: Node, variables: set[object]) -> Finding | None:
    name = node.attributes.get("variable_id")
    if node.kind != "assign_variable" or name in variables:
        return None
    return Finding("error", "undefined-value", f"sets the variable {name!s:.200}, which no ReadValue reads.", node)
