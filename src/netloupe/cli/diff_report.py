"""The terminal report of a diff."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import click

from netloupe.analysis.diff import Diff, Match
from netloupe.cli import terminal
from netloupe.cli.diff_ranking import show_ranking
from netloupe.cli.diff_text import layer_names, match_title, short_name, show_rest
from netloupe.model import Model
from netloupe.model.text import list_some, plural
from netloupe.render.diff_summary import diff_summary, group_by_reason

_MAX_ROWS = 10
_INDENT = 11
_VERDICT_COLOURS = {"same": "green", "different": "red", "unchecked": "yellow"}


def show_diff(result: Diff, left: Model, right: Model, *, show_all: bool) -> None:
    most = None if show_all else _MAX_ROWS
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
    """The diff without the weight changes that the ranking lists. Weights-only files have no first difference."""
    ranked = {(each.match, each.comparison.name) for each in result.moved}
    matches = [
        replace(match, changes=[c for c in match.changes if c.kind != "weights" or (match, c.name) not in ranked])
        for match in result.changed
    ]
    return replace(result, matches=matches, first=None)


def _show_differences(result: Diff, most: int | None) -> None:
    if result.first:
        terminal.heading("First difference")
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


def _show_unchecked(unchecked: Sequence[Match], most: int | None) -> None:
    groups = group_by_reason(unchecked)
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
