"""The findings of reading a program."""

from __future__ import annotations

from collections.abc import Hashable

from netloupe.model import Code, Details, Finding, Node, Severity


class Problems:
    """Collects findings, keeping only the first of each kind, since a damaged file repeats the same fault."""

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
