"""Finding the installed formats."""

from __future__ import annotations

import functools
import warnings

from netloupe.formats.entry_points import entry_points, load_entry_point
from netloupe.formats.format import Format

ENTRY_POINT_GROUP = "netloupe.formats"


@functools.cache
def installed_formats() -> tuple[Format, ...]:
    formats: dict[str, Format] = {}
    for reference in entry_points(ENTRY_POINT_GROUP):
        try:
            format = load_entry_point(reference)
            formats[format.name] = format
        except Exception as error:  # one broken plug-in must not take the other formats with it
            warnings.warn(f"the format plug-in {reference} can't be loaded: {error}", stacklevel=2)
    return tuple(sorted(formats.values(), key=lambda format: format.name))
