"""Runs the viewer's server for a command. The URL is printed before heavy imports, so the browser can start early."""

from __future__ import annotations

import contextlib
import functools
import gc
import signal
import sys
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from netloupe.cli import UNREADABLE
from netloupe.cli.options import Command, with_options
from netloupe.viewer.address import LOOPBACK, AddressError, Listener, listen
from netloupe.viewer.browser import forwarding_hint, has_browser, open_browser

if TYPE_CHECKING:
    from netloupe.viewer.session import Session

# A bad file usually fails within this time, so waiting avoids opening a tab for a server that has exited.
_BROWSER_DELAY_SECONDS = 0.4
_OBJECTS_BETWEEN_COLLECTIONS = 500_000

_OPTIONS = (
    click.option("--host", default=LOOPBACK, metavar="HOST", show_default=True, help="The address to listen on."),
    click.option(
        "-p",
        "--port",
        type=click.IntRange(0, 65535),
        metavar="N",
        help="The port to listen on. [default: 8080, 8081 or any free port]",
    ),
    click.option("-b", "--browse/--no-browser", default=None, help="Open a browser. [default: if there is a display]"),
    click.option(
        "--no-token", is_flag=True, help="Do not require a token in the URL. Use this only behind a trusted proxy."
    ),
    click.option(
        "--allow-host",
        multiple=True,
        metavar="NAME",
        help="Also accept requests for this host name, such as a proxy's.",
    ),
)


class Serving(NamedTuple):
    host: str
    port: int | None
    browse: bool | None
    no_token: bool
    allow_host: tuple[str, ...]


def serving_options(command: Command) -> Command:
    """Add the server's options. The command gets them as one argument, `serving`, for `serve_session`."""

    @functools.wraps(command)
    def with_serving(**arguments: Any) -> None:
        serving = Serving(*(arguments.pop(name) for name in Serving._fields))
        command(serving=serving, **arguments)

    return with_options(with_serving, _OPTIONS)


def serve_session(
    serving: Serving,
    make_session: Callable[[], Session],
    prepare: Callable[[Session], None] = lambda session: None,
    verbosity: str = "default",
) -> None:
    """Serve until Ctrl+C. `prepare` runs once the server answers; if it raises or exits, no browser opens."""
    try:
        listener = listen(serving.host, serving.port, token=not serving.no_token, allowed_hosts=serving.allow_host)
    except AddressError as error:
        click.echo(f"netloupe: {error}.", err=True)
        sys.exit(UNREADABLE)
    has_opened: SimpleQueue[bool] = SimpleQueue()
    _end_on_signals()
    # Reading a model makes millions of objects and no garbage: collecting meanwhile would double the time.
    gc.disable()
    try:
        click.echo(listener.url)
        arguments = (listener, has_opened, serving.browse, verbosity)
        threading.Thread(target=_open_browser_or_hint, args=arguments, daemon=True).start()
        from netloupe.viewer.server import Server

        with Server(make_session(), listener, logs_requests=verbosity == "debug") as server:
            prepare(server.session)
            has_opened.put(True)
            # Move the model to the oldest generation, or the first collection would scan it while the page waits.
            gc.freeze()
            gc.unfreeze()
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
            gc.enable()
            server.wait()
    except KeyboardInterrupt:
        pass
    finally:
        has_opened.put(False)
        gc.freeze()  # otherwise the collector would scan every layer again at exit
        gc.enable()


def _open_browser_or_hint(
    listener: Listener, has_opened: SimpleQueue[bool], browse: bool | None, verbosity: str
) -> None:
    opens_browser = browse or (browse is None and has_browser())
    with contextlib.suppress(Empty):
        if not has_opened.get(timeout=_BROWSER_DELAY_SECONDS if opens_browser else None):
            return
    if opens_browser:
        open_browser(listener.url)
    elif browse is None and verbosity != "quiet" and (hint := forwarding_hint(listener)):
        click.echo(hint, err=True)


def _end_on_signals() -> None:
    """Treat SIGTERM and SIGHUP like Ctrl+C, so that the server cleans up. Under nohup, SIGHUP stays ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
