"""netloupe diff"""

from __future__ import annotations

from typing import Any

import click

from netloupe.analysis.diff import diff
from netloupe.cli.diff_report import diff_record, show_diff
from netloupe.cli.opening import open_model, show_warnings
from netloupe.cli.options import json_option, pair_options
from netloupe.cli.records import print_json
from netloupe.errors import InputError
from netloupe.model import Model


@click.command("diff")
@click.argument("left")
@click.argument("right")
@click.option("--all", "show_all", is_flag=True, help="List every difference, not only the first few.")
@pair_options
@json_option
def command(
    left: str, right: str, show_all: bool, loading: dict[str, Any], sides: list[dict[str, Any]], as_json: bool
) -> None:
    """Show what differs between two models, of one format or of two. Exits with 1 if anything does."""
    models = _open_both((left, right), loading, sides)
    result = diff(*models)
    if as_json:
        print_json(diff_record(result, *models))
    else:
        show_diff(result, *models, show_all=show_all)
    for model in models:
        show_warnings(model)
    if result:
        raise click.exceptions.Exit(1)


def _open_both(paths: tuple[str, str], loading: dict[str, Any], sides: list[dict[str, Any]]) -> tuple[Model, Model]:
    """A size or graph that is given for both need only fit one: formats differ in names and in having a batch."""
    models, refusals = [], []
    for path, own in zip(paths, sides, strict=True):
        try:
            models.append(open_model(path, loading | own))
        except InputError as error:
            refusals.append(error)
            models.append(open_model(path, loading | {"inputs": {}, "graph": None} | own))
    if len(refusals) == len(paths):
        raise refusals[0]
    return models[0], models[1]
