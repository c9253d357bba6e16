"""Numbers to paint on the graph."""

from __future__ import annotations

from msgspec import Struct

from netloupe.analysis.overlay import BUILT_IN, Overlay, read_overlay
from netloupe.storage import BytesSource, FileSource
from netloupe.viewer.calls import Call, RequestError
from netloupe.viewer.details.links import MOST_LINKS, Answer


class _Name(Struct):
    name: str


class _File(Struct):
    name: str
    data: bytes


def overlay(call: Call) -> Answer:
    """A built-in one, or "file" for that of the command line. The page can't name a path."""
    name, opened = call.params(_Name).name, call.open_graph
    if name in BUILT_IN:
        opened.analysed()
        return overlay_answer(opened.remember(f"overlay {name}", lambda: BUILT_IN[name](opened.graph)))
    if name == "file" and call.session.overlay:
        return overlay_answer(read_overlay(FileSource(call.session.overlay), opened.graph))
    raise RequestError(f"There is no overlay named {name}.")


def overlay_file(call: Call) -> Answer:
    file = call.params(_File)
    return overlay_answer(read_overlay(BytesSource(file.name, file.data), call.graph))


def overlay_answer(found: Overlay) -> Answer:
    return {
        "title": found.title,
        "unit": found.unit,
        "numbers": found.numbers,
        "combine": found.combine,
        "lowIsHot": found.low_is_hot,
        "unknown": found.unknown,
        "unmatchedCount": len(found.unmatched),
        "unmatched": found.unmatched[:MOST_LINKS],
    }
