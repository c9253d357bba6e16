"""netloupe ops"""

from __future__ import annotations

from typing import Any

import click
import msgspec

from netloupe.analysis.check.structure import did_you_mean
from netloupe.catalog import Attribute, Catalog, Operator, Port, Weight
from netloupe.catalog.glossary import with_explanations
from netloupe.cli import terminal
from netloupe.cli.options import catalog_option, csv_option, json_option
from netloupe.cli.records import print_csv, print_json, refuse_both
from netloupe.cli.terminal import Column
from netloupe.errors import printable
from netloupe.formats.registry import installed_formats
from netloupe.loading import locate
from netloupe.model.text import format_value

_INDENT = 14


@click.command("ops")
@click.argument("format_name", metavar="FORMAT")
@click.argument("name", metavar="[OPERATOR]", required=False)
@catalog_option
@json_option
@csv_option
def command(format_name: str, name: str | None, catalogs: tuple[str, ...], as_json: bool, as_csv: bool) -> None:
    """List a format's operators, or describe one."""
    refuse_both(as_json, as_csv)
    catalog = _catalog(format_name.lower(), catalogs)
    operators = _named(catalog, name) if name else sorted(catalog, key=lambda operator: operator.name.lower())
    if name or as_json:
        builtin = _catalog(format_name.lower(), ())
        operators = [with_explanations(operator, builtin) for operator in operators]
    if as_json:
        print_json({"format": format_name.lower(), "operators": [_record(operator) for operator in operators]})
    elif as_csv:
        rows = [(op.name, op.category, op.kind, bool(op.rule), op.summary) for op in operators]
        print_csv(("name", "category", "kind", "has_rule", "summary"), rows)
    elif name:
        for operator in operators:
            _describe(operator)
            _show_manual(format_name.lower(), operator)
    else:
        _list(operators)


def _catalog(format_name: str, user_files: tuple[str, ...]) -> Catalog:
    catalogs = {format.name: format.catalog for format in installed_formats() if format.catalog}
    if format_name not in catalogs:
        raise click.BadParameter(f"{printable(format_name)} is not one of {', '.join(catalogs)}.", param_hint="FORMAT")
    catalog = catalogs[format_name]()
    if not user_files:
        return catalog
    from netloupe.catalog.user import with_user_catalogs

    return with_user_catalogs(catalog, [locate(path)[0] for path in user_files])


def _named(catalog: Catalog, name: str) -> list[Operator]:
    """The operator with this exact name, or else all that match when case, package and version are ignored."""
    if operator := catalog.get(name):
        return [operator]
    found = [op for op in catalog if name.lower() in (op.name.lower(), op.name.lower().split(":")[0].split(".")[-1])]
    if not found:
        suggestion = did_you_mean(name, [operator.name for operator in catalog])
        raise click.BadParameter(printable(f"there is no operator {name}.{suggestion}"), param_hint="OPERATOR")
    return found


def _record(operator: Operator) -> dict[str, Any]:
    return {
        "name": operator.name,
        "category": operator.category,
        "kind": operator.kind,
        "summary": operator.summary,
        "has_rule": bool(operator.rule),
        "inputs": [port.name for port in operator.inputs],
        "outputs": [port.name for port in operator.outputs],
        "weights": [weight.name for weight in operator.weights],
        "attributes": [
            {
                key: item
                for key, item in msgspec.structs.asdict(attribute).items()
                if key not in ("extra", "hidden", "derived")
            }
            for attribute in operator.attributes
        ],
    }


def _list(operators: list[Operator]) -> None:
    indent = min(26, max((len(operator.name) for operator in operators), default=0) + 4)
    for category in sorted({operator.category for operator in operators}):
        terminal.heading(category)
        for operator in operators:
            if operator.category == category:
                label = f"{' ' if operator.rule else '?'} {operator.name} "
                terminal.paragraph(operator.summary, label, "cyan", indent=indent)
    with_rule = sum(bool(operator.rule) for operator in operators)
    click.echo(f"\n{len(operators):,} operators; {with_rule:,} have a shape rule, and ? marks the others.")


def _describe(operator: Operator) -> None:
    terminal.heading(operator.name)
    terminal.paragraph(operator.summary, indent=2)
    click.echo()
    facts = {
        "Also": ", ".join(operator.aliases),
        "Category": operator.category,
        "Kind": operator.kind,
        "Shape rule": "yes" if operator.rule else "no",
        "Inputs": ", ".join(map(_slot, operator.inputs)),
        "Outputs": ", ".join(map(_slot, operator.outputs)),
        "Weights": ", ".join(map(_slot, operator.weights)),
    }
    for label, text in facts.items():
        if text:
            terminal.paragraph(text, f"  {label}", indent=_INDENT)
    if operator.attributes:
        click.echo()
        has_ids = any(attribute.id is not None for attribute in operator.attributes)
        columns = [Column("Id" * has_ids, True), Column("Attribute", least=16), Column("Type", least=8)]
        terminal.table([*columns, Column("Default", least=16)], map(_attribute_cells, operator.attributes), 2)
    for attribute in operator.attributes:
        values = attribute.enum.items() if isinstance(attribute.enum, dict) else ()
        if notes := " ".join(filter(None, [attribute.summary, ", ".join(f"{key}={text}" for key, text in values)])):
            terminal.paragraph(notes, f"  {attribute.name}: ", indent=4)


def _show_manual(format_name: str, operator: Operator) -> None:
    manual = next(format.help for format in installed_formats() if format.name == format_name)
    if manual and (text := manual(operator)):
        from rich.console import Console
        from rich.markdown import Markdown

        click.echo()
        Console(width=terminal.width()).print(Markdown(text))


def _slot(slot: Port | Weight) -> str:
    name = f"{slot.name}…" if isinstance(slot, Port) and slot.variadic else slot.name
    return f"[{name}]" if slot.optional else name


def _attribute_cells(attribute: Attribute) -> list[str]:
    if attribute.default_from:
        default = f"as {attribute.default_from}"
    else:
        default = (
            "" if attribute.default is None else attribute.label(attribute.default) or format_value(attribute.default)
        )
    return ["" if attribute.id is None else str(attribute.id), attribute.name, attribute.type, default]
