"""Findings about lines of a cfg file. People copy sections, so one mistake often appears in many places."""

from __future__ import annotations

from netloupe.model import Finding, Node


def at_line(finding: Finding, line: int, node: Node | None = None) -> Finding:
    details = {**finding.details, "line": line}
    return finding._replace(message=f"line {line}: {finding.message}", node=node or finding.node, details=details)


def quoted(text: str) -> str:
    """A truncated quotation from the file. Invisible characters are escaped, since they may be the fault."""
    return repr(text if len(text) <= 60 else f"{text[:60]}…")


class Remarks:
    """Collects findings, reporting each only once, at its first place."""

    def __init__(self) -> None:
        self._first: dict[Finding, Finding] = {}
        self._counts: dict[Finding, int] = {}

    def add(self, finding: Finding, line: int, node: Node | None = None) -> None:
        if finding not in self._first:
            self._first[finding] = at_line(finding, line, node)
        self._counts[finding] = self._counts.get(finding, 0) + 1

    def findings(self) -> list[Finding]:
        return [_counted(first, self._counts[finding]) for finding, first in self._first.items()]


def _counted(finding: Finding, count: int) -> Finding:
    if count == 1:
        return finding
    place, _, cause = finding.message.partition(": ")
    message = f"{place} and {count - 1:,} more: {cause}"
    return finding._replace(message=message, details={**finding.details, "places": count})
