"""netloupe diff"""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from netloupe.analysis.diff import Diff, diff
from netloupe.cli.diff_report import diff_record, diff_summary, show_diff
from netloupe.cli.opening import open_model, show_warnings
from netloupe.cli.options import json_option, pair_options
from netloupe.cli.records import print_json
from netloupe.cli.serving import Serving, serve_session, serving_options
from netloupe.errors import InputError
from netloupe.model import Model
from netloupe.storage.output import check_output, replacing

if TYPE_CHECKING:
    from netloupe.viewer.comparison import Comparison


@click.command("diff")
@click.argument("left")
@click.argument("right")
@click.option("--all", "show_all", is_flag=True, help="List every difference, not only the first few.")
@click.option("--view", is_flag=True, help="Show them in the browser, in two panes that move together.")
@click.option("-o", "--output", metavar="FILE.html", help="Also write the two panes as one file.")
@serving_options
@pair_options
@json_option
def command(
    left: str,
    right: str,
    show_all: bool,
    view: bool,
    output: str | None,
    serving: Serving,
    loading: dict[str, Any],
    sides: list[dict[str, Any]],
    as_json: bool,
) -> None:
    """Show what differs between two models, of one format or of two. Exits with 1 if anything does."""
    if view and as_json:
        raise click.UsageError("--view prints only its URL, so it does not go with --json.")
    if output is not None:
        check_output(output)
        if Path(output).suffix.lower() != ".html":
            raise InputError(f"{output}: a diff is written as .html. For data, use --json.")
    models = _open_both((left, right), loading, sides)
    inputs = [file for model in models for file in model.files]
    if output is not None:
        check_output(output, inputs)
    result = diff(*models)
    comparison = functools.cache(lambda: _comparison(models, result))
    if output is not None:
        _write_page(comparison(), output, inputs)
    if as_json:
        print_json(diff_record(result, *models))
    elif not view:
        show_diff(result, *models, show_all=show_all)
    for model in models:
        show_warnings(model)
    if view:
        from netloupe.viewer.session import Session

        serve_session(serving, lambda: Session(comparison=comparison()))
    if result:
        raise click.exceptions.Exit(1)


def _comparison(models: tuple[Model, Model], result: Diff) -> Comparison:
    from netloupe.viewer.comparison import Comparison

    return Comparison(*models, result, diff_summary(result))


def _write_page(comparison: Comparison, path: str, inputs: list[Path]) -> None:
    from netloupe.viewer.standalone.diff import diff_to_html

    page = diff_to_html(comparison)
    with replacing(path, inputs) as file:
        file.write(page)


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
