"""Model formats. Each is one folder, found through the same entry point as other packages' formats."""

from netloupe.formats.context import Context
from netloupe.formats.format import Format

__all__ = ["Context", "Format"]
