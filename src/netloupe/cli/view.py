"""The view command. The URL goes out before anything heavy is imported, so that a browser can start meanwhile."""

from __future__ import annotations

import contextlib
import gc
import signal
import sys
import threading
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

import click

from netloupe.cli import UNREADABLE
from netloupe.cli.options import load_options
from netloupe.errors import ModelError, printable
from netloupe.viewer.address import LOOPBACK, AddressError, Listener, listen
from netloupe.viewer.browser import forwarding_hint, has_browser, open_browser

if TYPE_CHECKING:
    from netloupe.viewer.session import Session

# A bad file is usually found out within this time, and then no tab opens on a dead server.
_BROWSER_DELAY_SECONDS = 0.4
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


@click.command("view")
@click.argument("models", nargs=-1, metavar="[MODEL]...")
@click.option("--host", default=LOOPBACK, metavar="HOST", show_default=True, help="The address to listen on.")
@click.option("-p", "--port", type=click.IntRange(0, 65535), metavar="N", help="The port. [default: 8080, 8081 or any]")
@click.option("-b", "--browse/--no-browser", default=None, help="Open a browser. [default: if there is a display]")
@click.option("--no-fold", is_flag=True, help="Start with every layer on show, and no groups.")
@click.option("--watch", is_flag=True, help="Read a model again when its files change.")
@click.option(
    "--overlay",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Paint your own numbers by layer: CSV, JSON or a timing log.",
)
@click.option("--no-token", is_flag=True, help="Serve without the secret in the URL, for a trusted proxy.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="Another name that a proxy gives this server.")
@click.option(
    "--verbosity",
    type=click.Choice(["quiet", "default", "debug"]),
    default="default",
    help="quiet prints only the URL and errors; debug adds the server's log.",
)
@load_options
def command(
    models: tuple[str, ...],
    host: str,
    port: int | None,
    browse: bool | None,
    no_fold: bool,
    watch: bool,
    overlay: Path | None,
    no_token: bool,
    allow_host: tuple[str, ...],
    verbosity: str,
    loading: dict[str, Any],
) -> None:
    """Show models in the browser. With no model, the page takes dropped files."""
    try:
        listener = listen(host, port, token=not no_token, allowed_hosts=allow_host)
    except AddressError as error:
        click.echo(f"netloupe: {error}.", err=True)
        sys.exit(UNREADABLE)
    click.echo(listener.url)
    is_worth_showing: SimpleQueue[bool] = SimpleQueue()
    threading.Thread(target=_present, args=(listener, is_worth_showing, browse, verbosity), daemon=True).start()
    _end_on_signals()
    # Reading a model makes millions of objects and no garbage: collecting meanwhile would double the time.
    gc.disable()
    try:
        from netloupe.viewer.server import Server
        from netloupe.viewer.session import Session

        _set_up_log(verbosity)
        session = Session(fold=not no_fold, watch=watch, overlay=overlay, catalogs=loading["catalogs"])
        for model in models:
            session.open(model, **loading)
        with Server(session, listener) as server:
            if models and not _read_models(session) and not watch:
                sys.exit(UNREADABLE)
            is_worth_showing.put(True)
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
            gc.enable()
            server.wait()
    except KeyboardInterrupt:
        pass
    finally:
        is_worth_showing.put(False)
        gc.freeze()  # or the interpreter would walk through every layer once more on its way out
        gc.enable()


def _read_models(session: Session) -> bool:
    """Report those that don't open, and return whether any does."""
    from netloupe.viewer.picture import prepare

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

        if warning := overlay_of(session.overlay, first.model.graph).warning:
            click.echo(printable(warning), err=True)
    return any(opened.model for opened in models)


def _present(listener: Listener, is_worth_showing: SimpleQueue[bool], browse: bool | None, verbosity: str) -> None:
    opens_browser = browse or (browse is None and has_browser())
    with contextlib.suppress(Empty):
        if not is_worth_showing.get(timeout=_BROWSER_DELAY_SECONDS if opens_browser else None):
            return
    if opens_browser:
        open_browser(listener.url)
    elif browse is None and verbosity != "quiet" and (hint := forwarding_hint(listener)):
        click.echo(hint, err=True)


def _end_on_signals() -> None:
    """Clean up after kill and a closed terminal as after Ctrl+C, but leave nohup its way."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def _set_up_log(verbosity: str) -> None:
    import logging

    logging.basicConfig(level=logging.DEBUG if verbosity == "debug" else logging.ERROR, format="%(message)s")
