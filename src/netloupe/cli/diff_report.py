"""A diff, for people and for programs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from netloupe.analysis.diff import Diff, Match
from netloupe.cli import terminal
from netloupe.model import Model, Node
from netloupe.model.text import list_some, plural

_MOST_ROWS = 10
_MOST_REASONS = 3
_INDENT = 11


def diff_record(result: Diff, left: Model, right: Model) -> dict[str, Any]:
    return {
        "left": left.name,
        "right": right.name,
        "same": not result,
        "first": result.first and _match_record(result.first),
        "matches": [_match_record(match) for match in result.matches],
        "removed": _node_records(result.removed),
        "added": _node_records(result.added),
    }


def _node_records(nodes: Sequence[Node]) -> list[dict[str, Any]]:
    return [{"name": node.name, "op": node.op, "position": node.index} for node in nodes]


def _match_record(match: Match) -> dict[str, Any]:
    return {
        "left": _node_records(match.left),
        "right": _node_records(match.right),
        "changes": [change._asdict() for change in match.changes],
        "weights": [comparison._asdict() for comparison in match.weights],
        "uncompared": match.uncompared or None,
    }


def show_diff(result: Diff, left: Model, right: Model, *, show_all: bool) -> None:
    most = None if show_all else _MOST_ROWS
    terminal.heading(f"{left.name} ({left.format}) → {right.name} ({right.format})", space=False)
    if result.first:
        terminal.heading("They first part at")
        _show_match(result.first)
    rest = [match for match in result.changed if match is not result.first]
    if rest:
        terminal.heading("Also changed")
        for match in rest[:most]:
            _show_match(match)
        _show_rest(len(rest), most)
    for title, sign, colour, nodes in (("Removed", "-", "red", result.removed), ("Added", "+", "green", result.added)):
        if nodes:
            terminal.heading(title)
            for node in nodes[:most]:
                terminal.paragraph(_names([node]), f"  {sign} ", colour, indent=4)
            _show_rest(len(nodes), most)
    click.echo()
    for label, text in diff_summary(result).items():
        if text:
            terminal.paragraph(text, label, indent=_INDENT)


def _show_rest(count: int, most: int | None) -> None:
    if most is not None and count > most:
        terminal.paragraph(f"and {count - most:,} more; --all lists them", indent=2)


def _names(nodes: Sequence[Node]) -> str:
    return f"{nodes[0].name} ({' + '.join(node.op for node in nodes)})" if nodes else ""


def _show_match(match: Match) -> None:
    ours, theirs = _names(match.left), _names(match.right)
    if not match.changes:
        terminal.paragraph(f"{ours or theirs}, which was {'removed' if ours else 'added'}", "  ~ ", "yellow", indent=4)
        return
    title = f"{ours} → {theirs}" if ours and theirs and ours != theirs else ours or theirs or "the model"
    terminal.paragraph(title, "  ~ ", "yellow", indent=4)
    for change in match.changes:
        terminal.paragraph(str(change), f"      {change.kind}", indent=17)


def _unchecked(matches: Sequence[Match]) -> str:
    reasons = Counter((match.uncompared_part, match.uncompared) for match in matches if match.uncompared).most_common()
    texts = [f"{part} of {plural(count, 'layer')}: {why}" for (part, why), count in reasons[:_MOST_REASONS]]
    if rest := sum(count for _, count in reasons[_MOST_REASONS:]):
        texts.append(f"parts of {plural(rest, 'more layer')}, which --json lists")
    return "; ".join(texts)


def diff_summary(result: Diff) -> dict[str, str]:
    """The closing lines by their labels. Those with nothing to say are empty."""
    matches = [match for match in result.matches if match.left and match.right]
    fused = sum(len(m.left) != len(m.right) and all(c.kind != "op" for c in m.changes) for m in matches)
    agreeing = [entry for match in result.matches for entry in match.weights if not entry.is_changed]
    worst = min((entry.snr for entry in agreeing), default=math.inf)
    stored = Counter(f"{e.left_dtype} → {e.right_dtype}" for e in agreeing if e.left_dtype != e.right_dtype)
    closeness = "exactly" if math.isinf(worst) else f"within their storage (worst signal to noise {worst:.0f} dB)"
    counts = f"{len(result.changed):,} changed, {len(result.removed):,} removed, {len(result.added):,} added"
    plumbing = Counter(node.op for node in result.seen_through).most_common()
    return {
        "Layers": f"{len(matches):,} matched" + (f", {fused:,} of them fused" if fused else ""),
        "Weights": f"{plural(len(agreeing), 'tensor')} agree {closeness}" if agreeing else "",
        "Storage": ", ".join(f"{count:,} {types}" for types, count in stored.items()),
        "Unchecked": _unchecked(result.matches),
        "Ignored": list_some([f"{op}×{count:,}" for op, count in plumbing], 8),
        "Result": counts if result else "no difference",
    }
