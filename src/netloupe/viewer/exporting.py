"""The page's export menu."""

from __future__ import annotations

from pathlib import PurePath

import msgspec

from netloupe.analysis.overlay import Overlay
from netloupe.render.export import FORMATS, Job
from netloupe.render.scene import SceneOptions
from netloupe.render.theme import Theme
from netloupe.viewer.calls import Call, Download, RequestError


class _Request(msgspec.Struct):
    format: str
    theme: Theme = "light"
    overlay: Overlay | None = None
    """The page sends the numbers that it shows, since they may come from a file that only it has."""


def export(call: Call) -> Download:
    """The graph as the page now shows it."""
    request = call.params(_Request)
    if request.format not in FORMATS:
        raise RequestError(f"the format of an export is one of {', '.join(FORMATS)}")
    if request.overlay and len(request.overlay.numbers) != len(call.graph.nodes):
        raise RequestError("the overlay belongs to another graph")
    job = Job(call.model, call.graph, call.params(SceneOptions), request.theme, request.overlay)
    format = FORMATS[request.format]
    name = f"{PurePath(call.model.name).stem or 'model'}.{request.format}"
    return Download(name, format.to_bytes(job), format.media_type)
