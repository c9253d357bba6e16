"""The two errors that a lowering may raise about a layer. Any other exception is a bug in netloupe."""

from __future__ import annotations

from netloupe.model import Code, Details, Severity

COMPUTED_SIZES = "it takes sizes that are computed while it runs"
"""The usual reason for a layer to be inexact."""


class ShapeError(Exception):
    """The layer can't work on these inputs. This becomes a finding, and the outputs stay unknown."""

    def __init__(
        self, message: str, code: Code = "shape-mismatch", severity: Severity = "error", details: Details | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.severity = severity
        self.details = details or {}


class BroadcastError(ShapeError):
    """The operands' shapes can't be broadcast together."""


class UnknownShapeError(Exception):
    """The layer is valid, but its output shapes can't be known. The message is the reason."""


class InternalErrorWarning(RuntimeWarning):
    """A lowering has crashed. The layer's outputs stay unknown, and no finding blames the user's file."""
