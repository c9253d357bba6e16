"""Numbers to paint on the graph."""

from __future__ import annotations

import msgspec

from netloupe.advice import without_options
from netloupe.analysis.overlay import BUILT_IN, ColumnError, Overlay, read_overlay
from netloupe.storage import BytesSource, FileSource, Source
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.handlers.links import MAX_LINKS
from netloupe.viewer.protocol.common import OverlayNumbers, Timing
from netloupe.viewer.protocol.lists import OverlayChoice, OverlayFile, OverlayReading
from netloupe.viewer.replies import RequestError


def overlay(call: Call[OverlayChoice]) -> OverlayReading:
    """A built-in overlay, or the file that the viewer was started with. The page can't request any other path."""
    name, opened, workspace = call.params.name, call.open_graph, call.workspace
    if name in BUILT_IN:
        opened.analysed()
        return overlay_answer(opened.remember(f"overlay {name}", lambda: BUILT_IN[name](opened.graph)))
    if name == "file" and workspace.overlay:
        return _read(FileSource(workspace.overlay), call, call.params.column or workspace.overlay_column)
    raise RequestError(f"There is no overlay named {name}.")


def overlay_file(call: Call[OverlayFile]) -> OverlayReading:
    return _read(BytesSource(call.params.name, call.params.data), call, call.params.column)


def _read(source: Source, call: Call[OverlayChoice | OverlayFile], column: str | None) -> OverlayReading:
    try:
        return overlay_answer(read_overlay(source, call.graph, column, call.model))
    except ColumnError as error:
        return OverlayReading(None, str(error), error.columns, "")


def overlay_answer(found: Overlay) -> OverlayReading:
    numbers = OverlayNumbers(
        title=found.title,
        unit=found.unit,
        numbers=found.numbers,
        combine=found.combine,
        low_is_hot=found.low_is_hot,
        unknown=found.unknown,
        unmatched_count=len(found.unmatched),
        unmatched=found.unmatched[:MAX_LINKS],
        timing=_timing(found),
    )
    return OverlayReading(numbers, None, found.columns, found.column)


def _timing(found: Overlay) -> Timing | None:
    if found.timing is None:
        return None
    notes = list(map(without_options, found.timing.notes))
    shortened = msgspec.structs.replace(found.timing, unmatched=found.timing.unmatched[:MAX_LINKS], notes=notes)
    return msgspec.convert(shortened, Timing, from_attributes=True)
