"""Faults of a node that only the reader can see."""

from __future__ import annotations

from netloupe.limits import Limit
from netloupe.model import Code, Finding, Node, Severity, Value


class Faults:
    """Collects the reader's findings. Each cause is reported once, however many layers or function copies share it."""

    def __init__(self, findings: list[Finding]) -> None:
        self._findings = findings
        self._seen: set[tuple[object, ...]] = set()

    def _is_new(self, *cause: object) -> bool:
        is_new = cause not in self._seen
        self._seen.add(cause)
        return is_new

    def _report(self, severity: Severity, code: Code, message: str, node: Node) -> None:
        self._findings.append(Finding(severity, code, message, node))

    def repeated_value(self, node: Node, value: Value) -> None:
        if self._is_new("value", node.name, value.name):
            message = f"writes {value.name}, which is already defined. ONNX needs a new name for each value."
            self._report("error", "repeated-value", message, node)

    def recursion(self, node: Node) -> None:
        if self._is_new("recursion", node.op):
            self._report("error", "cycle", f"the function {node.op} calls itself, which ONNX does not allow", node)

    def not_expanded(self, node: Node, limit: Limit) -> None:
        if self._is_new(limit):
            cause = f"function calls go beyond {limit}"
            self._report("warning", "damaged-file", f"{cause}, so this and later ones have no body or shapes", node)
