"""netloupe diff"""

from __future__ import annotations

import contextlib
import functools
import gc
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from netloupe.accuracy import diff
from netloupe.analysis.diff import Diff
from netloupe.cli.diff_record import diff_record
from netloupe.cli.diff_report import show_diff
from netloupe.cli.opening import open_model, show_warnings
from netloupe.cli.options import json_option, pair_options
from netloupe.cli.records import print_json
from netloupe.cli.serving import Serving, serve_session, serving_options
from netloupe.cli.terminal import with_progress
from netloupe.collector import collector_paused
from netloupe.errors import InputError
from netloupe.limits import DEFAULT_TIMEOUT
from netloupe.model import Model
from netloupe.storage.output import check_output, replacing

if TYPE_CHECKING:
    from netloupe.viewer.comparison import Comparison


@click.command("diff", short_help="Compare two models, in the same or different formats.")
@click.argument("left")
@click.argument("right")
@click.option("--all", "show_all", is_flag=True, help="List every difference, not only the first few.")
@click.option(
    "--allow-unchecked", is_flag=True, help="Exit with 0 if nothing differs, even if a part could not be checked."
)
@click.option("--run", is_flag=True, help="Also run both models, and compare the outputs of matching layers.")
@click.option("--data", metavar="FILE", help="The inputs for --run: .npy, or .npz by input name. [default: random]")
@click.option(
    "--min-snr",
    type=float,
    metavar="DB",
    help="The signal-to-noise ratio that an output needs to pass. [default: derived from the data types]",
)
@click.option(
    "--right-values",
    metavar="PATH",
    help="Read RIGHT's tensors from a dump: .npz, or a folder of .npy or raw files named by tensor. Implies --run.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help=f"The time limit for each model load and each sample in --run. [default: {DEFAULT_TIMEOUT:g}]",
)
@click.option("--view", is_flag=True, help="Show the two models side by side in the browser.")
@click.option("-o", "--output", metavar="FILE.html", help="Also save the side-by-side view as an HTML file.")
@serving_options
@pair_options
@json_option
def command(
    left: str,
    right: str,
    show_all: bool,
    allow_unchecked: bool,
    view: bool,
    output: str | None,
    serving: Serving,
    loading: dict[str, Any],
    sides: list[dict[str, Any]],
    as_json: bool,
    **running: Any,
) -> None:
    """Compare two models, in the same or different formats. Exits with 1 if they differ, or if a part could not be
    checked."""
    given = [name for name in ("data", "min_snr", "timeout") if running[name] is not None]
    if given and not running["run"] and running["right_values"] is None:
        raise click.UsageError(f"--{given[0].replace('_', '-')} applies only with --run.")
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
    with contextlib.nullcontext() if running["run"] or running["right_values"] else collector_paused():
        result = diff(*models, progress=with_progress, **running)
        gc.freeze()  # collecting garbage among the diff's objects would add a fifth to its time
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
    if result.verdict == "different" or (result.verdict == "unchecked" and not allow_unchecked):
        raise click.exceptions.Exit(1)


def _comparison(models: tuple[Model, Model], result: Diff) -> Comparison:
    from netloupe.viewer.comparison import Comparison

    return Comparison(*models, result)


def _write_page(comparison: Comparison, path: str, inputs: list[Path]) -> None:
    from netloupe.viewer.standalone.diff import diff_to_html

    page = diff_to_html(comparison)
    with replacing(path, inputs) as file:
        file.write(page)


def _open_both(paths: tuple[str, str], loading: dict[str, Any], sides: list[dict[str, Any]]) -> tuple[Model, Model]:
    """Open both models. A shared size or graph option need only fit one, since formats differ in names and axes."""
    models, refusals = [], []
    for path, own in zip(paths, sides, strict=True):
        try:
            models.append(open_model(path, loading | own))
        except InputError as error:
            refusals.append(error)
            models.append(open_model(path, loading | {"inputs": {}, "dims": {}, "graph": None} | own))
    if len(refusals) == len(paths):
        raise refusals[0]
    return models[0], models[1]
