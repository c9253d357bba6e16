"""The findings of reading a program."""

from __future__ import annotations

from collections.abc import Hashable

from netloupe.model import Code, Details, Finding, Node, Severity


class Problems:
    """A damaged file has the same fault many times over, so only the first of each kind is reported."""

    def __init__(self, findings: list[Finding]) -> None:
        self._findings = findings
        self._reported: set[Hashable] = set()

    def add(
        self,
        kind: Hashable,
        severity: Severity,
        code: Code,
        message: str,
        node: Node | None = None,
        details: Details | None = None,
    ) -> None:
        if kind not in self._reported:
            self._reported.add(kind)
            self._findings.append(Finding(severity, code, message, node, details))
