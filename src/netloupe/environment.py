"""Whether netloupe runs inside a browser, where a few of its dependencies don't exist."""

from __future__ import annotations

import shlex
import sys

from netloupe.errors import ModelError

IN_BROWSER = sys.platform == "emscripten"
"""True on the static site, which runs this package under Pyodide."""


class NeedsInstallationError(ModelError):
    """The file is fine, but the browser lacks a library that this feature needs."""

    def __init__(self, feature: str, *arguments: str) -> None:
        """`arguments` are those of the netloupe command that does the job. By default it opens the viewer."""
        command = shlex.join(["netloupe", *(arguments or ["MODEL"])])
        super().__init__(f"{feature} needs the installed netloupe. With it, run: {command}")
