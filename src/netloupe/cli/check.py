"""netloupe check"""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any, get_args

import click

from netloupe.analysis.check import check, in_order
from netloupe.analysis.check.amounts import parse_amount
from netloupe.analysis.check.budgets import budget_findings
from netloupe.analysis.check.profile import shipped_profiles
from netloupe.analysis.check.targets import Outcome, check_target, is_target_name, other_choices
from netloupe.cli import terminal
from netloupe.cli.opening import open_model
from netloupe.cli.options import json_option, load_options
from netloupe.cli.records import finding_record, print_json
from netloupe.errors import ModelError, printable
from netloupe.loading import locate
from netloupe.model import Code, Finding
from netloupe.model.text import plural
from netloupe.storage import Source

if TYPE_CHECKING:
    from netloupe.analysis.check.profile.placement import Group, Placement

_MAX_OF_ONE_WARNING = 5
_ABOUT_TARGET = ("no-counterpart", "unknown-target-name")
_ABOUT_PLACES = ("cpu-fallback", "fallback-unknown")
_MAX_LAYERS = 20
_LONGEST_NAME = 80


def _amount(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    try:
        return None if text is None else parse_amount(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _codes(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> set[str]:
    codes = {code.strip() for text in texts for code in text.split(",")}
    if unknown := sorted(codes - set(get_args(Code))):
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(sorted(get_args(Code)))}.")
    return codes


@click.command("check", short_help="Report errors and likely mistakes in a model.")
@click.argument("path", metavar="MODEL")
@click.option("--ignore", multiple=True, metavar="CODE", callback=_codes, help="Ignore findings with this code.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option(
    "--target",
    metavar="NAME|FILE",
    help=f"Fail on layers that a target cannot run. Give a device ({', '.join(shipped_profiles())}), or your own "
    "profile or operator list. With a format's name, only warn about layers that the format lacks.",
)
@click.option("--all-layers", is_flag=True, help="List every layer that falls back to the CPU, not just the first few.")
@click.option("--max-macs", metavar="N", callback=_amount, help="Fail above this many MACs, such as 600M.")
@click.option("--max-parameters", metavar="N", callback=_amount, help="Fail above this many parameters, such as 4.2M.")
@click.option(
    "--max-memory", metavar="BYTES", callback=_amount, help="Fail above this peak activation memory, such as 16MiB."
)
@load_options
@json_option
def command(
    path: str,
    ignore: set[str],
    strict: bool,
    target: str | None,
    all_layers: bool,
    max_macs: int | None,
    max_parameters: int | None,
    max_memory: int | None,
    loading: dict[str, Any],
    as_json: bool,
) -> None:
    """Report errors and likely mistakes in a model. Exits with 1 if there is an error."""
    model = open_model(path, loading)
    findings, budgets, placement = Outcome([]) if target is None else check_target(model, _target(target))
    findings += check(model, progress=lambda tensors: terminal.with_progress(tensors, len(tensors), "Reading weights"))
    given = {"macs": max_macs, "parameters": max_parameters, "memory": max_memory}
    findings += budget_findings(model, **{**budgets, **{key: n for key, n in given.items() if n is not None}})
    findings = in_order(finding for finding in findings if finding.code not in ignore)
    counts = Counter(finding.severity for finding in findings)
    has_failed = bool(counts["error"] or (strict and counts["warning"]))
    if as_json:
        record = {"file": model.name, "passed": not has_failed, "findings": list(map(finding_record, findings))}
        if placement:
            from netloupe.analysis.check.profile.report import placement_record

            record["target"] = placement_record(placement)
        print_json(record)
    else:
        _show(findings, placement, None if all_layers else _MAX_LAYERS)
        terminal.paragraph(f"{model.name}: {plural(counts['error'], 'error')}, {plural(counts['warning'], 'warning')}")
    if has_failed:
        raise click.exceptions.Exit(1)


def _target(name: str) -> str | Source:
    if is_target_name(name):
        return name
    try:
        return locate(name)[0]
    except ModelError as error:
        raise click.BadParameter(f"{error}, {other_choices()}", param_hint="--target") from None


def _show(findings: list[Finding], placement: Placement | None, most_layers: int | None) -> None:
    """Print all errors and all findings about the target, but only the first few of any other code."""
    seen: Counter[str] = Counter()
    groups = {group[0][0]: group for group in placement.groups()} if placement else {}
    for finding in findings:
        seen[finding.code] += finding.severity != "error" and finding.code not in _ABOUT_TARGET
        if finding.code in _ABOUT_PLACES and finding.node in groups:
            _show_group(finding, groups[finding.node], most_layers)
        elif seen[finding.code] <= _MAX_OF_ONE_WARNING and finding.code != "target-summary":
            terminal.show_finding(finding)
    for code, count in seen.items():
        if count > _MAX_OF_ONE_WARNING:
            terminal.paragraph(f"{count - _MAX_OF_ONE_WARNING:,} more {code}; --json lists all.", indent=9)
    for finding in findings:
        if finding.code == "target-summary":
            terminal.show_finding(finding)
    if findings:
        click.echo()


def _show_group(finding: Finding, group: Group, most_layers: int | None) -> None:
    """Print a fallback finding, then the other layers with the same reason, adding their values where those differ."""
    terminal.show_finding(finding)
    (_, first), *others = group
    shown = others[:most_layers]
    for node, verdict in shown:
        own = "" if verdict.reason == first.reason else f": {verdict.reason.partition(', but ')[0]}"
        click.echo(printable(f"{'':11}{terminal.shorten(node.name, _LONGEST_NAME)} ({node.op}){own}"))
    if len(others) > len(shown):
        click.echo(f"{'':11}and {len(others) - len(shown):,} more; --all-layers lists them.")
