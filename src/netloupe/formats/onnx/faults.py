"""What is wrong with a node in ways that only the reader can see."""

from __future__ import annotations

from netloupe.formats.onnx.catalog import OperatorExtra
from netloupe.limits import Limit
from netloupe.model import Code, Finding, Node, Severity, Value

_MOST_SUGGESTIONS = 100


class Faults:
    """A cause is reported once, however many layers or copies of a function share it."""

    def __init__(self, findings: list[Finding]) -> None:
        self._findings = findings
        self._seen: set[tuple[object, ...]] = set()

    def _is_new(self, *cause: object) -> bool:
        is_new = cause not in self._seen
        self._seen.add(cause)
        return is_new

    def _report(self, severity: Severity, code: Code, message: str, node: Node) -> None:
        self._findings.append(Finding(severity, code, message, node))

    def check_attributes(self, node: Node) -> None:
        if node.operator is None or not OperatorExtra.of(node.operator).standard:
            return
        known = node.operator.attribute_by_name
        for name in node.attributes:
            if name not in known and not name.startswith("__") and self._is_new("attribute", node.op, name):
                from difflib import get_close_matches

                close = get_close_matches(name[:100], known, 1) if len(self._seen) < _MOST_SUGGESTIONS else []
                hint = f"Did you mean {close[0]}?" if close else "Is it from a newer opset?"
                self._report("warning", "unknown-field", f"{node.op} has no attribute {name}. {hint}", node)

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
