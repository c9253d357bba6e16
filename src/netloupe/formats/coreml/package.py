"""An `.mlpackage`: finding its model from `Manifest.json`."""

from __future__ import annotations

from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.storage import Source, read_text
from netloupe.wire.json_text import parse_json


def root_model(context: Context) -> tuple[Source, str]:
    """The package's `.mlmodel`, and the path of its folder relative to the manifest, ending in a slash."""
    manifest = parse_json(read_text(context.source), context.name)
    try:
        path = "Data/" + manifest["itemInfoEntries"][manifest["rootModelIdentifier"]]["path"].replace("\\", "/")
    except (KeyError, TypeError, IndexError, AttributeError):
        cause = "its rootModelIdentifier names no entry of itemInfoEntries that has a path"
        raise ModelError(f"{context.name}: {cause}. Is the package damaged?") from None
    source = context.companion(path)
    if source is None:
        raise ModelError(f"{context.name}: its model, {path:.200}, is not in the package. Was the whole folder copied?")
    return source, path[: path.rindex("/") + 1]
