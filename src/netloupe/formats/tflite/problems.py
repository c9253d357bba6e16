"""Findings that a file may produce thousands of times for one cause."""

from __future__ import annotations

from collections import Counter

from netloupe.model import Code, Details, Finding, Severity


class Problems:
    def __init__(self) -> None:
        self._first: dict[str, Finding] = {}
        self._counts: Counter[str] = Counter()

    def add(self, cause: str, severity: Severity, code: Code, message: str, details: Details | None = None) -> None:
        """Count a problem. Only the first message for each `cause` is kept."""
        self._first.setdefault(cause, Finding(severity, code, message, details=details))
        self._counts[cause] += 1

    def findings(self) -> list[Finding]:
        return [
            first._replace(
                message=f"{first.message} ({more:,} more like it)", details={**first.details, "places": more + 1}
            )
            if more
            else first
            for first, more in ((first, self._counts[cause] - 1) for cause, first in self._first.items())
        ]
