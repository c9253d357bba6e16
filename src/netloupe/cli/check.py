"""netloupe check"""

from __future__ import annotations

import re
from collections import Counter
from decimal import Decimal
from typing import Any, get_args

import click

from netloupe.analysis.check import check, in_order
from netloupe.analysis.check.budgets import budget_findings
from netloupe.analysis.check.target import Target, file_target, format_target, target_findings
from netloupe.cli import terminal
from netloupe.cli.opening import open_model
from netloupe.cli.options import json_option, load_options
from netloupe.cli.records import finding_record, print_json
from netloupe.errors import ModelError
from netloupe.formats.registry import installed_formats
from netloupe.loading import locate
from netloupe.model import Code, Finding, Model
from netloupe.model.text import plural

_MOST_OF_ONE_WARNING = 5
_ABOUT_TARGET = ("no-counterpart", "unknown-target-name")
_PREFIXES = "kmgt"


def _amount(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    """Read 1500000, 1.5e6, 1.5M or 64MiB."""
    if text is None:
        return None
    digits = re.sub(r"[,_](?=\d{3}(?!\d))", "", text.strip().lower())
    match = re.fullmatch(rf"([0-9]+(?:\.[0-9]+)?(?:e[0-9]{{1,2}})?) ?(?:([{_PREFIXES}])(i?)b?)?", digits)
    if not match:
        raise click.BadParameter(f"{text!r} is not an amount such as 1500000, 1.5M, 2G or 64MiB.")
    power = _PREFIXES.index(match[2]) + 1 if match[2] else 0
    return int(Decimal(match[1]) * (1024 if match[3] else 1000) ** power)


def _codes(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> set[str]:
    codes = {code.strip() for text in texts for code in text.split(",")}
    if unknown := sorted(codes - set(get_args(Code))):
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(sorted(get_args(Code)))}.")
    return codes


@click.command("check")
@click.argument("path", metavar="MODEL")
@click.option("--ignore", multiple=True, metavar="CODE", callback=_codes, help="Leave out findings with this code.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option(
    "--target",
    metavar="FORMAT|FILE",
    help="Fail on layers that your own list lacks, or warn of those that a format lacks.",
)
@click.option("--max-macs", metavar="N", callback=_amount, help="A budget, such as 600M.")
@click.option("--max-parameters", metavar="N", callback=_amount, help="A budget, such as 4.2M.")
@click.option("--max-memory", metavar="BYTES", callback=_amount, help="A budget for activations, such as 16MiB.")
@load_options
@json_option
def command(
    path: str,
    ignore: set[str],
    strict: bool,
    target: str | None,
    max_macs: int | None,
    max_parameters: int | None,
    max_memory: int | None,
    loading: dict[str, Any],
    as_json: bool,
) -> None:
    """Report what is broken or looks wrong. Exits with 1 if there is an error."""
    model = open_model(path, loading)
    findings = list(target_findings(model, _target(target, model))) if target is not None else []
    findings += check(model, progress=lambda tensors: terminal.with_progress(tensors, len(tensors), "Reading weights"))
    findings += budget_findings(model, macs=max_macs, parameters=max_parameters, memory=max_memory)
    findings = in_order(finding for finding in findings if finding.code not in ignore)
    counts = Counter(finding.severity for finding in findings)
    has_failed = bool(counts["error"] or (strict and counts["warning"]))
    if as_json:
        print_json({"file": model.name, "passed": not has_failed, "findings": list(map(finding_record, findings))})
    else:
        _show(findings)
        terminal.paragraph(f"{model.name}: {plural(counts['error'], 'error')}, {plural(counts['warning'], 'warning')}")
    if has_failed:
        raise click.exceptions.Exit(1)


def _target(name: str, model: Model) -> Target:
    catalogs = {format.name: format.catalog for format in installed_formats() if format.catalog}
    if name.lower() in catalogs:
        return format_target(name.lower(), catalogs[name.lower()](), model)
    try:
        source = locate(name)[0]
    except ModelError as error:
        raise click.BadParameter(f"{error}, and not one of {', '.join(catalogs)}.", param_hint="--target") from None
    return file_target(source, model)


def _show(findings: list[Finding]) -> None:
    """All errors and all about the target, but only the first few of any other kind."""
    seen: Counter[str] = Counter()
    for finding in findings:
        seen[finding.code] += finding.severity != "error" and finding.code not in _ABOUT_TARGET
        if seen[finding.code] <= _MOST_OF_ONE_WARNING:
            terminal.show_finding(finding)
    for code, count in seen.items():
        if count > _MOST_OF_ONE_WARNING:
            terminal.paragraph(f"{count - _MOST_OF_ONE_WARNING:,} more {code}; --json lists all.", indent=9)
    if findings:
        click.echo()
