"""A diff, for people."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import click

from netloupe.analysis.diff import Diff, Match
from netloupe.cli import terminal
from netloupe.cli.diff_ranking import ranking_summary, show_ranking
from netloupe.cli.diff_text import layer_names, match_title, short_name, show_rest
from netloupe.model import Model
from netloupe.model.text import list_some, plural

_MOST_ROWS = 10
_MOST_REASONS = 3
_INDENT = 11
_VERDICT_COLOURS = {"same": "green", "different": "red", "unchecked": "yellow"}


def show_diff(result: Diff, left: Model, right: Model, *, show_all: bool) -> None:
    most = None if show_all else _MOST_ROWS
    terminal.heading(f"{left.name} ({left.format}) → {right.name} ({right.format})", space=False)
    lines = [("Assumed", note) for note in result.notes]
    if result.run:
        from netloupe.cli.diff_run_report import run_lines, show_run

        show_run(result, result.run, most)
        lines += run_lines(result.run)
    if result.moved:
        show_ranking(result.moved, most)
    has_order = left.semantics is not None and right.semantics is not None
    _show_differences(result if has_order or not result.moved else _without_ranked(result), most)
    _show_unchecked(result.unchecked, most)
    summary = diff_summary(result)
    verdict = summary.pop("Result")
    del summary["Unchecked"]  # listed above
    click.echo()
    previous = ""
    for label, text in (*summary.items(), *lines):
        if text:
            terminal.paragraph(text, "" if label == previous else label, indent=_INDENT)
            previous = label
    terminal.paragraph(verdict + _advice(result), "Result", _VERDICT_COLOURS[result.verdict], indent=_INDENT)


def _without_ranked(result: Diff) -> Diff:
    """Bare weights have no place where they first part, and the ranking has told of their values."""
    ranked = {(each.match, each.comparison.name) for each in result.moved}
    matches = [
        replace(match, changes=[c for c in match.changes if c.kind != "weights" or (match, c.name) not in ranked])
        for match in result.changed
    ]
    return replace(result, matches=matches, first=None)


def _show_differences(result: Diff, most: int | None) -> None:
    if result.first:
        terminal.heading("They first part at")
        _show_match(result.first)
    rest = [match for match in result.changed if match is not result.first]
    if rest:
        terminal.heading("Also changed")
        for match in rest[:most]:
            _show_match(match)
        show_rest(len(rest), most)
    for title, sign, colour, nodes in (("Removed", "-", "red", result.removed), ("Added", "+", "green", result.added)):
        if nodes:
            terminal.heading(title)
            for node in nodes[:most]:
                terminal.paragraph(layer_names([node]), f"  {sign} ", colour, indent=4)
            show_rest(len(nodes), most)


def _show_match(match: Match) -> None:
    if not match.changes:
        text = f"{layer_names(match.left or match.right)}, which was {'removed' if match.left else 'added'}"
        terminal.paragraph(text, "  ~ ", "yellow", indent=4)
        return
    terminal.paragraph(match_title(match), "  ~ ", "yellow", indent=4)
    for change in match.changes:
        if change.kind == "wiring":
            change = change._replace(left=short_name(change.left), right=short_name(change.right))
        terminal.paragraph(str(change), f"      {change.kind}", indent=17)


def _by_reason(unchecked: Sequence[Match]) -> list[tuple[str, list[Match]]]:
    """The most common reason first."""
    groups: dict[tuple[str, str], list[Match]] = defaultdict(list)
    for match in unchecked:
        groups[match.uncompared_part, match.uncompared].append(match)
    ordered = sorted(groups.items(), key=lambda group: -len(group[1]))
    return [(f"{part} of {plural(len(matches), 'layer')}: {why}", matches) for (part, why), matches in ordered]


def _show_unchecked(unchecked: Sequence[Match], most: int | None) -> None:
    groups = _by_reason(unchecked)
    if groups:
        terminal.heading("Not checked")
    for reason, matches in groups[:most]:
        terminal.paragraph(reason, "  ? ", "yellow", indent=4)
        names = [
            short_name((match.left or match.right)[0].name) if match.left or match.right else match_title(match)
            for match in matches
        ]
        terminal.paragraph(list_some(names, 5 if most else len(names)), indent=6)
    show_rest(len(groups), most)


def _unchecked_summary(unchecked: Sequence[Match]) -> str:
    groups = _by_reason(unchecked)
    texts = [reason for reason, _ in groups[:_MOST_REASONS]]
    if rest := sum(len(matches) for _, matches in groups[_MOST_REASONS:]):
        texts.append(f"parts of {plural(rest, 'more layer')}")
    return "; ".join(texts)


def _verdict(result: Diff) -> str:
    outputs = result.run.outputs if result.run else ()
    if result.verdict == "different":
        counts = f"{len(result.changed):,} changed, {len(result.removed):,} removed, {len(result.added):,} added"
        failed = sum(bool(output.failure) for output in outputs)
        grounds = [counts] * bool(result.changed or result.removed or result.added)
        grounds += [f"{_some_outputs(failed, len(outputs))} failed"] * bool(failed)
        return f"different: {'; '.join(grounds)}"
    if result.verdict == "same":
        return "no difference"
    parts = Counter(match.uncompared_part for match in result.unchecked)
    texts = [f"the {part} of {plural(count, 'layer')} were not checked" for part, count in parts.items()]
    if unmeasured := sum(bool(output.unmeasured) for output in outputs):
        texts.append(f"{_some_outputs(unmeasured, len(outputs))} could not be measured")
    return f"not fully checked: {'; '.join(texts) or 'there is no output to measure'}"


def _some_outputs(count: int, total: int) -> str:
    return "the output" if total == 1 else f"{count:,} of {total:,} outputs"


def _advice(result: Diff) -> str:
    ranking = result.run.ranking if result.run and result.verdict == "same" else ()
    if suspects := sum(match.accuracy.is_suspect for match in ranking if match.accuracy):
        return f". The outputs pass in spite of {plural(suspects, 'layer')} marked above."
    if result.verdict != "unchecked":
        return ""
    has_ranges = not result.run and any(match.uncompared_part == "ranges" for match in result.unchecked)
    return (
        ". --run checks ranges; --allow-unchecked accepts this." if has_ranges else ". --allow-unchecked accepts this."
    )


def diff_summary(result: Diff) -> dict[str, str]:
    """The closing lines by their labels. Those with nothing to say are empty."""
    matches = [match for match in result.matches if match.left and match.right]
    fused = sum(len(m.left) != len(m.right) and all(c.kind != "op" for c in m.changes) for m in matches)
    agreeing = [entry for match in result.matches for entry in match.weights if not entry.is_changed]
    worst = min((entry.snr for entry in agreeing), default=math.inf)
    stored = Counter(f"{e.left_dtype} → {e.right_dtype}" for e in agreeing if e.left_dtype != e.right_dtype)
    closeness = "exactly" if math.isinf(worst) else f"within rounding (worst signal to noise {worst:.0f} dB)"
    plumbing = Counter(node.op for node in result.seen_through).most_common()
    agree = "agrees" if len(agreeing) == 1 else "agree"
    return {
        "Layers": f"{len(matches):,} matched" + (f", {fused:,} of them fused" if fused else ""),
        "Weights": f"{plural(len(agreeing), 'tensor')} {agree} {closeness}" if agreeing else "",
        "Moved": ranking_summary(result.moved),
        "Storage": ", ".join(f"{count:,} {types}" for types, count in stored.items()),
        "Unchecked": _unchecked_summary(result.unchecked),
        "Ignored": list_some([f"{op}×{count:,}" for op, count in plumbing], 8),
        "Result": _verdict(result),
    }
