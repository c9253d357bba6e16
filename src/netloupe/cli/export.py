"""netloupe export"""

from __future__ import annotations

import dataclasses
import sys
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from netloupe.cli import UNREADABLE
from netloupe.cli.opening import open_model, show_warnings
from netloupe.cli.options import load_options, overlay_column_option
from netloupe.cli.terminal import paragraph, with_progress
from netloupe.errors import InputError
from netloupe.storage.names import from_system
from netloupe.storage.output import check_output

if TYPE_CHECKING:
    from netloupe.render.export import Options

_NOT_FOR_ONNX = (
    *("theme", "direction", "attributes", "no_weights", "names", "everything"),
    *("fold", "no_fold", "overlay", "overlay_column", "scale", "values"),
)


@click.command("export", short_help="Export a picture, JSON or HTML, or convert to ONNX.")
@click.argument("path", metavar="MODEL")
@click.option(
    "-o", "--output", required=True, metavar="FILE", help="The file to write. Its extension selects the format."
)
@click.option(
    "--theme", type=click.Choice(["light", "dark"]), help="The colour theme. [default: light; HTML follows the system]"
)
@click.option(
    "--direction",
    type=click.Choice(["down", "right"]),
    default="down",
    help="The direction in which the graph is drawn.",
)
@click.option("--attributes", is_flag=True, help="Show the layers' attributes.")
@click.option("--no-weights", is_flag=True, help="Hide the layers' weights.")
@click.option("--names", is_flag=True, help="Label layers with their names instead of their operators.")
@click.option("--everything", is_flag=True, help="Also draw forks, constants and shape arithmetic as layers.")
@click.option(
    "--fold",
    default="auto",
    metavar="HOW",
    help="How to fold groups: auto (as in the viewer), all, open (all open, in frames), none (no groups), or the "
    "number of levels to leave open.",
)
@click.option("--no-fold", is_flag=True, help="The same as --fold none.")
@click.option(
    "--overlay",
    metavar="NAME|FILE",
    help="Colour layers by macs, parameters, activations, noise, or the numbers in a file.",
)
@overlay_column_option
@click.option("--from", "start", type=from_system, multiple=True, metavar="NAME", help="Start at this layer or tensor.")
@click.option("--to", "end", type=from_system, multiple=True, metavar="NAME", help="End at this layer or tensor.")
@click.option(
    "--scale", type=float, metavar="N", help="The scale factor of a PNG. [default: 2, or 1 for a large picture]"
)
@click.option("--values", is_flag=True, help="Include the weights' values in an HTML file.")
@click.option(
    "--opset",
    type=int,
    metavar="N",
    help="The ONNX opset to write. [default: 17, or newer if needed; an ONNX model keeps its own]",
)
@load_options
def command(
    path: str, output: str, no_weights: bool, fold: str, no_fold: bool, loading: dict[str, Any], **options: Any
) -> None:
    """Export the graph as SVG, PNG, PDF, DOT, JSON or a standalone HTML viewer, or convert the model to ONNX."""
    from netloupe.render.export import format_named, plan, save
    from netloupe.viewer.converting import ONNX, is_onnx
    from netloupe.viewer.exporting import FORMATS

    if is_onnx(output):
        _convert(path, output, loading, {"opset": options["opset"], "start": options["start"], "end": options["end"]})
        return
    format = format_named(output, FORMATS, [ONNX])
    if options["opset"] is not None:
        raise InputError("--opset is only for converting to an .onnx file")
    check_output(output)
    model = open_model(path, loading)
    options["fold"] = "none" if no_fold else int(fold) if fold.isdecimal() and len(fold) < 10 else fold
    job = plan(model, weights=not no_weights, **options)
    show_warnings(model)
    if job.overlay and job.overlay.warning:
        paragraph(job.overlay.warning, err=True)
    save(dataclasses.replace(job, progress=with_progress, warn=_warn), output, format)


def _convert(path: str, output: str, loading: dict[str, Any], options: Options) -> None:
    from netloupe.viewer.converting import save_onnx

    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if is_given and option.name in _NOT_FOR_ONNX:
            raise InputError(f"{option.opts[0]} is not an option for an .onnx file. It has --opset, --from and --to.")
    check_output(output)
    model = open_model(path, loading)

    from netloupe.convert.refusal import RefusalError

    try:
        save_onnx(model, output, options, with_progress)
    except RefusalError as error:
        if not sys.stderr.isatty():  # a script gets one line, as for every other error
            raise
        paragraph(error.heading, err=True)
        for cause in error.causes:
            paragraph(cause, "  -", indent=4, err=True)
        click.echo("\n".join(error.remedies), err=True, nl=bool(error.remedies))  # unwrapped, so that it can be copied
        context.exit(UNREADABLE)
    show_warnings(model)


def _warn(message: str) -> None:
    paragraph(message, "warning", "yellow", indent=9, err=True)
