"""Findings: the errors, warnings and notes that are reported about a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from netloupe.errors import printable

if TYPE_CHECKING:
    from netloupe.model.node import Node

Severity = Literal["error", "warning", "info"]

Code = Literal[
    # The file
    "damaged-file",  # a part can't be read; the rest is shown
    "runtime-rejects",  # netloupe reads a spelling or an encoding that the format's runtime refuses
    "outdated-format",  # needs an older or newer runtime, or has a meaning that has changed
    "opset-mismatch",  # an operator or attribute of another opset, or an opset that does not exist
    "header-count",
    "placeholder",
    "unknown-operator",
    "unknown-field",
    "invalid-attribute",
    "repeated-name",
    "needs-stage",
    "needs-fork",
    "several-models",  # an archive or folder holds several models, and only one is opened
    "unsafe-call",  # a pickle asks for a call that is not known to be harmless
    "needs-code",  # a pickle holds objects of classes from outside PyTorch
    "no-wiring",  # a pickled module has layers, but not the code that connects them
    "training-mode",
    "not-followed",  # a part of a TorchScript method could not be turned into a graph
    "assumed-input",  # a list of inputs without a length, or an optional input that is left out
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
    # Types
    "type-mismatch",
    "quantization-mismatch",  # scales or zero points that do not fit
    # Weights
    "weights-missing",  # no weight file, or none for a layer
    "weight-file-short",
    "weight-file-long",
    "weight-file-mismatch",  # the weight file belongs to another model
    "weight-file-damaged",
    "companion-ignored",  # a companion file, other than the weights, can't be used
    "weight-shape",
    "non-finite-weights",
    "float16-range",
    "int8-crushed",
    # Budgets and targets that the user has asked for
    "over-budget",
    "no-counterpart",
    "counterpart-unknown",
    "no-counterpart-needed",
    "unknown-target-name",
    "cpu-fallback",  # a layer that a target profile leaves to the CPU
    "fallback-unknown",  # a condition of the profile can't be evaluated
    "target-summary",
]
"""The code of a finding. docs/findings.md explains each one."""


Detail = int | float | str | Sequence["Detail"] | None
Details = Mapping[str, Detail]
"""The numbers, shapes and names in a finding's message, for programs. docs/findings.md lists the keys of each code."""


class _Fields(NamedTuple):
    severity: Severity
    code: Code
    message: str
    """The cause and, if there is one, the likely fix. It need not name `node`."""
    node: Node | None = None


class Finding(_Fields):
    """An error, warning or note about a model.

    An error means that the format's own runtime would refuse the model or compute nonsense. `details` only repeats what
    the message says, so it is not an item of the tuple: findings unpack, compare and hash without it.
    """

    details: Details

    def __new__(
        cls, severity: Severity, code: Code, message: str, node: Node | None = None, details: Details | None = None
    ) -> Finding:
        finding = super().__new__(cls, severity, code, message, node)
        finding.details = dict(details or {})
        return finding

    def _replace(self, **changes: Any) -> Finding:
        return Finding(**{**self._asdict(), "details": self.details, **changes})

    def __str__(self) -> str:
        place = f"{self.node.name} ({self.node.op}): " if self.node else ""
        return printable(f"{self.severity}  {self.code}  {place}{self.message}")
