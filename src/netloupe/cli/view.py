"""The view command."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from netloupe import __version__
from netloupe.cli import UNREADABLE
from netloupe.cli.options import load_options, overlay_column_option
from netloupe.cli.serving import Serving, serve_session, serving_options
from netloupe.errors import ModelError, printable

if TYPE_CHECKING:
    from netloupe.viewer.session import Session


@click.command("view")
@click.argument("models", nargs=-1, metavar="[MODEL]...")
@serving_options
@click.option("--no-fold", is_flag=True, help="Show every layer, without grouping.")
@click.option("--watch", is_flag=True, help="Reload a model when its files change.")
@click.option(
    "--overlay",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Colour layers by a profiler's times, or by your own numbers.",
)
@overlay_column_option
@click.option(
    "--target",
    metavar="NAME|FILE",
    help="Highlight the layers that fall back to the CPU on a device. Give its name or a profile.",
)
@click.option(
    "--verbosity",
    type=click.Choice(["quiet", "default", "debug"]),
    default="default",
    help="How much to print: quiet gives only the URL and errors, and debug adds the server's log.",
)
@click.version_option(__version__, message="%(version)s")
@load_options
def command(
    models: tuple[str, ...],
    serving: Serving,
    no_fold: bool,
    watch: bool,
    overlay: Path | None,
    overlay_column: str | None,
    target: str | None,
    verbosity: str,
    loading: dict[str, Any],
) -> None:
    """Show models in the browser. With no MODEL, open an empty viewer to drop files on."""

    if overlay_column and not overlay:
        raise click.UsageError("--overlay-column needs an --overlay file.")
    if target is not None and overlay:
        raise click.UsageError("Choose one of --target and --overlay.")
    profile = None if target is None else _profile_file(target)
    if any(model.lower().endswith((".keras", ".h5", ".hdf5")) for model in models):
        from netloupe.formats.keras.hdf5.process import start_early

        start_early()  # the HDF5 child process takes as long to start as the rest of netloupe

    def make_session() -> Session:
        from netloupe.viewer.session import Session

        session = Session(
            fold=not no_fold,
            watch=watch,
            overlay=overlay,
            overlay_column=overlay_column,
            target=profile,
            catalogs=loading["catalogs"],
        )
        for model in models:
            session.open(model, **loading)
        return session

    def prepare(session: Session) -> None:
        if models and not _read_models(session) and not watch:
            sys.exit(UNREADABLE)

    serve_session(serving, make_session, prepare, verbosity)


def _profile_file(target: str) -> Path:
    """The path of the target profile. It is parsed here so that errors appear before the viewer starts."""
    from netloupe.analysis.check.targets import profile_at, target_path

    path = target_path(target, formats=False)
    profile_at(path)
    return path.absolute()


def _read_models(session: Session) -> bool:
    """Read the session's models, report those that fail, and return whether any opened."""
    from netloupe.viewer.handlers.scene import prepare

    first, *_ = models = session.models
    for opened in models:
        try:
            opened.graph()
            if opened is first:
                prepare(session, opened)
        except ModelError as error:
            click.echo(str(error), err=True)
    if session.overlay and first.model:
        from netloupe.analysis.overlay import overlay_of

        if warning := overlay_of(session.overlay, first.model.graph, session.overlay_column, first.model).warning:
            click.echo(printable(warning), err=True)
    return any(opened.model for opened in models)
