"""Grouping findings by cause, so that a fault that many layers share is reported once."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable
from difflib import get_close_matches

from netloupe.model import Finding, Node

_MAX_SUGGESTIONS = 100
"""Most spelling suggestions for a file. Each one compares a name with hundreds of others, which is slow."""


class Causes:
    def __init__(self, explained: Container[Node | None]) -> None:
        """`explained` layers already have an error, so further findings for them are dropped."""
        self._explained = explained
        self.findings: dict[Hashable, list[Finding]] = {}
        self.refused: set[Node | None] = set()
        """The layers that have an error."""
        self._suggestions: dict[tuple[str, str], str] = {}

    def add(self, finding: Finding, cause: Hashable = None) -> None:
        """Record a finding under its cause. Without `cause`, findings with the same message are grouped."""
        key = finding.severity, finding.message if cause is None else cause
        if finding.node is None or finding.node not in self._explained:
            self.findings.setdefault(key, []).append(finding)
        if finding.severity == "error":
            self.refused.add(finding.node)

    def suggestion(self, owner: str, name: str, candidates: Iterable[str]) -> str:
        """A question suggesting the candidate closest to a name that `owner` lacks; empty if none is close."""
        if (owner, name) not in self._suggestions and len(self._suggestions) < _MAX_SUGGESTIONS:
            spellings = {candidate.lower(): candidate for candidate in candidates}
            close = get_close_matches(name[:100].lower(), spellings, 1, cutoff=0.75)
            self._suggestions[owner, name] = f"Did you mean {spellings[close[0]]}?" if close else ""
        return self._suggestions.get((owner, name), "")
