"""netloupe info"""

from __future__ import annotations

import os
from typing import Any

import click

from netloupe.cli import UNREADABLE
from netloupe.cli.opening import open_model, show_warnings
from netloupe.cli.options import csv_option, json_option, load_options
from netloupe.cli.records import print_csv, print_json, refuse_both
from netloupe.cli.summary import show_summary, summary_record


@click.command("info", short_help="Summarise a model, or several.")
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@load_options
@json_option
@csv_option
def command(models: tuple[str, ...], loading: dict[str, Any], as_json: bool, as_csv: bool) -> None:
    """Summarise a model: inputs, outputs, totals, operators and the costliest layers.

    Several files, or a folder, give one row for each model.
    """
    refuse_both(as_json, as_csv)
    if len(models) == 1 and not as_csv and not os.path.isdir(models[0]):  # noqa: PTH112 (Path fails on long addresses)
        model = open_model(models[0], loading)
        if as_json:
            print_json(summary_record(model))
        else:
            show_summary(model)
            show_warnings(model)
        return

    from netloupe.cli import survey

    rows = survey.survey(models, loading)
    if as_json:
        print_json({"models": [row._asdict() for row in rows]})
    elif as_csv:
        print_csv(survey.Row._fields, rows)
    else:
        survey.show(rows)
    if any(row.error for row in rows):
        raise click.exceptions.Exit(UNREADABLE)
