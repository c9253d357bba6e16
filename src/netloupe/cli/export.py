"""netloupe export"""

from __future__ import annotations

import dataclasses
from typing import Any

import click

from netloupe.cli.opening import open_model, show_warnings
from netloupe.cli.options import load_options, overlay_column_option
from netloupe.cli.terminal import paragraph, with_progress
from netloupe.storage.names import from_system
from netloupe.storage.output import check_output


@click.command("export", short_help="Write a picture, the graph as data, or the viewer as one file.")
@click.argument("path", metavar="MODEL")
@click.option("-o", "--output", required=True, metavar="FILE", help="Its extension picks the format.")
@click.option(
    "--theme", type=click.Choice(["light", "dark"]), help="The colours. [default: light; HTML follows the system]"
)
@click.option("--direction", type=click.Choice(["down", "right"]), default="down", help="Where the graph flows.")
@click.option("--attributes", is_flag=True, help="Show attributes on cards.")
@click.option("--no-weights", is_flag=True, help="Leave weights off the cards.")
@click.option("--names", is_flag=True, help="Show layers' names in place of their types.")
@click.option("--everything", is_flag=True, help="Give forks, constants and shape arithmetic cards of their own.")
@click.option(
    "--fold",
    default="auto",
    metavar="HOW",
    help="auto (as the viewer opens), all, open (frames only), none, or how many levels of groups stay open.",
)
@click.option("--no-fold", is_flag=True, help="The same as --fold none.")
@click.option(
    "--overlay", metavar="NAME|FILE", help="Colour by macs, parameters, activations, noise, or your own numbers."
)
@overlay_column_option
@click.option("--from", "start", type=from_system, multiple=True, metavar="NAME", help="Begin at this layer or value.")
@click.option("--to", "end", type=from_system, multiple=True, metavar="NAME", help="End at this layer or value.")
@click.option("--scale", type=float, metavar="N", help="A PNG's pixels for each unit: 2, or 1 for a big picture.")
@click.option("--values", is_flag=True, help="Put the values of the weights into an HTML file.")
@load_options
def command(
    path: str, output: str, no_weights: bool, fold: str, no_fold: bool, loading: dict[str, Any], **options: Any
) -> None:
    """Write the graph as SVG, PNG, PDF, DOT or JSON, or the viewer as one HTML file."""
    from netloupe.render.export import format_named, plan, save
    from netloupe.viewer.exporting import FORMATS

    format = format_named(output, FORMATS)
    check_output(output)
    model = open_model(path, loading)
    options["fold"] = "none" if no_fold else int(fold) if fold.isdecimal() and len(fold) < 10 else fold
    job = plan(model, weights=not no_weights, **options)
    show_warnings(model)
    if job.overlay and job.overlay.warning:
        paragraph(job.overlay.warning, err=True)
    save(dataclasses.replace(job, progress=with_progress, warn=_warn), output, format)


def _warn(message: str) -> None:
    paragraph(message, "warning", "yellow", indent=9, err=True)
