"""netloupe info"""

from __future__ import annotations

import os
from typing import Any

import click

from netloupe import limits
from netloupe.cli import UNREADABLE, terminal
from netloupe.cli.opening import open_model, show_warnings
from netloupe.cli.options import csv_option, json_option, sweep_options
from netloupe.cli.records import print_csv, print_json, refuse_both
from netloupe.cli.summary import show_summary
from netloupe.cli.summary_record import summary_record
from netloupe.errors import ModelError
from netloupe.model import Model


@click.command("info", short_help="Summarise one or more models.")
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@sweep_options
@click.option(
    "--context",
    type=click.IntRange(1, limits.DIMENSION.most),
    metavar="N",
    help="The context length, in tokens, for a language model's cache and prompt figures.",
)
@json_option
@csv_option
def command(
    models: tuple[str, ...],
    loading: dict[str, Any],
    sweep: dict[str, list[int]],
    context: int | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Summarise a model: inputs, outputs, totals, operators and the costliest layers.

    With several files or a folder, print one row for each model. A folder that is itself a model is summarised
    first. To compare input sizes, list several, as in --dim length=128,512,2048.
    """
    refuse_both(as_json, as_csv)
    if sweep:
        _sweep(models, loading, sweep, context, as_json, as_csv)
        return
    if len(models) == 1 and not as_csv and not os.path.isdir(models[0]):  # noqa: PTH112 (Path fails on long addresses)
        model = open_model(models[0], loading)
        if as_json:
            print_json(summary_record(model, context))
        else:
            _show(model, context)
        return

    from netloupe.cli import survey

    main, refusal = _open_folder(models[0], loading) if len(models) == 1 else (None, None)
    try:
        rows = survey.survey(models, loading)
    except ModelError as error:
        raise refusal or error from None
    if as_json:
        print_json((summary_record(main, context) if main else {}) | {"models": [row._asdict() for row in rows]})
    elif as_csv:
        print_csv(survey.Row._fields, rows)
    elif main:
        _show(main, context)
        if len(rows) > 1:
            terminal.heading("All models in the folder")
            survey.show(rows)
    else:
        survey.show(rows)
    if refusal and not any(row.error for row in rows):
        terminal.paragraph(str(refusal), "warning", "yellow", indent=9, err=True)
    if any(row.error for row in rows):
        raise click.exceptions.Exit(UNREADABLE)


def _sweep(
    paths: tuple[str, ...],
    loading: dict[str, Any],
    sizes: dict[str, list[int]],
    context: int | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    from netloupe.cli import sweep

    rows = sweep.sweep(paths, loading, sizes)
    model = open_model(paths[0], loading) if len(paths) == 1 and not as_csv else None
    if as_json:
        print_json((summary_record(model, context) if model else {}) | {"sizes": [row.record() for row in rows]})
    elif as_csv:
        print_csv(*sweep.csv_table(rows))
    else:
        if model:
            _show(model, context)
            terminal.heading("By size")
        sweep.show(rows, names_files=model is None)


def _show(model: Model, context: int | None) -> None:
    show_summary(model, context)
    show_warnings(model)


def _open_folder(path: str, loading: dict[str, Any]) -> tuple[Model | None, ModelError | None]:
    """Open a folder that is itself a model, such as a SavedModel. Returns the model or the error, or neither."""
    from netloupe.formats.folders import main_file
    from netloupe.formats.hugging_face import names
    from netloupe.storage.listing import Listing

    if not os.path.isdir(path):  # noqa: PTH112
        return None, None
    folder = Listing(path)
    has_config = names.CONFIG in folder.files or names.ADAPTER_CONFIG in folder.files
    has_weights = any(names.usual_name(names.unsharded(name)) for name in folder.files)
    if not (has_config and has_weights) and not main_file(folder):
        return None, None
    try:
        return open_model(path, loading), None
    except ModelError as error:
        return None, error
