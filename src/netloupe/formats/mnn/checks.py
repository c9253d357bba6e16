"""The layers that MNN has no code for, or that a default CPU build lacks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from netloupe.formats.mnn.catalog import OperatorExtra
from netloupe.model import Code, Finding, Graph, Node, Severity
from netloupe.model.dtypes import is_float

_Fault = tuple[Severity, Code, str]
_BY_BACKEND: dict[str, _Fault] = {
    "nothing": ("error", "runtime-rejects", "MNN has no code for this operator. Convert the model again"),
    "gpu": ("warning", "runtime-rejects", "only MNN's backends for GPUs have code for this operator"),
    "old_builds": (
        "warning",
        "outdated-format",
        "MNN has retired this operator. Build it with MNN_SUPPORT_DEPRECATED_OP, or convert the model again",
    ),
}
_RETIRED_FUNCTIONS = ("DIV", "MAX_TEMP", "MIN_TEMP", "ASUM", "SUMSQ")
_ONLY_OF_INTEGERS = ("LOGICALOR", "LOGICALXOR", "BITWISE_AND", "BITWISE_OR", "BITWISE_XOR", "LEFTSHIFT", "RIGHTSHIFT")


def _fault(node: Node) -> _Fault | None:
    if fault := _BY_BACKEND.get(OperatorExtra.of(node.operator).runs_on):
        return fault
    if node.op == "Reduction" and (function := node.label("operation")) in _RETIRED_FUNCTIONS:
        return "error", "invalid-attribute", f"MNN has no code for the function {function}"
    if node.op == "BinaryOp" and node.inputs:
        function = node.label("opType")
        if function in _RETIRED_FUNCTIONS:
            return "error", "invalid-attribute", f"MNN has no code for the function {function}"
        if function in _ONLY_OF_INTEGERS and is_float(node.inputs[0].dtype):
            return "error", "type-mismatch", f"MNN computes {function} only of integers"
    return None


def refusals(graphs: Sequence[Graph], explained: set[Node | None]) -> list[Finding]:
    """One finding for all layers of one operator that have the same fault."""
    groups: dict[tuple[str, _Fault], list[Node]] = defaultdict(list)
    for node in (node for graph in graphs for node in graph.nodes if node not in explained):
        if fault := _fault(node):
            groups[node.op, fault].append(node)
    findings = []
    for (_, (severity, code, cause)), nodes in groups.items():
        count = f" ({len(nodes):,} layers use it)" if len(nodes) > 1 else ""
        findings.append(Finding(severity, code, f"{cause}{count}.", nodes[0], {"layers": len(nodes)}))
    return findings
