"""Something to tell the user about a model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

from netloupe.errors import printable

if TYPE_CHECKING:
    from netloupe.model.node import Node

Severity = Literal["error", "warning", "info"]

Code = Literal[
    # The file
    "damaged-file",  # a part can't be read; the rest is shown
    "runtime-rejects",  # we read a spelling or an encoding that the format's runtime refuses
    "outdated-format",  # needs an older or newer runtime, or has a meaning that has changed
    "header-count",
    "placeholder",
    "unknown-operator",
    "unknown-field",
    "invalid-attribute",
    "repeated-name",
    "needs-stage",
    "needs-fork",
    "several-models",  # in an archive, of which one opens
    # The graph
    "undefined-value",
    "repeated-value",
    "port-count",
    "cycle",
    "dead-layer",
    # Shapes
    "shape-mismatch",
    "window-too-large",
    "group-mismatch",
    "stored-shape",
    # Weights
    "weights-missing",  # no weight file, or none for a layer
    "weight-file-short",
    "weight-file-long",
    "weight-file-mismatch",  # another model's
    "weight-file-damaged",
    "companion-ignored",  # any other companion that can't be used
    "weight-shape",
    "non-finite-weights",
    "float16-range",
    "int8-crushed",
    # The user's own demands
    "over-budget",
    "no-counterpart",
]
"""docs/findings.md explains each."""


class Finding(NamedTuple):
    """An error means that the format's own runtime would refuse the model or compute nonsense."""

    severity: Severity
    code: Code
    message: str
    """The cause and, if there is one, the likely cure. It need not name `node`."""
    node: Node | None = None

    def __str__(self) -> str:
        place = f"{self.node.name} ({self.node.op}): " if self.node else ""
        return printable(f"{self.severity}  {self.code}  {place}{self.message}")
