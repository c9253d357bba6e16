"""`netloupe.view`: a widget in a notebook, and elsewhere a server and a browser."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from netloupe.model import Model
from netloupe.storage.public_names import is_address
from netloupe.viewer.address import LOOPBACK, listen
from netloupe.viewer.browser import forwarding_hint, has_browser, open_browser
from netloupe.viewer.session import Session

if TYPE_CHECKING:
    from netloupe.loading import Location, Serializable, TorchObject
    from netloupe.viewer.server import Server
    from netloupe.viewer.widget import Widget


def view(
    model: Model | Location | Serializable | TorchObject,
    *,
    fold: bool = True,
    watch: bool = False,
    overlay: str | os.PathLike[str] | None = None,
    overlay_column: str | None = None,
    notebook: bool | None = None,
    height: int = 600,
    host: str = LOOPBACK,
    port: int | None = None,
    browse: bool | None = None,
    block: bool | None = None,
    **loading: Any,
) -> Widget | Server:
    """Show a model: as a widget in a notebook, and elsewhere in the browser.

    Args:
        model: A `Model`, or whatever `load` takes.
        fold: Start with large graphs folded into groups.
        watch: Read the model again when its files change.
        overlay: A profiler's file, or one of your own numbers by layer.
        overlay_column: That file's column of numbers, by its header or its number from 1.
        notebook: Make a widget. The default is to do so in a Jupyter kernel.
        height: Of the widget, in pixels.
        host: The address that the server listens on.
        port: The default is 8080, 8081 or any.
        browse: Open a browser. The default is to do so if there is a display.
        block: Serve until Ctrl+C, and only then return. The default is to do so in a script that somebody is
            watching: one that has a terminal or has opened a browser.
        **loading: Options of `load`, such as `inputs` or `example_inputs`.

    Returns:
        The widget, with `selected`, `model` and `close()`; or the server, with `url`, `wait()` and `stop()`.

    Raises:
        ModelError: As for `load`.
    """
    from netloupe.loading import is_torch_object, load

    make_widget = _widget_class() if notebook or (notebook is None and _is_in_kernel()) else None
    if isinstance(model, Model) and loading:
        model, loading = model.reread(**loading), {}
    elif isinstance(model, str | os.PathLike) and not is_address(str(model)):
        model = Path(model).absolute()  # it may be read again from another working directory
    elif not isinstance(model, Model) and is_torch_object(model):
        model, loading = load(model, **loading), {}  # load it now, since the caller may change it
    overlay = None if overlay is None else Path(overlay).absolute()
    session = Session(fold=fold, watch=watch, overlay=overlay, overlay_column=overlay_column)
    try:
        opened = session.open(cast("Model | Location | Serializable", model), **loading).graph()
        if session.overlay:
            from netloupe.analysis.overlay import overlay_of

            overlay_of(session.overlay, opened.graph, overlay_column, opened.model)
        if make_widget:
            return make_widget(session, height)
        from netloupe.viewer.server import Server

        server = Server(session, listen(host, port))
    except BaseException:
        session.close()
        raise
    _present(server, browse, block)
    return server


def _present(server: Server, browse: bool | None, block: bool | None) -> None:
    print(server.url, flush=True)
    opens_browser = has_browser() if browse is None else browse
    if opens_browser:
        open_browser(server.url)
    elif browse is None and (hint := forwarding_hint(server.listener)):
        print(hint, file=sys.stderr)
    if block is None and not _is_interactive():
        # An unattended job must not hang on a forgotten call to `view`.
        block = opens_browser or any(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
        if not block:
            print("The viewer ends with this script. Pass block=True to keep it.", file=sys.stderr)
    if block:
        with server, contextlib.suppress(KeyboardInterrupt):
            print("Press Ctrl+C to close the viewer and go on.", file=sys.stderr, flush=True)
            server.wait()


def _widget_class() -> type[Widget]:
    try:
        from netloupe.viewer.widget import Widget
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'the viewer in a notebook needs {error.name}: run `pip install "netloupe[notebook]"` and reload the page, '
            "or pass notebook=False to use a browser tab",
            name=error.name,
        ) from None
    return Widget


def _shell() -> object:
    """IPython's shell, if this code runs in one."""
    ipython = sys.modules.get("IPython")
    return ipython and ipython.get_ipython()


def _is_in_kernel() -> bool:
    return getattr(_shell(), "kernel", None) is not None


def _is_interactive() -> bool:
    return hasattr(sys, "ps1") or bool(sys.flags.inspect) or _shell() is not None
