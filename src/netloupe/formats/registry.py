"""Finding the installed formats."""

from __future__ import annotations

import functools
import warnings

from netloupe.formats.format import Format

ENTRY_POINT_GROUP = "netloupe.formats"


@functools.cache
def installed_formats() -> tuple[Format, ...]:
    from importlib.metadata import entry_points

    formats: dict[str, Format] = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            format = entry.load()
            formats[format.name] = format
        except Exception as error:  # one broken plug-in must not disable the other formats
            warnings.warn(f"the format plug-in {entry.value} can't be loaded: {error}", stacklevel=2)
    return tuple(sorted(formats.values(), key=lambda format: format.name))
