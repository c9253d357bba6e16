"""Numbers to paint on the graph."""

from __future__ import annotations

from netloupe.analysis.overlay import BUILT_IN, Overlay, read_overlay
from netloupe.storage import BytesSource, FileSource
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.handlers.links import MOST_LINKS
from netloupe.viewer.protocol.common import OverlayNumbers
from netloupe.viewer.protocol.lists import OverlayFile, OverlayName
from netloupe.viewer.replies import RequestError


def overlay(call: Call[OverlayName]) -> OverlayNumbers:
    """A built-in one, or "file" for that of the command line. The page can't name a path."""
    name, opened = call.params.name, call.open_graph
    if name in BUILT_IN:
        opened.analysed()
        return overlay_answer(opened.remember(f"overlay {name}", lambda: BUILT_IN[name](opened.graph)))
    if name == "file" and call.workspace.overlay:
        return overlay_answer(read_overlay(FileSource(call.workspace.overlay), opened.graph))
    raise RequestError(f"There is no overlay named {name}.")


def overlay_file(call: Call[OverlayFile]) -> OverlayNumbers:
    file = call.params
    return overlay_answer(read_overlay(BytesSource(file.name, file.data), call.graph))


def overlay_answer(found: Overlay) -> OverlayNumbers:
    return OverlayNumbers(
        title=found.title,
        unit=found.unit,
        numbers=found.numbers,
        combine=found.combine,
        low_is_hot=found.low_is_hot,
        unknown=found.unknown,
        unmatched_count=len(found.unmatched),
        unmatched=found.unmatched[:MOST_LINKS],
    )
